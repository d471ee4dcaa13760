// A graph that calls a kernel twice. The kernel loads a version of its tensor that a store has already replaced.
!t = !torch.vtensor
func.func @main(%x: !t) -> !t {
  %cos = torch.aten.cos %x : !t -> !t
  %once = call @mix(%cos) : (!t) -> !t
  %turned = torch.aten.t %once : !t -> !t
  %twice = call @mix(%turned) : (!t) -> !t
  return %twice : !t
}

func.func private @mix(%x: !t) -> !t {
  %int0 = torch.constant.int 0
  %m = torch.aten.size.int %x, %int0 : !t, !torch.int -> !torch.int
  %result = tile.for %rows in %m carry(%out = %x) -> (!t) {
    %values = tile.load %out[%rows] : !t
    %exp = torch.aten.exp %values : !t -> !t
    %changed = tile.store %exp into %out[%rows] : !t
    %old = tile.load %out[%rows] : !t
    %new = tile.load %changed[%rows] : !t
    %product = torch.aten.mul.Tensor %old, %new : !t, !t -> !t
    %next = tile.store %product into %changed[%rows] : !t
    tile.yield %next
  }
  return %result : !t
}
