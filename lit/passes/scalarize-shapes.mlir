// RUN: tenon opt --torch-scalarize-shapes %s | FileCheck %s

// CHECK-LABEL: func.func @item_of_shape(
// CHECK-NOT: _shape_as_tensor
// CHECK: %[[SIZE:.*]] = torch.aten.size.int %x, %[[ONE:.*]] :
// CHECK-NOT: torch.aten.item
// CHECK: %n = torch.aten.mul.int %[[SIZE]], %{{int2|two}}
// CHECK-NEXT: return %n
func.func @item_of_shape(%x: !torch.vtensor<[5,?],f32>) -> !torch.int {
  %zero = torch.constant.int 0
  %one = torch.constant.int 1
  %two = torch.constant.int 2
  %shape = torch.aten._shape_as_tensor %x : !torch.vtensor<[5,?],f32> -> !torch.vtensor<[2],si64>
  %doubled = torch.aten.mul.Scalar %shape, %two : !torch.vtensor<[2],si64>, !torch.int -> !torch.vtensor<[2],si64>
  %last = torch.aten.slice.Tensor %doubled, %zero, %one, %two, %one : !torch.vtensor<[2],si64>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[1],si64>
  %n = torch.aten.item %last : !torch.vtensor<[1],si64> -> !torch.int
  return %n : !torch.int
}

// CHECK-LABEL: func.func @shape_that_is_needed(
// CHECK: %[[SIZE:.*]] = torch.aten.size.int %x
// CHECK: %[[LIST:.*]] = torch.prim.ListConstruct %int5, %[[SIZE]]
// CHECK: %shape = torch.aten.tensor %[[LIST]]
func.func @shape_that_is_needed(%x: !torch.vtensor<[5,?],f32>) -> !torch.vtensor<[2],si64> {
  %shape = torch.aten._shape_as_tensor %x : !torch.vtensor<[5,?],f32> -> !torch.vtensor<[2],si64>
  return %shape : !torch.vtensor<[2],si64>
}

// CHECK-LABEL: func.func @data_stays(
// CHECK-NEXT: %n = torch.aten.item %x
func.func @data_stays(%x: !torch.vtensor<[1],si64>) -> !torch.int {
  %n = torch.aten.item %x : !torch.vtensor<[1],si64> -> !torch.int
  return %n : !torch.int
}
