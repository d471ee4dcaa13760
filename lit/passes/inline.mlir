// RUN: tenon opt --inline %s | FileCheck %s --implicit-check-not=@negate

// CHECK-LABEL: func.func @main(
// CHECK-NEXT: %[[ONCE:.*]] = torch.aten.neg %x
// CHECK-NEXT: %y = torch.aten.neg %[[ONCE]]
// CHECK-NEXT: %z = call @recursive(%y)
// CHECK-NEXT: %w = call @external(%z)
func.func @main(%x: !torch.vtensor) -> !torch.vtensor {
  %y = call @twice(%x) : (!torch.vtensor) -> !torch.vtensor
  %z = call @recursive(%y) : (!torch.vtensor) -> !torch.vtensor
  %w = call @external(%z) : (!torch.vtensor) -> !torch.vtensor
  return %w : !torch.vtensor
}

// CHECK-LABEL: func.func @twice(
func.func @twice(%x: !torch.vtensor) -> !torch.vtensor {
  %a = call @negate(%x) : (!torch.vtensor) -> !torch.vtensor
  %b = call @negate(%a) : (!torch.vtensor) -> !torch.vtensor
  return %b : !torch.vtensor
}

func.func private @negate(%x: !torch.vtensor) -> !torch.vtensor {
  %n = torch.aten.neg %x : !torch.vtensor -> !torch.vtensor
  return %n : !torch.vtensor
}

// CHECK-LABEL: func.func private @recursive(
// CHECK-NEXT: call @recursive
func.func private @recursive(%x: !torch.vtensor) -> !torch.vtensor {
  %r = call @recursive(%x) : (!torch.vtensor) -> !torch.vtensor
  return %r : !torch.vtensor
}

func.func private @external(!torch.vtensor) -> !torch.vtensor
