// A tensor that is put into a dictionary may be reshaped through it, and leaving a `with` block is never dead code.
// RUN: tenon opt --torch-shape-refinement-pipeline --canonicalize %s 2>&1 | FileCheck %s --implicit-check-not=warning

// CHECK-LABEL: func.func @through_a_dictionary
// CHECK: torch.aten.tanh {{.*}} -> !torch.tensor<[2,3],f32>
// CHECK: torch.aten.sigmoid {{.*}} -> !torch.tensor<*,f32>
// CHECK: torch.prim.Exit
func.func @through_a_dictionary(%x: !torch.vtensor<[2,3],f32>, %key: !torch.str, %context: !torch.any) -> (!torch.tensor, !torch.tensor) {
  %zero = torch.constant.int 0
  %dict = torch.prim.DictConstruct keys() values() -> !torch.dict<str, tensor>
  %y = torch.aten.relu %x : !torch.vtensor<[2,3],f32> -> !torch.tensor
  torch.aten._set_item.str %dict, %key, %y : !torch.dict<str, tensor>, !torch.str, !torch.tensor
  %before = torch.aten.tanh %y : !torch.tensor -> !torch.tensor
  %same = torch.aten.__getitem__.Dict_str %dict, %key : !torch.dict<str, tensor>, !torch.str -> !torch.tensor
  %grown = torch.aten.unsqueeze_ %same, %zero : !torch.tensor, !torch.int -> !torch.tensor
  %after = torch.aten.sigmoid %y : !torch.tensor -> !torch.tensor
  %left = torch.prim.Exit %context : !torch.any -> !torch.tensor
  return %before, %after : !torch.tensor, !torch.tensor
}
