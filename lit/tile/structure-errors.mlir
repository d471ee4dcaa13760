// RUN: tenon opt %s --split-input-file --verify-diagnostics

func.func @sizes(%n: !torch.int) {
  // expected-error @+1 {{tile.for needs one size for each tile}}
  tile.for %i, %j in %n {
    tile.yield
  }
  return
}

// -----

func.func @blocks(%n: !torch.int) {
  // expected-error @+1 {{needs one block size for each of its tiles, of which there are 1}}
  tile.for %i in %n block_sizes [1, 2] {
    tile.yield
  }
  // expected-error @+1 {{needs block sizes from 1 to}}
  tile.for %i in %n block_sizes [0] {
    tile.yield
  }
  return
}

// -----

func.func @carried(%x: !torch.vtensor, %n: !torch.int) {
  // expected-error @+1 {{carries 1, but its body yields 0}}
  %r = tile.for %i in %n carry(%a = %x) -> (!torch.vtensor) {
    tile.yield
  }
  // expected-error @+1 {{carries only values of type !torch.vtensor}}
  %s = tile.for %i in %n carry(%a = %n) -> (!torch.int) {
    tile.yield %a
  }
  return
}

// -----

func.func @no_loop(%x: !torch.vtensor, %i: !tile.range) {
  // expected-error @+1 {{only a tile of an enclosing loop}}
  %a = tile.load %x[%i] : !torch.vtensor
  // expected-error @+1 {{takes a tile of an enclosing loop}}
  %b = tile.size %i
  // expected-error @+1 {{needs an array of bools}}
  %c = "tile.load"(%x) : (!torch.vtensor) -> !torch.vtensor
  return
}
