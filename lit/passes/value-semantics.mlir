// RUN: tenon opt --torch-reduce-op-variants %s | FileCheck %s
// RUN: tenon opt --torch-maximize-value-semantics %s | FileCheck %s

// CHECK-LABEL: func.func @in_place_on_argument(
// CHECK: %[[OLD:.*]] = torch.copy.to_vtensor %x
// CHECK: %[[NEW:.*]] = torch.aten.relu %[[OLD]] : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
// CHECK: torch.overwrite.tensor.contents %[[NEW]] overwrites %x
func.func @in_place_on_argument(%x: !torch.tensor<[2],f32>) {
  %r = torch.aten.relu_ %x : !torch.tensor<[2],f32> -> !torch.tensor<[2],f32>
  return
}

// CHECK-LABEL: func.func @through_a_view(
// CHECK-NOT: !torch.tensor
// CHECK: %[[ROW:.*]] = torch.aten.neg
// CHECK: %[[ALL:.*]] = torch.aten.{{select|slice}}_scatter %x, %[[ROW]]
// CHECK: return %[[ALL]]
func.func @through_a_view(%x: !torch.vtensor<[2,3],f32>) -> !torch.vtensor<[2,3],f32> {
  %zero = torch.constant.int 0
  %t = torch.copy.to_tensor %x : !torch.tensor<[2,3],f32>
  %row = torch.aten.select.int %t, %zero, %zero : !torch.tensor<[2,3],f32>, !torch.int, !torch.int -> !torch.tensor<[3],f32>
  %negated = torch.aten.neg_ %row : !torch.tensor<[3],f32> -> !torch.tensor<[3],f32>
  %r = torch.copy.to_vtensor %t : !torch.vtensor<[2,3],f32>
  return %r : !torch.vtensor<[2,3],f32>
}

// CHECK-LABEL: func.func @literal(
// CHECK: %l = torch.vtensor.literal
// CHECK: %[[CAST:.*]] = torch.tensor_static_info_cast %l : !torch.vtensor<[7],f32> to !torch.vtensor
// CHECK: torch.copy.to_tensor %[[CAST]] : !torch.tensor
func.func @literal() -> !torch.tensor {
  %l = torch.tensor.literal(dense<0.0> : tensor<7xf32>) : !torch.tensor
  return %l : !torch.tensor
}

// An exported graph writes to value tensors. torch-mlir needs a mutable one for that.
// CHECK-LABEL: func.func @as_exported(%x: !torch.tensor<[2],f32>)
// CHECK: %[[OLD:.*]] = torch.copy.to_vtensor %x
// CHECK: %[[NEW:.*]] = torch.aten.relu %[[OLD]]
// CHECK: torch.overwrite.tensor.contents %[[NEW]] overwrites %x : !torch.vtensor<[2],f32>, !torch.tensor<[2],f32>
func.func @as_exported(%x: !torch.vtensor<[2],f32>) {
  %r = torch.operator "torch.aten.relu_"(%x) : (!torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
  return
}

// CHECK-LABEL: func.func @unknown_effect(
// CHECK-NEXT: torch.operator "vendor.scribble"(%x) : (!torch.tensor<[2],f32>)
// CHECK-NEXT: torch.aten.relu_
func.func @unknown_effect(%x: !torch.tensor<[2],f32>) {
  torch.operator "vendor.scribble"(%x) : (!torch.tensor<[2],f32>) -> ()
  %r = torch.aten.relu_ %x : !torch.tensor<[2],f32> -> !torch.tensor<[2],f32>
  return
}

// CHECK-LABEL: func.func @called(
// CHECK-SAME: -> !torch.tuple<tensor>
func.func @called(%x: !torch.tensor) -> !torch.tuple<tensor> {
  %t = torch.prim.TupleConstruct %x : !torch.tensor -> !torch.tuple<tensor>
  return %t : !torch.tuple<tensor>
}
func.func @caller(%x: !torch.tensor) {
  %t = call @called(%x) : (!torch.tensor) -> !torch.tuple<tensor>
  return
}
