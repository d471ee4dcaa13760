// RUN: tenon opt --tenon-bind-symbolic-shapes %s | FileCheck %s

// CHECK: %[[N:.*]] = torch.symbolic_int
// CHECK: torch.bind_symbolic_shape %x, [%[[N]]], affine_map<()[s0] -> (s0, 3)>
// CHECK: torch.bind_symbolic_shape %flat, [%[[N]]], affine_map<()[s0] -> (s0 * 3)> : !torch.vtensor<[?],f32>
func.func @main(%x: !torch.vtensor<[?,3],f32>) {
  %zero = torch.constant.int 0
  %one = torch.constant.int 1
  %flat = torch.aten.flatten.using_ints %x, %zero, %one : !torch.vtensor<[?,3],f32>, !torch.int, !torch.int -> !torch.vtensor
  return
}
