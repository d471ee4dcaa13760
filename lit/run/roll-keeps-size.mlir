// The two pieces of a roll have sizes that are hard to add up, yet the result still broadcasts with its argument.
// RUN: tenon compile --emit=loops %s | FileCheck %s
// CHECK: f32[max({{.*}} - 1, 0)]

!vector = !torch.vtensor<[?],f32>
func.func @main(%x: !vector) -> !torch.vtensor {
  %zero = torch.constant.int 0
  %one = torch.constant.int 1
  %two = torch.constant.int 2
  %last = torch.constant.int -1
  %shifts = torch.prim.ListConstruct %two : (!torch.int) -> !torch.list<int>
  %dims = torch.prim.ListConstruct %zero : (!torch.int) -> !torch.list<int>
  %most = torch.aten.slice.Tensor %x, %zero, %zero, %last, %one : !vector, !torch.int, !torch.int, !torch.int, !torch.int -> !vector
  %rolled = torch.aten.roll %most, %shifts, %dims : !vector, !torch.list<int>, !torch.list<int> -> !vector
  %product = torch.aten.mul.Tensor %most, %rolled : !vector, !vector -> !torch.vtensor
  return %product : !torch.vtensor
}
