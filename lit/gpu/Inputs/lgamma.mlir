func.func @main(%x: !torch.vtensor<[8],f32>) -> !torch.vtensor {
  %y = torch.aten.lgamma %x : !torch.vtensor<[8],f32> -> !torch.vtensor
  return %y : !torch.vtensor
}
