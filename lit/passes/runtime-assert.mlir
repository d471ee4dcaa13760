// The assertion of torch-mlir compiles, and is checked at run time.
// RUN: tenon run %s --random-inputs --input 'x=f32[3]' | FileCheck %s --check-prefix=HOLDS
// RUN: %python %source/lit/run/Inputs/tensors.py %t.inputs x=F32:2
// RUN: not tenon run %s --inputs %t.inputs 2>&1 | FileCheck %s

// HOLDS: output0
// CHECK: error:
func.func @main(%x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> {
  %zero = torch.constant.int 0
  %three = torch.constant.int 3
  %size = torch.aten.size.int %x, %zero : !torch.vtensor<[?],f32>, !torch.int -> !torch.int
  %fits = torch.aten.ge.int %size, %three : !torch.int, !torch.int -> !torch.bool
  torch.runtime.assert %fits, "too short"
  return %x : !torch.vtensor<[?],f32>
}
