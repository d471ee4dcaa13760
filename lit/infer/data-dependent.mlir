// RUN: tenon infer --values %s | FileCheck %s

// CHECK-LABEL: function @nonzero
// CHECK: u0 0 to 12 from aten.nonzero
// CHECK: %where {{.*}} i64[u0, 2]
// CHECK: %head {{.*}} i64[u0, 2]
// CHECK: %cut {{.*}} i64[min(u0, 5), 2]
func.func @nonzero(%x: !torch.vtensor<[3,4],f32>) {
  %c0 = torch.constant.int 0
  %c1 = torch.constant.int 1
  %c5 = torch.constant.int 5
  %c12 = torch.constant.int 12
  %where = torch.aten.nonzero %x : !torch.vtensor<[3,4],f32> -> !torch.vtensor
  %head = torch.aten.slice.Tensor %where, %c0, %c0, %c12, %c1 : !torch.vtensor, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor
  %cut = torch.aten.slice.Tensor %where, %c0, %c0, %c5, %c1 : !torch.vtensor, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor
  return
}

// CHECK-LABEL: function @narrowed_by_an_assertion
// CHECK: %head {{.*}} f32[u{{[0-9]+}}]
func.func @narrowed_by_an_assertion(%count: !torch.vtensor<[],si64>, %x: !torch.vtensor<[8],f32>) {
  %c0 = torch.constant.int 0
  %c1 = torch.constant.int 1
  %c8 = torch.constant.int 8
  %n = torch.aten.item %count : !torch.vtensor<[],si64> -> !torch.int
  torch.operator "torch.aten.sym_constrain_range"(%n, %c1, %c8) : (!torch.int, !torch.int, !torch.int) -> ()
  %head = torch.aten.slice.Tensor %x, %c0, %c0, %n, %c1 : !torch.vtensor<[8],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor
  return
}
