// RUN: not tenon infer %s 2>&1 | FileCheck %s

// Two ops that need different things of one size are both named.
// CHECK: error: aten.mm:
// CHECK: %second = torch.aten.mm
// CHECK: note: aten.mm needs d0 == 768
// CHECK: %first = torch.aten.mm
func.func @equalities(%x: !torch.vtensor<[2,?],f32>, %a: !torch.vtensor<[768,4],f32>, %b: !torch.vtensor<[512,4],f32>) {
  %first = torch.aten.mm %x, %a : !torch.vtensor<[2,?],f32>, !torch.vtensor<[768,4],f32> -> !torch.vtensor
  %second = torch.aten.mm %x, %b : !torch.vtensor<[2,?],f32>, !torch.vtensor<[512,4],f32> -> !torch.vtensor
  return
}
