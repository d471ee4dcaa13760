// Normalises each row of a matrix in float32, then scales and shifts it.
func.func @layer_norm(%x: !torch.vtensor, %weight: !torch.vtensor, %bias: !torch.vtensor) -> !torch.vtensor {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %true = torch.constant.bool true
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %float32 = torch.constant.int 6
  %epsilon = torch.constant.float 1.000000e-05
  %along_row = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %empty = torch.aten.empty_like %x, %none, %none, %none, %none, %none : !torch.vtensor, !torch.none, !torch.none, !torch.none, !torch.none, !torch.none -> !torch.vtensor
  %m = torch.aten.size.int %x, %int0 : !torch.vtensor, !torch.int -> !torch.int
  %result = tile.for %rows in %m carry(%out = %empty) -> (!torch.vtensor) {
    %loaded = tile.load %x[%rows, :] : !torch.vtensor
    %values = torch.aten.to.dtype %loaded, %float32, %false, %false, %none : !torch.vtensor, !torch.int, !torch.bool, !torch.bool, !torch.none -> !torch.vtensor
    %mean = torch.aten.mean.dim %values, %along_row, %true, %none : !torch.vtensor, !torch.list<int>, !torch.bool, !torch.none -> !torch.vtensor
    %centred = torch.aten.sub.Tensor %values, %mean, %int1 : !torch.vtensor, !torch.vtensor, !torch.int -> !torch.vtensor
    %squares = torch.aten.mul.Tensor %centred, %centred : !torch.vtensor, !torch.vtensor -> !torch.vtensor
    %variance = torch.aten.mean.dim %squares, %along_row, %true, %none : !torch.vtensor, !torch.list<int>, !torch.bool, !torch.none -> !torch.vtensor
    %padded = torch.aten.add.Scalar %variance, %epsilon, %int1 : !torch.vtensor, !torch.float, !torch.int -> !torch.vtensor
    %scale = torch.aten.rsqrt %padded : !torch.vtensor -> !torch.vtensor
    %normal = torch.aten.mul.Tensor %centred, %scale : !torch.vtensor, !torch.vtensor -> !torch.vtensor
    %scaled = torch.aten.mul.Tensor %normal, %weight : !torch.vtensor, !torch.vtensor -> !torch.vtensor
    %shifted = torch.aten.add.Tensor %scaled, %bias, %int1 : !torch.vtensor, !torch.vtensor, !torch.int -> !torch.vtensor
    %next = tile.store %shifted into %out[%rows, :] : !torch.vtensor
    tile.yield %next
  }
  return %result : !torch.vtensor
}
