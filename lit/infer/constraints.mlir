// RUN: tenon infer --json %s | FileCheck %s

// Each condition names its op, and one that a later one implies is left out.
// CHECK: "constraints": ["d0 % 32 == 0","d1 <= 512"]
// CHECK-NEXT: "condition":"d0 % 32 == 0","op":"aten.unflatten.int","value":"tiles"
// CHECK-SAME: "condition":"d1 <= 512","op":"runtime.assert"
func.func @main(%x: !torch.vtensor<[?,?],f32>) {
  %c0 = torch.constant.int 0
  %c1 = torch.constant.int 1
  %cm1 = torch.constant.int -1
  %c32 = torch.constant.int 32
  %c512 = torch.constant.int 512
  %c1024 = torch.constant.int 1024
  %sizes = torch.prim.ListConstruct %cm1, %c32 : (!torch.int, !torch.int) -> !torch.list<int>
  %tiles = torch.aten.unflatten.int %x, %c0, %sizes : !torch.vtensor<[?,?],f32>, !torch.int, !torch.list<int> -> !torch.vtensor
  %seq = torch.aten.size.int %x, %c1 : !torch.vtensor<[?,?],f32>, !torch.int -> !torch.int
  %short = torch.aten.le.int %seq, %c1024 : !torch.int, !torch.int -> !torch.bool
  torch.runtime.assert %short, "too long"
  %shorter = torch.aten.le.int %seq, %c512 : !torch.int, !torch.int -> !torch.bool
  torch.runtime.assert %shorter, "too long"
  return
}
