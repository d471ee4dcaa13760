func.func @main(%grad: !torch.vtensor<[?],f32>, %x: !torch.vtensor<[?],f32>) -> !torch.vtensor<[?],f32> attributes {torch.assume_strict_symbolic_shapes} {
  %lambd = torch.constant.float 5.000000e-01
  %cos = torch.aten.cos %x : !torch.vtensor<[?],f32> -> !torch.vtensor<[?],f32>
  %result = torch.aten.softshrink_backward %grad, %cos, %lambd : !torch.vtensor<[?],f32>, !torch.vtensor<[?],f32>, !torch.float -> !torch.vtensor<[?],f32>
  return %result : !torch.vtensor<[?],f32>
}
