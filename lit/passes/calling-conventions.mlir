// RUN: tenon opt --torch-adjust-calling-conventions %s | FileCheck %s
// RUN: tenon opt --torch-function-to-torch-backend-pipeline %s | FileCheck %s --check-prefix=BACKEND

// CHECK-LABEL: func.func @main(%x: !torch.vtensor<[2,?],f32>) -> (!torch.tensor, !torch.tensor) {
// CHECK: torch.tensor_static_info_cast %x : !torch.vtensor<[2,?],f32> to !torch.vtensor
// CHECK: torch.copy.to_tensor

// BACKEND-LABEL: func.func @main(%x: !torch.vtensor<[2,?],f32>) -> (!torch.vtensor<[2,?],f32>, !torch.vtensor<[2,?],f32>) {
// BACKEND-NEXT: %y = torch.aten.tanh %x : !torch.vtensor<[2,?],f32> -> !torch.vtensor<[2,?],f32>
// BACKEND-NEXT: %z = torch.aten.sin %y
// BACKEND-NEXT: return %y, %z
func.func @main(%x: !torch.tensor {torch.type_bound = !torch.vtensor<[2,?],f32>}, %nothing: !torch.none) -> !torch.tuple<tensor, tensor> {
  %y = torch.aten.tanh %x : !torch.tensor -> !torch.tensor
  %z = torch.aten.sin %y : !torch.tensor -> !torch.tensor
  %both = torch.prim.TupleConstruct %y, %z : !torch.tensor, !torch.tensor -> !torch.tuple<tensor, tensor>
  return %both : !torch.tuple<tensor, tensor>
}

// CHECK-LABEL: func.func @gives_none() {
// CHECK: return{{$}}
func.func @gives_none() -> !torch.none {
  %none = torch.constant.none
  return %none : !torch.none
}
