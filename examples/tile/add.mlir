// x + y, with broadcasting and type promotion. The types come from the inputs, or from --input.
func.func @add(%x: !torch.vtensor, %y: !torch.vtensor) -> !torch.vtensor {
  %none = torch.constant.none
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %pair = torch.prim.ListConstruct %x, %y : (!torch.vtensor, !torch.vtensor) -> !torch.list<vtensor>
  %wide = torch.aten.broadcast_tensors %pair : !torch.list<vtensor> -> !torch.list<vtensor>
  %wide_x, %wide_y = torch.prim.ListUnpack %wide : !torch.list<vtensor> -> !torch.vtensor, !torch.vtensor
  %dtype = torch.aten.result_type.Tensor %x, %y : !torch.vtensor, !torch.vtensor -> !torch.int
  %empty = torch.aten.empty_like %wide_x, %dtype, %none, %none, %none, %none : !torch.vtensor, !torch.int, !torch.none, !torch.none, !torch.none, !torch.none -> !torch.vtensor
  %m = torch.aten.size.int %empty, %int0 : !torch.vtensor, !torch.int -> !torch.int
  %n = torch.aten.size.int %empty, %int1 : !torch.vtensor, !torch.int -> !torch.int
  %result = tile.for %rows, %columns in %m, %n block_sizes [1, 2] carry(%out = %empty) -> (!torch.vtensor) {
    %a = tile.load %wide_x[%rows, %columns] : !torch.vtensor
    %b = tile.load %wide_y[%rows, %columns] : !torch.vtensor
    %sum = torch.aten.add.Tensor %a, %b, %int1 : !torch.vtensor, !torch.vtensor, !torch.int -> !torch.vtensor
    %next = tile.store %sum into %out[%rows, %columns] : !torch.vtensor
    tile.yield %next
  }
  return %result : !torch.vtensor
}
