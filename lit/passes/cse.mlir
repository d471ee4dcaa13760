// RUN: tenon opt --cse %s | FileCheck %s

// CHECK-LABEL: func.func @merges(
// CHECK-NEXT: %a = torch.aten.tanh %x
// CHECK-NEXT: return %a, %a
func.func @merges(%x: !torch.vtensor<[2],f32>) -> (!torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>) {
  %a = torch.aten.tanh %x : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
  %b = torch.aten.tanh %x : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
  %unused = torch.aten.sin %x : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
  return %a, %b : !torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>
}

// CHECK-LABEL: func.func @signed_zeros(
// CHECK: return %plus, %minus, %plus
func.func @signed_zeros() -> (!torch.float, !torch.float, !torch.float) {
  %plus = torch.constant.float 0.0
  %minus = torch.constant.float -0.0
  %again = torch.constant.float 0.0
  return %plus, %minus, %again : !torch.float, !torch.float, !torch.float
}

// CHECK-LABEL: func.func @random(
// CHECK: return %a, %b
func.func @random(%x: !torch.vtensor<[2],f32>) -> (!torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>) {
  %none = torch.constant.none
  %a = torch.aten.bernoulli %x, %none : !torch.vtensor<[2],f32>, !torch.none -> !torch.vtensor<[2],f32>
  %b = torch.aten.bernoulli %x, %none : !torch.vtensor<[2],f32>, !torch.none -> !torch.vtensor<[2],f32>
  return %a, %b : !torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>
}

// CHECK-LABEL: func.func @mutated_between(
// CHECK: return %before, %after
func.func @mutated_between(%x: !torch.tensor<[2],f32>) -> (!torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>) {
  %before = torch.copy.to_vtensor %x : !torch.vtensor<[2],f32>
  %written = torch.aten.relu_ %x : !torch.tensor<[2],f32> -> !torch.tensor<[2],f32>
  %after = torch.copy.to_vtensor %x : !torch.vtensor<[2],f32>
  return %before, %after : !torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>
}

// CHECK-LABEL: func.func @other_branch(
// CHECK: torch.prim.If.yield %a
// CHECK: torch.prim.If.yield %b
func.func @other_branch(%c: !torch.bool, %i: !torch.int) -> !torch.int {
  %r = torch.prim.If %c -> (!torch.int) {
    %a = torch.aten.neg.int %i : !torch.int -> !torch.int
    torch.prim.If.yield %a : !torch.int
  } else {
    %b = torch.aten.neg.int %i : !torch.int -> !torch.int
    torch.prim.If.yield %b : !torch.int
  }
  return %r : !torch.int
}
