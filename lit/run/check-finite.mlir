// RUN: %python %S/Inputs/tensors.py %t x=F32:3:4,-1,9
// RUN: tenon run %s --inputs %t | FileCheck %s --check-prefix=PLAIN
// PLAIN: output0: f32[3] {{.*}} 1 NaN

// RUN: not tenon run %s --inputs %t --check-finite 2>&1 | FileCheck %s
func.func @main(%x: !torch.vtensor<[3],f32>) -> !torch.vtensor {
  %grown = torch.aten.sinh %x : !torch.vtensor<[3],f32> -> !torch.vtensor
  // CHECK:      error: aten.sqrt.default: the result holds a NaN
  // CHECK-NEXT: check-finite.mlir:[[#@LINE+1]]
  %root = torch.aten.sqrt %grown : !torch.vtensor -> !torch.vtensor
  %negated = torch.aten.neg %root : !torch.vtensor -> !torch.vtensor
  return %negated : !torch.vtensor
}

// RUN: tenon run %s --inputs %t --profile --repeat 4 | FileCheck %s --check-prefix=PROFILE
// PROFILE:      ms a run  share   calls  kernel: ops
// PROFILE-NEXT: 100.0%       5  map0: aten.sinh.default, aten.sqrt.default, aten.neg.default  ({{.*}}check-finite.mlir:11)
// PROFILE-NEXT: in 1 kernel
