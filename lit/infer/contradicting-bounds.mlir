// RUN: not tenon infer %s 2>&1 | FileCheck %s

// CHECK: error: runtime.assert: the assertion "too short" always fails
// CHECK: note: runtime.assert needs d0 <= 512
// CHECK: "too long"
func.func @main(%x: !torch.vtensor<[?],f32>) {
  %c0 = torch.constant.int 0
  %c512 = torch.constant.int 512
  %c600 = torch.constant.int 600
  %seq = torch.aten.size.int %x, %c0 : !torch.vtensor<[?],f32>, !torch.int -> !torch.int
  %short = torch.aten.le.int %seq, %c512 : !torch.int, !torch.int -> !torch.bool
  torch.runtime.assert %short, "too long"
  %long = torch.aten.ge.int %seq, %c600 : !torch.int, !torch.int -> !torch.bool
  torch.runtime.assert %long, "too short"
  return
}
