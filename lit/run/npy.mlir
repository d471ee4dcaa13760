// A .npy file is taken by name or by position, in any byte order and layout. Both hold [[0, 1, 2], [3, 4, 5]].
// RUN: tenon run %s --inputs y=%S/../import/Inputs/rows.npy --inputs %S/../import/Inputs/columns_big_endian.npy | FileCheck %s
// CHECK:      output0: i16[2, 3]  min 0  max 25
// CHECK-NEXT: [0, 1, 4, 9, 16, 25]

!grid = !torch.vtensor<[?,3],si16>
func.func @main(%x: !grid, %y: !grid) -> !grid {
  %product = torch.aten.mul.Tensor %x, %y : !grid, !grid -> !grid
  return %product : !grid
}
