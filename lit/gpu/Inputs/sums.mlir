func.func @main(%x: !torch.vtensor<[4],f32>) -> !torch.vtensor {
  %none = torch.constant.none
  %zero = torch.constant.int 0
  %w = torch.vtensor.literal(dense<[1.0, 10.0, 100.0, 1000.0]> : tensor<4xf32>) : !torch.vtensor<[4],f32>
  %0 = torch.aten.mul.Tensor %x, %w : !torch.vtensor<[4],f32>, !torch.vtensor<[4],f32> -> !torch.vtensor
  %1 = torch.aten.cumsum %0, %zero, %none : !torch.vtensor, !torch.int, !torch.none -> !torch.vtensor
  %2 = torch.aten.cumsum %1, %zero, %none : !torch.vtensor, !torch.int, !torch.none -> !torch.vtensor
  %3 = torch.aten.cumsum %2, %zero, %none : !torch.vtensor, !torch.int, !torch.none -> !torch.vtensor
  return %3 : !torch.vtensor
}
