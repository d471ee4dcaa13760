// RUN: tenon infer --values %s | FileCheck %s

// CHECK-LABEL: function @joins
// CHECK: %r {{.*}} f32[{{2 if .* else 5|5 if .* else 2}}, 3]
func.func @joins(%flag: !torch.bool, %x: !torch.vtensor<[2,3],f32>, %y: !torch.vtensor<[5,3],f32>) {
  %r = torch.prim.If %flag -> (!torch.vtensor) {
    %a = torch.aten.relu %x : !torch.vtensor<[2,3],f32> -> !torch.vtensor
    torch.prim.If.yield %a : !torch.vtensor
  } else {
    %b = torch.aten.relu %y : !torch.vtensor<[5,3],f32> -> !torch.vtensor
    torch.prim.If.yield %b : !torch.vtensor
  }
  return
}

// The branch that cannot run is not checked.
// CHECK-LABEL: function @folds
// CHECK: %r {{.*}} f32[2, 3]
func.func @folds(%x: !torch.vtensor<[2,3],f32>) {
  %c2 = torch.constant.int 2
  %rank = torch.aten.dim %x : !torch.vtensor<[2,3],f32> -> !torch.int
  %is_matrix = torch.aten.eq.int %rank, %c2 : !torch.int, !torch.int -> !torch.bool
  %r = torch.prim.If %is_matrix -> (!torch.vtensor) {
    %a = torch.aten.relu %x : !torch.vtensor<[2,3],f32> -> !torch.vtensor
    torch.prim.If.yield %a : !torch.vtensor
  } else {
    %b = torch.aten.mm %x, %x : !torch.vtensor<[2,3],f32>, !torch.vtensor<[2,3],f32> -> !torch.vtensor
    torch.prim.If.yield %b : !torch.vtensor
  }
  return
}

// CHECK-LABEL: function @uses_its_condition
// CHECK: %r {{.*}} f32[min([[N:d[0-9]+]], 512)]
// CHECK: %short {{.*}} f32[[[N]]]
// CHECK: %long {{.*}} f32[512]
func.func @uses_its_condition(%x: !torch.vtensor<[?],f32>) {
  %c0 = torch.constant.int 0
  %c1 = torch.constant.int 1
  %c512 = torch.constant.int 512
  %n = torch.aten.size.int %x, %c0 : !torch.vtensor<[?],f32>, !torch.int -> !torch.int
  %fits = torch.aten.le.int %n, %c512 : !torch.int, !torch.int -> !torch.bool
  %r = torch.prim.If %fits -> (!torch.vtensor) {
    %short = torch.aten.slice.Tensor %x, %c0, %c0, %c512, %c1 : !torch.vtensor<[?],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor
    torch.prim.If.yield %short : !torch.vtensor
  } else {
    %long = torch.aten.slice.Tensor %x, %c0, %c0, %c512, %c1 : !torch.vtensor<[?],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor
    torch.prim.If.yield %long : !torch.vtensor
  }
  return
}

// CHECK-LABEL: function @raises
// CHECK: %x f32[4]
// CHECK: == 4 for prim.If
func.func @raises(%x: !torch.vtensor<[?],f32>) {
  %c0 = torch.constant.int 0
  %c4 = torch.constant.int 4
  %none = torch.constant.none
  %message = torch.constant.str "wrong size"
  %n = torch.aten.size.int %x, %c0 : !torch.vtensor<[?],f32>, !torch.int -> !torch.int
  %is_bad = torch.aten.ne.int %n, %c4 : !torch.int, !torch.int -> !torch.bool
  torch.prim.If %is_bad -> () {
    torch.prim.RaiseException %message, %none : !torch.str, !torch.none
    torch.prim.If.yield
  } else {
    torch.prim.If.yield
  }
  return
}

// CHECK-LABEL: function @tuples_and_optionals
// CHECK: %second {{.*}} i64[3]
// CHECK: %r {{.*}} f32[2]
func.func @tuples_and_optionals(%x: !torch.vtensor<[2],f32>, %y: !torch.vtensor<[3],si64>) {
  %none = torch.constant.none
  %a = torch.aten.relu %x : !torch.vtensor<[2],f32> -> !torch.vtensor
  %b = torch.aten.neg %y : !torch.vtensor<[3],si64> -> !torch.vtensor
  %pair = torch.prim.TupleConstruct %a, %b : !torch.vtensor, !torch.vtensor -> !torch.tuple<vtensor, vtensor>
  %first, %second = torch.prim.TupleUnpack %pair : !torch.tuple<vtensor, vtensor> -> !torch.vtensor, !torch.vtensor
  %maybe = torch.derefine %first : !torch.vtensor to !torch.optional<vtensor>
  %is_none = torch.aten.__is__ %maybe, %none : !torch.optional<vtensor>, !torch.none -> !torch.bool
  %r = torch.prim.If %is_none -> (!torch.vtensor) {
    torch.prim.If.yield %b : !torch.vtensor
  } else {
    %given = torch.prim.unchecked_cast %maybe : !torch.optional<vtensor> -> !torch.vtensor
    torch.prim.If.yield %given : !torch.vtensor
  }
  return
}
