// RUN: tenon infer --values %s | FileCheck %s

// CHECK-LABEL: function @from_a_weight
// CHECK: %x f32[d0, 768]
func.func @from_a_weight(%x: !torch.vtensor<[?,?],unk>, %w: !torch.vtensor<[768,768],f32>) {
  %none = torch.constant.none
  %y = torch.aten.linear %x, %w, %none : !torch.vtensor<[?,?],unk>, !torch.vtensor<[768,768],f32>, !torch.none -> !torch.vtensor
  return
}

// CHECK-LABEL: function @through_ops
// CHECK: %x f32[8, d{{[0-9]+}}]
// CHECK: %y {{.*}} f32[d{{[0-9]+}}, 4]
func.func @through_ops(%x: !torch.vtensor, %w: !torch.vtensor<[8,4],f32>) {
  %c0 = torch.constant.int 0
  %c1 = torch.constant.int 1
  %a = torch.aten.relu %x : !torch.vtensor -> !torch.vtensor
  %b = torch.aten.transpose.int %a, %c0, %c1 : !torch.vtensor, !torch.int, !torch.int -> !torch.vtensor
  %y = torch.aten.mm %b, %w : !torch.vtensor, !torch.vtensor<[8,4],f32> -> !torch.vtensor
  return
}

// CHECK-LABEL: function @from_a_written_type
// CHECK: %x f16[2, 3]
func.func @from_a_written_type(%x: !torch.vtensor) {
  %y = torch.aten.relu %x : !torch.vtensor -> !torch.vtensor<[2,3],f16>
  return
}

// CHECK-LABEL: function @stays_in_its_branch
// CHECK: %x unk[d{{[0-9]+}}, [[K:d[0-9]+]]]
// CHECK: [[K]] == 8 for aten.mm, only inside prim.If
// CHECK: %early {{.*}} f32[{{.*}}, 8]
// CHECK: %late {{.*}} unk[{{.*}}, [[K]]]
func.func @stays_in_its_branch(%flag: !torch.bool, %x: !torch.vtensor<[?,?],unk>, %w: !torch.vtensor<[8,4],f32>) {
  torch.prim.If %flag -> () {
    %early = torch.aten.relu %x : !torch.vtensor<[?,?],unk> -> !torch.vtensor
    %y = torch.aten.mm %early, %w : !torch.vtensor, !torch.vtensor<[8,4],f32> -> !torch.vtensor
    torch.prim.If.yield
  } else {
    torch.prim.If.yield
  }
  %late = torch.aten.relu %x : !torch.vtensor<[?,?],unk> -> !torch.vtensor
  return
}

// CHECK-LABEL: function @through_a_call
// CHECK: %x f32[3, 8]
func.func @through_a_call(%x: !torch.vtensor, %w: !torch.vtensor<[8,4],f32>) {
  %a = func.call @activate(%x) : (!torch.vtensor) -> !torch.vtensor
  %y = torch.aten.mm %a, %w : !torch.vtensor, !torch.vtensor<[8,4],f32> -> !torch.vtensor<[3,4],f32>
  return
}

func.func private @activate(%x: !torch.vtensor) -> !torch.vtensor {
  %y = torch.aten.relu %x : !torch.vtensor -> !torch.vtensor
  return %y : !torch.vtensor
}
