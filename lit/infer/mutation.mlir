// RUN: tenon infer --values %s | FileCheck %s

// CHECK-LABEL: function @in_place
// CHECK: %same {{.*}} f32[2, 3]
// CHECK: %after {{.*}} f32[2, 3]
func.func @in_place(%v: !torch.vtensor<[2,3],f32>) {
  %start = torch.aten.relu %v : !torch.vtensor<[2,3],f32> -> !torch.vtensor
  %x = torch.copy.to_tensor %start : !torch.tensor
  %same = torch.aten.relu_ %x : !torch.tensor -> !torch.tensor
  %after = torch.aten.neg %x : !torch.tensor -> !torch.tensor
  return
}

// A name has one type for all its life. An alias no longer has the old shape.
// CHECK-LABEL: function @resized
// CHECK: %x {{.*}} f32[*]
// CHECK: %before {{.*}} f32[2, 3]
// CHECK: %after {{.*}} f32[7]
// CHECK: %through_alias {{.*}} f32[*]
func.func @resized(%v: !torch.vtensor<[2,3],f32>) {
  %c7 = torch.constant.int 7
  %none = torch.constant.none
  %start = torch.aten.relu %v : !torch.vtensor<[2,3],f32> -> !torch.vtensor
  %x = torch.copy.to_tensor %start : !torch.tensor
  %alias = torch.aten.relu_ %x : !torch.tensor -> !torch.tensor
  %before = torch.aten.neg %x : !torch.tensor -> !torch.tensor
  %size = torch.prim.ListConstruct %c7 : (!torch.int) -> !torch.list<int>
  %grown = torch.operator "torch.aten.resize_"(%x, %size, %none) : (!torch.tensor, !torch.list<int>, !torch.none) -> !torch.tensor
  %after = torch.aten.neg %x : !torch.tensor -> !torch.tensor
  %through_alias = torch.aten.neg %alias : !torch.tensor -> !torch.tensor
  return
}

// CHECK-LABEL: function @written_through_a_view
// CHECK: %zeros {{.*}} f32[u{{[0-9]+}}]
func.func @written_through_a_view() {
  %c0 = torch.constant.int 0
  %c3 = torch.constant.int 3
  %none = torch.constant.none
  %false = torch.constant.bool false
  %x = torch.aten.tensor.int %c3, %none, %none, %false : !torch.int, !torch.none, !torch.none, !torch.bool -> !torch.tensor
  %view = torch.aten.unsqueeze %x, %c0 : !torch.tensor, !torch.int -> !torch.tensor
  %changed = torch.aten.mul_.Scalar %view, %c3 : !torch.tensor, !torch.int -> !torch.tensor
  %n = torch.aten.item %x : !torch.tensor -> !torch.int
  %size = torch.prim.ListConstruct %n : (!torch.int) -> !torch.list<int>
  %zeros = torch.aten.zeros %size, %none, %none, %none, %none : !torch.list<int>, !torch.none, !torch.none, !torch.none, !torch.none -> !torch.vtensor
  return
}

// CHECK-LABEL: function @appended
// CHECK: %one {{.*}} f32[2]
// CHECK: %two {{.*}} f32[2, 3]
// CHECK: %maybe {{.*}} f32[*]
func.func @appended(%flag: !torch.bool) {
  %c2 = torch.constant.int 2
  %c3 = torch.constant.int 3
  %none = torch.constant.none
  %size = torch.prim.ListConstruct %c2 : (!torch.int) -> !torch.list<int>
  %one = torch.aten.zeros %size, %none, %none, %none, %none : !torch.list<int>, !torch.none, !torch.none, !torch.none, !torch.none -> !torch.vtensor
  %longer = torch.aten.append.t %size, %c3 : !torch.list<int>, !torch.int -> !torch.list<int>
  %two = torch.aten.zeros %size, %none, %none, %none, %none : !torch.list<int>, !torch.none, !torch.none, !torch.none, !torch.none -> !torch.vtensor
  torch.prim.If %flag -> () {
    %longest = torch.aten.append.t %size, %c3 : !torch.list<int>, !torch.int -> !torch.list<int>
    torch.prim.If.yield
  } else {
    torch.prim.If.yield
  }
  %maybe = torch.aten.zeros %size, %none, %none, %none, %none : !torch.list<int>, !torch.none, !torch.none, !torch.none, !torch.none -> !torch.vtensor
  return
}

// CHECK-LABEL: function @appended_in_a_loop
// CHECK: %inside {{.*}} f32[*]
func.func @appended_in_a_loop(%n: !torch.int) {
  %c2 = torch.constant.int 2
  %none = torch.constant.none
  %true = torch.constant.bool true
  %size = torch.prim.ListConstruct %c2 : (!torch.int) -> !torch.list<int>
  torch.prim.Loop %n, %true, init() {
  ^bb0(%i: !torch.int):
    %inside = torch.aten.zeros %size, %none, %none, %none, %none : !torch.list<int>, !torch.none, !torch.none, !torch.none, !torch.none -> !torch.vtensor
    %longer = torch.aten.append.t %size, %c2 : !torch.list<int>, !torch.int -> !torch.list<int>
    torch.prim.Loop.condition %true, iter()
  } : (!torch.int, !torch.bool) -> ()
  return
}

// CHECK-LABEL: function @reshaped_by_a_callee
// CHECK: %after {{.*}} f32[*]
func.func @reshaped_by_a_callee(%v: !torch.vtensor<[2,3],f32>) {
  %start = torch.aten.relu %v : !torch.vtensor<[2,3],f32> -> !torch.vtensor
  %x = torch.copy.to_tensor %start : !torch.tensor
  func.call @add_a_dimension(%x) : (!torch.tensor) -> ()
  %after = torch.aten.neg %x : !torch.tensor -> !torch.tensor
  return
}

func.func private @add_a_dimension(%x: !torch.tensor) {
  %c0 = torch.constant.int 0
  %same = torch.operator "torch.aten.unsqueeze_"(%x, %c0) : (!torch.tensor, !torch.int) -> !torch.tensor
  return
}
