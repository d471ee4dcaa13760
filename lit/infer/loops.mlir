// RUN: tenon infer --values %s | FileCheck %s

// CHECK-LABEL: function @keeps_its_type
// CHECK: %r {{.*}} f32[d0, 4]
func.func @keeps_its_type(%x: !torch.vtensor<[?,4],f32>, %w: !torch.vtensor<[4,4],f32>, %n: !torch.int) {
  %true = torch.constant.bool true
  %start = torch.aten.relu %x : !torch.vtensor<[?,4],f32> -> !torch.vtensor
  %r = torch.prim.Loop %n, %true, init(%start) {
  ^bb0(%i: !torch.int, %h: !torch.vtensor):
    %next = torch.aten.mm %h, %w : !torch.vtensor, !torch.vtensor<[4,4],f32> -> !torch.vtensor
    torch.prim.Loop.condition %true, iter(%next : !torch.vtensor)
  } : (!torch.int, !torch.bool, !torch.vtensor) -> !torch.vtensor
  return
}

// CHECK-LABEL: function @grows_by_a_step
// CHECK: %r {{.*}} f32[22, 4]
func.func @grows_by_a_step(%x: !torch.vtensor<[2,4],f32>) {
  %c0 = torch.constant.int 0
  %c10 = torch.constant.int 10
  %true = torch.constant.bool true
  %start = torch.aten.relu %x : !torch.vtensor<[2,4],f32> -> !torch.vtensor
  %r = torch.prim.Loop %c10, %true, init(%start) {
  ^bb0(%i: !torch.int, %h: !torch.vtensor):
    %parts = torch.prim.ListConstruct %h, %start : (!torch.vtensor, !torch.vtensor) -> !torch.list<vtensor>
    %next = torch.aten.cat %parts, %c0 : !torch.list<vtensor>, !torch.int -> !torch.vtensor
    torch.prim.Loop.condition %true, iter(%next : !torch.vtensor)
  } : (!torch.int, !torch.bool, !torch.vtensor) -> !torch.vtensor
  return
}

// CHECK-LABEL: function @widens_a_size
// CHECK: %r {{.*}} f32[u{{[0-9]+}}, 4]
func.func @widens_a_size(%x: !torch.vtensor<[2,4],f32>, %n: !torch.int) {
  %c0 = torch.constant.int 0
  %true = torch.constant.bool true
  %start = torch.aten.relu %x : !torch.vtensor<[2,4],f32> -> !torch.vtensor
  %r = torch.prim.Loop %n, %true, init(%start) {
  ^bb0(%i: !torch.int, %h: !torch.vtensor):
    %parts = torch.prim.ListConstruct %h, %h : (!torch.vtensor, !torch.vtensor) -> !torch.list<vtensor>
    %next = torch.aten.cat %parts, %c0 : !torch.list<vtensor>, !torch.int -> !torch.vtensor
    torch.prim.Loop.condition %true, iter(%next : !torch.vtensor)
  } : (!torch.int, !torch.bool, !torch.vtensor) -> !torch.vtensor
  return
}

// CHECK-LABEL: function @widens_a_rank
// CHECK: %r {{.*}} f32[*]
func.func @widens_a_rank(%x: !torch.vtensor<[2],f32>, %n: !torch.int) {
  %c0 = torch.constant.int 0
  %true = torch.constant.bool true
  %start = torch.aten.relu %x : !torch.vtensor<[2],f32> -> !torch.vtensor
  %r = torch.prim.Loop %n, %true, init(%start) {
  ^bb0(%i: !torch.int, %h: !torch.vtensor):
    %next = torch.aten.unsqueeze %h, %c0 : !torch.vtensor, !torch.int -> !torch.vtensor
    torch.prim.Loop.condition %true, iter(%next : !torch.vtensor)
  } : (!torch.int, !torch.bool, !torch.vtensor) -> !torch.vtensor
  return
}

// CHECK-LABEL: function @never_runs
// CHECK: %r {{.*}} f32[2]
func.func @never_runs(%x: !torch.vtensor<[2],f32>) {
  %c0 = torch.constant.int 0
  %true = torch.constant.bool true
  %start = torch.aten.relu %x : !torch.vtensor<[2],f32> -> !torch.vtensor
  %r = torch.prim.Loop %c0, %true, init(%start) {
  ^bb0(%i: !torch.int, %h: !torch.vtensor):
    %next = torch.aten.unsqueeze %h, %c0 : !torch.vtensor, !torch.int -> !torch.vtensor
    torch.prim.Loop.condition %true, iter(%next : !torch.vtensor)
  } : (!torch.int, !torch.bool, !torch.vtensor) -> !torch.vtensor
  return
}
