// RUN: tenon opt %s > %t
// RUN: FileCheck %s < %t
// RUN: tenon opt %s --mlir-print-op-generic | tenon opt - | diff %t -
// RUN: tenon opt %s --torch-shape-refinement-pipeline | tenon opt - | FileCheck %s --check-prefix=REFINED
// RUN: tenon opt %s --block-sizes=8,9,10 | FileCheck %s --check-prefix=FLAG

// CHECK: %r:2 = tile.for %i, %j in %n, %n block_sizes [1, 2] carry(%a = %x, %b = %x) -> (!torch.vtensor, !torch.vtensor) {
// CHECK-NEXT: %id = tile.id %i
// CHECK-NEXT: %part = tile.load %x[%id, :, %j] : !torch.vtensor
// CHECK-NEXT: %next = tile.store %part into %a[%id, :, %j] {note} : !torch.vtensor
// CHECK-NEXT: tile.yield %next, %b
// CHECK-NEXT: } {kept = 1 : i64}
// CHECK-NEXT: tile.for %i in %n {
// REFINED: carry(%a = %x{{.*}}) -> (!torch.vtensor<[4,3,4],f32>,
// REFINED: tile.load %x[%id, :, %j] : !torch.vtensor<[3,?],f32>
// FLAG: block_sizes [8, 9] carry
// FLAG: block_sizes [10] {
func.func @main(%x: !torch.vtensor<[4,3,4],f32>) -> !torch.vtensor {
  %n = torch.constant.int 4
  %r:2 = tile.for %i, %j in %n, %n block_sizes [1, 2] carry(%a = %x, %b = %x) -> (!torch.vtensor, !torch.vtensor) {
    %id = tile.id %i
    %part = tile.load %x[%id, :, %j] : !torch.vtensor
    %next = tile.store %part into %a[%id, :, %j] {note} : !torch.vtensor
    tile.yield %next, %b
  } {kept = 1 : i64}
  tile.for %i in %n {
    tile.yield
  }
  return %r#0 : !torch.vtensor
}
