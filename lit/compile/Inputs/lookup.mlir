// (table[ids] @ projection.T).softmax(0).half().float(), and ids.nonzero()
func.func @main(%ids: !torch.vtensor<[?],si64>) -> (!torch.vtensor, !torch.vtensor) {
  %table = torch.vtensor.literal(dense<[[0.0, 1.0], [2.0, 3.0], [4.0, 5.0]]> : tensor<3x2xf32>) : !torch.vtensor<[3,2],f32>
  %projection = torch.vtensor.literal(dense<[[1.0, 1.0], [0.5, -1.0], [2.0, 0.0]]> : tensor<3x2xf32>) : !torch.vtensor<[3,2],f32>
  %zero = torch.constant.int 0
  %half = torch.constant.int 5
  %none = torch.constant.none
  %false = torch.constant.bool false
  %rows = torch.aten.index_select %table, %zero, %ids : !torch.vtensor<[3,2],f32>, !torch.int, !torch.vtensor<[?],si64> -> !torch.vtensor
  %product = torch.aten.linear %rows, %projection, %none : !torch.vtensor, !torch.vtensor<[3,2],f32>, !torch.none -> !torch.vtensor
  %shares = torch.aten.softmax.int %product, %zero, %none : !torch.vtensor, !torch.int, !torch.none -> !torch.vtensor
  %narrow = torch.aten.to.dtype %shares, %half, %false, %false, %none : !torch.vtensor, !torch.int, !torch.bool, !torch.bool, !torch.none -> !torch.vtensor
  %wide = torch.aten.type_as %narrow, %table : !torch.vtensor, !torch.vtensor<[3,2],f32> -> !torch.vtensor
  %positions = torch.aten.nonzero %ids : !torch.vtensor<[?],si64> -> !torch.vtensor
  return %wide, %positions : !torch.vtensor, !torch.vtensor
}
