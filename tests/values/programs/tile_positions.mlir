// Results that show where the tiles are: a mean over each tile, its beginning, a scan along it, and a sum for each.
!t = !torch.vtensor
func.func @main(%x: !t) -> (!t, !t) {
  %none = torch.constant.none
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %zeros = torch.aten.zeros_like %x, %none, %none, %none, %none, %none : !t, !torch.none, !torch.none, !torch.none, !torch.none, !torch.none -> !t
  %m = torch.aten.size.int %x, %int0 : !t, !torch.int -> !torch.int
  %n = torch.aten.size.int %x, %int1 : !t, !torch.int -> !torch.int
  %result:2 = tile.for %rows, %columns in %m, %n carry(%out = %x, %sums = %zeros) -> (!t, !t) {
    %values = tile.load %out[%rows, %columns] : !t
    %mean = torch.aten.mean %values, %none : !t, !torch.none -> !t
    %scan = torch.aten.cumsum %values, %int1, %none : !t, !torch.int, !torch.none -> !t
    %width = tile.size %columns
    %centred = torch.aten.sub.Tensor %scan, %mean, %width : !t, !t, !torch.int -> !t
    %top = tile.begin %rows
    %moved = torch.aten.add.Scalar %centred, %top, %int1 : !t, !torch.int, !torch.int -> !t
    %next_out = tile.store %moved into %out[%rows, %columns] : !t
    %sum = torch.aten.sum %values, %none : !t, !torch.none -> !t
    %row = tile.id %rows
    %column = tile.id %columns
    %next_sums = tile.store %sum into %sums[%row, %column] : !t
    tile.yield %next_out, %next_sums
  }
  return %result#0, %result#1 : !t, !t
}
