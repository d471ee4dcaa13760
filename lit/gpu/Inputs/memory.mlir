func.func @main(%x: !torch.vtensor<[512,4096],f16>, %y: !torch.vtensor<[4096],f16>, %long: !torch.vtensor<[2,1000000],f32>)
    -> (!torch.vtensor, !torch.vtensor, !torch.vtensor, !torch.vtensor) {
  %none = torch.constant.none
  %one = torch.constant.int 1
  %sum = torch.aten.add.Tensor %x, %y, %one : !torch.vtensor<[512,4096],f16>, !torch.vtensor<[4096],f16>, !torch.int -> !torch.vtensor
  %shares = torch.aten.softmax.int %x, %one, %none : !torch.vtensor<[512,4096],f16>, !torch.int, !torch.none -> !torch.vtensor
  %rows = torch.aten.logcumsumexp %x, %one : !torch.vtensor<[512,4096],f16>, !torch.int -> !torch.vtensor
  %segments = torch.aten.logcumsumexp %long, %one : !torch.vtensor<[2,1000000],f32>, !torch.int -> !torch.vtensor
  return %sum, %shares, %rows, %segments : !torch.vtensor, !torch.vtensor, !torch.vtensor, !torch.vtensor
}
