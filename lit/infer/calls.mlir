// RUN: tenon infer --values %s | FileCheck %s

// CHECK-LABEL: function @main
// CHECK: %a {{.*}} f32[2*d0, 3]
// CHECK: %b {{.*}} i64[10]
// CHECK: %unrolled {{.*}} i64[40]
// CHECK: %widened {{.*}} f32[d0 if d1 <= 0 else 2*u0, 3]
// CHECK: %kept {{.*}} f32[d0, 3]
func.func @main(%x: !torch.vtensor<[?,3],f32>, %y: !torch.vtensor<[5],si64>, %n: !torch.int) {
  %c3 = torch.constant.int 3
  %p = torch.aten.neg %x : !torch.vtensor<[?,3],f32> -> !torch.vtensor
  %q = torch.aten.neg %y : !torch.vtensor<[5],si64> -> !torch.vtensor
  %a = func.call @twice(%p) : (!torch.vtensor) -> !torch.vtensor
  %b = func.call @twice(%q) : (!torch.vtensor) -> !torch.vtensor
  %unrolled = func.call @double(%q, %c3) : (!torch.vtensor, !torch.int) -> !torch.vtensor
  %widened = func.call @double(%p, %n) : (!torch.vtensor, !torch.int) -> !torch.vtensor
  %kept = func.call @negate(%p, %n) : (!torch.vtensor, !torch.int) -> !torch.vtensor
  return
}

func.func private @twice(%x: !torch.vtensor) -> !torch.vtensor {
  %c0 = torch.constant.int 0
  %parts = torch.prim.ListConstruct %x, %x : (!torch.vtensor, !torch.vtensor) -> !torch.list<vtensor>
  %y = torch.aten.cat %parts, %c0 : !torch.list<vtensor>, !torch.int -> !torch.vtensor
  return %y : !torch.vtensor
}

func.func private @double(%x: !torch.vtensor, %n: !torch.int) -> !torch.vtensor {
  %c0 = torch.constant.int 0
  %c1 = torch.constant.int 1
  %is_done = torch.aten.le.int %n, %c0 : !torch.int, !torch.int -> !torch.bool
  %r = torch.prim.If %is_done -> (!torch.vtensor) {
    torch.prim.If.yield %x : !torch.vtensor
  } else {
    %rest = torch.aten.sub.int %n, %c1 : !torch.int, !torch.int -> !torch.int
    %inner = func.call @double(%x, %rest) : (!torch.vtensor, !torch.int) -> !torch.vtensor
    %outer = func.call @twice(%inner) : (!torch.vtensor) -> !torch.vtensor
    torch.prim.If.yield %outer : !torch.vtensor
  }
  return %r : !torch.vtensor
}

func.func private @negate(%x: !torch.vtensor, %n: !torch.int) -> !torch.vtensor {
  %c0 = torch.constant.int 0
  %c1 = torch.constant.int 1
  %is_done = torch.aten.le.int %n, %c0 : !torch.int, !torch.int -> !torch.bool
  %r = torch.prim.If %is_done -> (!torch.vtensor) {
    torch.prim.If.yield %x : !torch.vtensor
  } else {
    %rest = torch.aten.sub.int %n, %c1 : !torch.int, !torch.int -> !torch.int
    %inner = func.call @negate(%x, %rest) : (!torch.vtensor, !torch.int) -> !torch.vtensor
    %outer = torch.aten.neg %inner : !torch.vtensor -> !torch.vtensor
    torch.prim.If.yield %outer : !torch.vtensor
  }
  return %r : !torch.vtensor
}
