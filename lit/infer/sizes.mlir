// RUN: tenon infer --values %s | FileCheck %s

// CHECK-LABEL: function @flatten_and_join
// CHECK: %flat {{.*}} f32[d0, 8*d1]
// CHECK: %both {{.*}} f32[2*d0, 8*d1]
// CHECK: %tail {{.*}} f32[2*d0 - 1, 8*d1]
func.func @flatten_and_join(%x: !torch.vtensor<[?,?,8],f32>) {
  %c0 = torch.constant.int 0
  %c1 = torch.constant.int 1
  %cm1 = torch.constant.int -1
  %none = torch.constant.none
  %batch = torch.aten.size.int %x, %c0 : !torch.vtensor<[?,?,8],f32>, !torch.int -> !torch.int
  %shape = torch.prim.ListConstruct %batch, %cm1 : (!torch.int, !torch.int) -> !torch.list<int>
  %flat = torch.aten.view %x, %shape : !torch.vtensor<[?,?,8],f32>, !torch.list<int> -> !torch.vtensor
  %parts = torch.prim.ListConstruct %flat, %flat : (!torch.vtensor, !torch.vtensor) -> !torch.list<vtensor>
  %both = torch.aten.cat %parts, %c0 : !torch.list<vtensor>, !torch.int -> !torch.vtensor
  %tail = torch.aten.slice.Tensor %both, %c0, %c1, %none, %c1 : !torch.vtensor, !torch.int, !torch.int, !torch.none, !torch.int -> !torch.vtensor
  return
}

// Sizes go through a list, a float and a small tensor.
// CHECK-LABEL: function @through_numbers
// CHECK: %scaled {{.*}} f32[3*d2//2]
// CHECK: %counted {{.*}} f32[4*d2]
func.func @through_numbers(%x: !torch.vtensor<[?,4],f32>) {
  %c0 = torch.constant.int 0
  %none = torch.constant.none
  %factor = torch.constant.float 1.5
  %sizes = torch.aten.size %x : !torch.vtensor<[?,4],f32> -> !torch.list<int>
  %rows = torch.aten.__getitem__.t %sizes, %c0 : !torch.list<int>, !torch.int -> !torch.int
  %real = torch.aten.mul.int_float %rows, %factor : !torch.int, !torch.float -> !torch.float
  %whole = torch.aten.Int.float %real : !torch.float -> !torch.int
  %first = torch.prim.ListConstruct %whole : (!torch.int) -> !torch.list<int>
  %scaled = torch.aten.zeros %first, %none, %none, %none, %none : !torch.list<int>, !torch.none, !torch.none, !torch.none, !torch.none -> !torch.vtensor
  %shape = torch.aten._shape_as_tensor %x : !torch.vtensor<[?,4],f32> -> !torch.vtensor
  %product = torch.aten.prod %shape, %none : !torch.vtensor, !torch.none -> !torch.vtensor
  %count = torch.aten.item %product : !torch.vtensor -> !torch.int
  %second = torch.prim.ListConstruct %count : (!torch.int) -> !torch.list<int>
  %counted = torch.aten.zeros %second, %none, %none, %none, %none : !torch.list<int>, !torch.none, !torch.none, !torch.none, !torch.none -> !torch.vtensor
  return
}

// A `?` may be 1, and so may broadcast, unless the function is strict.
// CHECK-LABEL: function @loose
// CHECK: d3 == 1 or
// CHECK: %sum {{.*}} f32[d4 if d3 == 1 else d3]
func.func @loose(%x: !torch.vtensor<[?],f32>, %y: !torch.vtensor<[?],f32>) {
  %sum = torch.aten.mul.Tensor %x, %y : !torch.vtensor<[?],f32>, !torch.vtensor<[?],f32> -> !torch.vtensor
  return
}

// CHECK-LABEL: function @strict
// CHECK: d5 == d6 for aten.mul.Tensor
// CHECK: %sum {{.*}} f32[d5]
func.func @strict(%x: !torch.vtensor<[?],f32>, %y: !torch.vtensor<[?],f32>) attributes {torch.assume_strict_symbolic_shapes} {
  %sum = torch.aten.mul.Tensor %x, %y : !torch.vtensor<[?],f32>, !torch.vtensor<[?],f32> -> !torch.vtensor
  return
}
