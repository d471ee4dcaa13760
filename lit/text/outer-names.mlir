// MLIR lets no function define a name that the module around it has, so a name that a pass makes up avoids those.
// RUN: tenon opt --canonicalize %s | FileCheck %s

// CHECK: %int2 = torch.constant.int 2
%int2 = torch.constant.int 2
"vendor.keep"(%int2) : (!torch.int) -> ()

// CHECK: return %int2_0
func.func @rank(%x: !torch.vtensor<[?,?],f32>) -> !torch.int {
  %rank = torch.aten.dim %x : !torch.vtensor<[?,?],f32> -> !torch.int
  return %rank : !torch.int
}
