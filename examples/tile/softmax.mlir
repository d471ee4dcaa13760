// The softmax of each row of a matrix.
func.func @softmax(%x: !torch.vtensor) -> !torch.vtensor {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %along_row = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %empty = torch.aten.empty_like %x, %none, %none, %none, %none, %none : !torch.vtensor, !torch.none, !torch.none, !torch.none, !torch.none, !torch.none -> !torch.vtensor
  %m = torch.aten.size.int %x, %int0 : !torch.vtensor, !torch.int -> !torch.int
  %result = tile.for %rows in %m block_sizes [1] carry(%out = %empty) -> (!torch.vtensor) {
    %count = tile.size %rows
    %column = torch.prim.ListConstruct %count, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
    %values = tile.load %x[%rows, :] : !torch.vtensor
    %amax = torch.aten.amax %values, %along_row, %false : !torch.vtensor, !torch.list<int>, !torch.bool -> !torch.vtensor
    %highest = torch.aten.view %amax, %column : !torch.vtensor, !torch.list<int> -> !torch.vtensor
    %shifted = torch.aten.sub.Tensor %values, %highest, %int1 : !torch.vtensor, !torch.vtensor, !torch.int -> !torch.vtensor
    %exp = torch.aten.exp %shifted : !torch.vtensor -> !torch.vtensor
    %sum = torch.aten.sum.dim_IntList %exp, %along_row, %false, %none : !torch.vtensor, !torch.list<int>, !torch.bool, !torch.none -> !torch.vtensor
    %total = torch.aten.reshape %sum, %column : !torch.vtensor, !torch.list<int> -> !torch.vtensor
    %weights = torch.aten.div.Tensor %exp, %total : !torch.vtensor, !torch.vtensor -> !torch.vtensor
    %next = tile.store %weights into %out[%rows, :] : !torch.vtensor
    tile.yield %next
  }
  return %result : !torch.vtensor
}
