// RUN: not tenon infer %s 2>&1 | FileCheck %s --implicit-check-not=error:

// Only the call that does not fit is blamed.
// CHECK: error: aten.mm:
// CHECK: note: in this call of @square
// CHECK: %bad =
func.func @main(%x: !torch.vtensor<[3,3],f32>, %y: !torch.vtensor<[2,3],f32>) {
  %p = torch.aten.neg %x : !torch.vtensor<[3,3],f32> -> !torch.vtensor
  %q = torch.aten.neg %y : !torch.vtensor<[2,3],f32> -> !torch.vtensor
  %good = func.call @square(%p) : (!torch.vtensor) -> !torch.vtensor
  %bad = func.call @square(%q) : (!torch.vtensor) -> !torch.vtensor
  return
}

func.func private @square(%x: !torch.vtensor) -> !torch.vtensor {
  %y = torch.aten.mm %x, %x : !torch.vtensor, !torch.vtensor -> !torch.vtensor
  return %y : !torch.vtensor
}
