// RUN: tenon infer --values %s | FileCheck %s
// RUN: tenon infer --values --assume 'seq <= 64' %s | FileCheck %s --check-prefix=ASSUMED

// CHECK: %x f32[seq, 8]
// CHECK: %y f32[2*seq + 1]
// CHECK: seq 1 to 512
// CHECK: seq <= 512 assumed
// CHECK: %head {{.*}} f32[seq, 8]
// CHECK: %custom {{.*}} f32[seq//2]
// CHECK: %cut {{.*}} f32[min(seq, 64), 8]
// ASSUMED: %cut {{.*}} f32[seq, 8]
func.func @main(%x: !torch.vtensor<[?,8],f32>, %y: !torch.vtensor<[?],f32>) {
  %seq = torch.symbolic_int "seq" {min_val = 1, max_val = 512} : !torch.int
  torch.bind_symbolic_shape %x, [%seq], affine_map<()[s0] -> (s0, 8)> : !torch.vtensor<[?,8],f32>
  torch.bind_symbolic_shape %y, [%seq], affine_map<()[s0] -> (s0 * 2 + 1)> : !torch.vtensor<[?],f32>
  %c0 = torch.constant.int 0
  %c1 = torch.constant.int 1
  %c64 = torch.constant.int 64
  %c512 = torch.constant.int 512
  %head = torch.aten.slice.Tensor %x, %c0, %c0, %c512, %c1 : !torch.vtensor<[?,8],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor
  %custom = torch.operator "torch.my.halve"(%x) : (!torch.vtensor<[?,8],f32>) -> !torch.vtensor<[?],f32>
  torch.bind_symbolic_shape %custom, [%seq], affine_map<()[s0] -> (s0 floordiv 2)> : !torch.vtensor<[?],f32>
  %cut = torch.aten.slice.Tensor %x, %c0, %c0, %c64, %c1 : !torch.vtensor<[?,8],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor
  return
}
