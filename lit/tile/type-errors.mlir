// RUN: not tenon infer %s 2>&1 | FileCheck %s

!t = !torch.vtensor
!matrix = !torch.vtensor<[4,8],f32>

// The entry function is reported last.
func.func @main() {
  return
}

// CHECK: error: aten.mul.Tensor: it needs rows == 8 or rows == 1, which does not hold for every tile
// CHECK-NEXT: type-errors.mlir:[[@LINE+9]]
// CHECK: note: it is given f32[rows, 8] and f32[rows]
// CHECK: note: rows is the extent of a tile of this loop
func.func @no_view(%x: !matrix, %y: !torch.vtensor<[4],f32>) {
  %n = torch.constant.int 4
  tile.for %rows in %n block_sizes [16] {
    %a = tile.load %x[%rows, :] : !t
    %b = tile.load %y[%rows] : !t

    %c = torch.aten.mul.Tensor %a, %b : !t, !t -> !t
    tile.yield
  }
  return
}

// Extents of 1 would fit, but a kernel must be right at any block size.
// CHECK: error: aten.mm: it needs {{i == j|j == i}}, which does not hold for every tile
func.func @wrong_tile(%x: !matrix) {
  %n = torch.constant.int 4
  tile.for %i, %j in %n, %n block_sizes [1, 1] {
    %a = tile.load %x[%i, %j] : !t
    %b = torch.aten.mm %a, %a : !t, !t -> !t
    tile.yield
  }
  return
}

// CHECK: error: tile.load: the tiles cover 8 positions, but dimension 0 has only 4
// CHECK: error: tile.load: there are 3 subscripts, but the tensor is f32[4, 8]
// CHECK: error: tile.load: index 8 is out of bounds for dimension 1, of size 8
// CHECK: error: tile.store: the value is f32[4, 8], which cannot be broadcast to the f32[i] that it replaces
func.func @subscripts(%x: !matrix) {
  %n = torch.constant.int 8
  %first = torch.constant.int 0
  tile.for %i in %n block_sizes [2] {
    %a = tile.load %x[%i, :] : !t
    %b = tile.load %x[:, %i, :] : !t
    %c = tile.load %x[:, %n] : !t
    %d = tile.store %x into %x[%first, %i] : !t
    tile.yield
  }
  return
}

// CHECK: error: tile.yield: a carried tensor must keep its type, but %sum starts as f16[4, 8] and goes on as f32[4, 8]
func.func @promoted(%x: !matrix, %half: !torch.vtensor<[4,8],f16>, %n: !torch.int) {
  %r = tile.for %i in %n carry(%sum = %half) -> (!t) {
    %next = torch.aten.mul.Tensor %sum, %x : !t, !matrix -> !t
    tile.yield %next
  }
  return
}
