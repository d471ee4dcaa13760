// The sum of each tile's maximum, whose order does not matter; then a running total, and a store that every tile makes.
!t = !torch.vtensor
func.func @main(%x: !t, %start: !t) -> (!t, !t, !t, !t) {
  %none = torch.constant.none
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %m = torch.aten.size.int %x, %int0 : !t, !torch.int -> !torch.int
  %n = torch.aten.size.int %x, %int1 : !t, !torch.int -> !torch.int
  %peaks = tile.for %rows, %columns in %m, %n carry(%sum = %start) -> (!t) {
    %values = tile.load %x[%rows, %columns] : !t
    %peak = torch.aten.max %values : !t -> !t
    %more = torch.aten.add.Tensor %sum, %peak, %int1 : !t, !t, !torch.int -> !t
    tile.yield %more
  }
  %result:3 = tile.for %rows in %m carry(%total = %start, %out = %x, %last = %start) -> (!t, !t, !t) {
    %values = tile.load %x[%rows] : !t
    %raised = torch.aten.add.Tensor %values, %total, %int1 : !t, !t, !torch.int -> !t
    %next_out = tile.store %raised into %out[%rows, :] : !t
    %mean = torch.aten.mean %values, %none : !t, !torch.none -> !t
    %more = torch.aten.add.Tensor %total, %mean, %int1 : !t, !t, !torch.int -> !t
    %next_last = tile.store %mean into %last[:] : !t
    tile.yield %more, %next_out, %next_last
  }
  return %peaks, %result#0, %result#1, %result#2 : !t, !t, !t, !t
}
