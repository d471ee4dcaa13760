// RUN: tenon infer --json %s | FileCheck %s

// A U-Net halves its size three times, doubles it again, and joins each level with the one that it came from.
// CHECK: "constraints": ["d0 % 8 == 0"]
func.func @main(%x: !torch.vtensor<[?],f32>) attributes {torch.assume_strict_symbolic_shapes} {
  %c0 = torch.constant.int 0
  %c2 = torch.constant.int 2
  %none = torch.constant.none
  %twice = torch.prim.ListConstruct %c2 : (!torch.int) -> !torch.list<int>
  %half = torch.aten.slice.Tensor %x, %c0, %c0, %none, %c2 : !torch.vtensor<[?],f32>, !torch.int, !torch.int, !torch.none, !torch.int -> !torch.vtensor
  %quarter = torch.aten.slice.Tensor %half, %c0, %c0, %none, %c2 : !torch.vtensor, !torch.int, !torch.int, !torch.none, !torch.int -> !torch.vtensor
  %eighth = torch.aten.slice.Tensor %quarter, %c0, %c0, %none, %c2 : !torch.vtensor, !torch.int, !torch.int, !torch.none, !torch.int -> !torch.vtensor
  %a = torch.aten.repeat %eighth, %twice : !torch.vtensor, !torch.list<int> -> !torch.vtensor
  %b = torch.aten.mul.Tensor %a, %quarter : !torch.vtensor, !torch.vtensor -> !torch.vtensor
  %c = torch.aten.repeat %b, %twice : !torch.vtensor, !torch.list<int> -> !torch.vtensor
  %d = torch.aten.mul.Tensor %c, %half : !torch.vtensor, !torch.vtensor -> !torch.vtensor
  %e = torch.aten.repeat %d, %twice : !torch.vtensor, !torch.list<int> -> !torch.vtensor
  %f = torch.aten.mul.Tensor %e, %x : !torch.vtensor, !torch.vtensor<[?],f32> -> !torch.vtensor
  return
}

// Without the last join, sizes that round up to a multiple of 4 by at most one are allowed: 3, 4, 7, 8...
// CHECK: "constraints": ["(d1 + 1) % 4 <= 1"]
func.func @coarse(%x: !torch.vtensor<[?],f32>) attributes {torch.assume_strict_symbolic_shapes} {
  %c0 = torch.constant.int 0
  %c2 = torch.constant.int 2
  %none = torch.constant.none
  %twice = torch.prim.ListConstruct %c2 : (!torch.int) -> !torch.list<int>
  %half = torch.aten.slice.Tensor %x, %c0, %c0, %none, %c2 : !torch.vtensor<[?],f32>, !torch.int, !torch.int, !torch.none, !torch.int -> !torch.vtensor
  %quarter = torch.aten.slice.Tensor %half, %c0, %c0, %none, %c2 : !torch.vtensor, !torch.int, !torch.int, !torch.none, !torch.int -> !torch.vtensor
  %a = torch.aten.repeat %quarter, %twice : !torch.vtensor, !torch.list<int> -> !torch.vtensor
  %b = torch.aten.mul.Tensor %a, %half : !torch.vtensor, !torch.vtensor -> !torch.vtensor
  return
}
