module {
  func.func @matmul(%x: !torch.vtensor, %y: !torch.vtensor) -> !torch.vtensor {
    %none = torch.constant.none
    %false = torch.constant.bool false
    %int0 = torch.constant.int 0
    %int1 = torch.constant.int 1
    %float32 = torch.constant.int 6
    %m = torch.aten.size.int %x, %int0 : !torch.vtensor, !torch.int -> !torch.int
    %k = torch.aten.size.int %x, %int1 : !torch.vtensor, !torch.int -> !torch.int
    %n = torch.aten.size.int %y, %int1 : !torch.vtensor, !torch.int -> !torch.int
    %shape = torch.prim.ListConstruct %m, %n : (!torch.int, !torch.int) -> !torch.list<int>
    %empty = torch.aten.new_empty %x, %shape, %none, %none, %none, %none : !torch.vtensor, !torch.list<int>, !torch.none, !torch.none, !torch.none, !torch.none -> !torch.vtensor
    %result = tile.for %rows, %columns in %m, %n carry(%out = %empty) -> (!torch.vtensor) {
      %height = tile.size %rows
      %width = tile.size %columns
      %extents = torch.prim.ListConstruct %height, %width : (!torch.int, !torch.int) -> !torch.list<int>
      %zeros = torch.aten.zeros %extents, %float32, %none, %none, %none : !torch.list<int>, !torch.int, !torch.none, !torch.none, !torch.none -> !torch.vtensor
      %product = tile.for %depth in %k carry(%sum = %zeros) -> (!torch.vtensor) {
        %a = tile.load %x[%rows, %depth] : !torch.vtensor
        %b = tile.load %y[%depth, %columns] : !torch.vtensor
        %wide_a = torch.aten.to.dtype %a, %float32, %false, %false, %none : !torch.vtensor, !torch.int, !torch.bool, !torch.bool, !torch.none -> !torch.vtensor
        %wide_b = torch.aten.to.dtype %b, %float32, %false, %false, %none : !torch.vtensor, !torch.int, !torch.bool, !torch.bool, !torch.none -> !torch.vtensor
        %more = torch.aten.addmm %sum, %wide_a, %wide_b, %int1, %int1 : !torch.vtensor, !torch.vtensor, !torch.vtensor, !torch.int, !torch.int -> !torch.vtensor
        tile.yield %more
      }
      %next = tile.store %product into %out[%rows, %columns] : !torch.vtensor
      tile.yield %next
    }
    return %result : !torch.vtensor
  }
}
