!t = !torch.vtensor<[11,23],si64>
func.func @main(%x: !t) -> !t {
  %none = torch.constant.none
  %int1 = torch.constant.int 1
  %m = torch.constant.int 11
  %n = torch.constant.int 23
  %result = tile.for %rows, %columns in %m, %n block_sizes [4, 5] carry(%out = %x) -> (!t) {
    %values = tile.load %x[%rows, %columns] : !torch.vtensor
    %sums = torch.aten.cumsum %values, %int1, %none : !torch.vtensor, !torch.int, !torch.none -> !torch.vtensor
    %next = tile.store %sums into %out[%rows, %columns] : !t
    tile.yield %next
  }
  return %result : !t
}
