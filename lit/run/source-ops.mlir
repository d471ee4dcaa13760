// Errors and profiles name the program's own ops, and not the ones that they are decomposed into.
// RUN: %python %S/Inputs/tensors.py %t x=F32:1,2,2:1,2,3,4 mask=BOOL:2,2:1,1,0,0
// RUN: tenon run %s --inputs %t --profile | FileCheck %s --check-prefix=PROFILE --implicit-check-not=softmax
// PROFILE: aten.scaled_dot_product_attention.default

// The second row is masked whole. That gives zeros, whatever happens on the way.
// RUN: tenon run %s --inputs %t --check-finite | FileCheck %s --check-prefix=MASKED
// MASKED: , 0, 0]

// RUN: %python %S/Inputs/tensors.py %t x=F32:1,2,2:1,inf mask=BOOL:2,2
// RUN: not tenon run %s --inputs %t --check-finite 2>&1 | FileCheck %s
// CHECK: error: aten.scaled_dot_product_attention.default: the result holds a NaN

!rows = !torch.vtensor<[1,2,2],f32>
!mask = !torch.vtensor<[2,2],i1>
func.func @main(%x: !rows, %mask: !mask) -> !rows {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %zero = torch.constant.float 0.0
  %mixed = torch.aten.scaled_dot_product_attention %x, %x, %x, %mask, %zero, %false, %none, %false
      : !rows, !rows, !rows, !mask, !torch.float, !torch.bool, !torch.none, !torch.bool -> !rows
  return %mixed : !rows
}
