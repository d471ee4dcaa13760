// RUN: split-file %s %t
// RUN: tenon diff %t/old.mlir %t/new.mlir | FileCheck %s
// CHECK: - %b: f32[d0, 4]
// CHECK-NEXT: + %b: f32[4, d0]
// CHECK-NEXT: dimension 0 of %b is 4
// CHECK-NOT: %c
// CHECK: Types start to differ at 1 value, and differ at 1 more as a result.

// RUN: not tenon diff --fail %t/old.mlir %t/new.mlir
// RUN: tenon diff --fail %t/old.mlir %t/old.mlir | FileCheck %s --check-prefix=SAME
// SAME: The 4 values that both programs have agree in type.

// Results pair by position, whatever their names.
// RUN: tenon diff %t/old.mlir %t/renamed.mlir | FileCheck %s --check-prefix=RENAMED
// RENAMED: - %c: f32[d0, 4]
// RENAMED-NEXT: + %flipped: f32[4, d0]

//--- old.mlir
func.func @main(%x: !torch.vtensor<[?,4],f32>) -> !torch.vtensor {
  %a = torch.aten.relu %x : !torch.vtensor<[?,4],f32> -> !torch.vtensor
  %b = torch.aten.neg %a : !torch.vtensor -> !torch.vtensor
  %c = torch.aten.tanh %b : !torch.vtensor -> !torch.vtensor
  return %c : !torch.vtensor
}

//--- new.mlir
func.func @main(%x: !torch.vtensor<[?,4],f32>) -> !torch.vtensor {
  %a = torch.aten.relu %x : !torch.vtensor<[?,4],f32> -> !torch.vtensor
  %b = torch.aten.t %a : !torch.vtensor -> !torch.vtensor
  %c = torch.aten.tanh %b : !torch.vtensor -> !torch.vtensor
  return %c : !torch.vtensor
}

//--- renamed.mlir
func.func @main(%x: !torch.vtensor<[?,4],f32>) -> !torch.vtensor {
  %flipped = torch.aten.t %x : !torch.vtensor<[?,4],f32> -> !torch.vtensor
  return %flipped : !torch.vtensor
}
