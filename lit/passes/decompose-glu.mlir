// RUN: tenon opt --torch-decompose-complex-ops %s | FileCheck %s --implicit-check-not=aten.glu
// RUN: tenon opt --torch-decompose-complex-ops=legal-ops=torch.aten.glu %s | FileCheck %s --check-prefix=KEPT
// RUN: tenon opt --torch-lower-to-backend-contract=backend-legal-ops=aten.silu,aten.glu %s | FileCheck %s --check-prefix=KEPT

// CHECK-DAG: %[[A:.*]] = torch.aten.slice.Tensor %x, %int1, %int0, %int3, %int1 : {{.*}} -> !torch.vtensor<[?,3],f32>
// CHECK-DAG: %[[B:.*]] = torch.aten.slice.Tensor %x, %int1, %int3, %int6, %int1 : {{.*}} -> !torch.vtensor<[?,3],f32>
// CHECK: %[[GATE:.*]] = torch.aten.sigmoid %[[B]]
// CHECK: %y = torch.aten.mul.Tensor %[[A]], %[[GATE]] : {{.*}} -> !torch.vtensor<[?,3],f32>
// CHECK: return %y

// KEPT: %y = torch.aten.glu %x
// KEPT-NEXT: return %y
func.func @main(%x: !torch.vtensor<[?,6],f32>) -> !torch.vtensor<[?,3],f32> {
  %last = torch.constant.int -1
  %y = torch.aten.glu %x, %last : !torch.vtensor<[?,6],f32>, !torch.int -> !torch.vtensor<[?,3],f32>
  return %y : !torch.vtensor<[?,3],f32>
}
