// RUN: not tenon infer %s 2>&1 | FileCheck %s --implicit-check-not=error:

// Independent errors are all reported, each with where its clashing facts came from, and nothing cascades.
func.func @main(%x: !torch.vtensor<[2,3],f32>, %w: !torch.vtensor<[4,5],f32>, %h: !torch.vtensor<[3,5],f16>) {
  %c0 = torch.constant.int 0
  %a = torch.aten.relu %x : !torch.vtensor<[2,3],f32> -> !torch.vtensor
  %parts = torch.prim.ListConstruct %w, %w : (!torch.vtensor<[4,5],f32>, !torch.vtensor<[4,5],f32>) -> !torch.list<vtensor>
  %tall = torch.aten.cat %parts, %c0 : !torch.list<vtensor>, !torch.int -> !torch.vtensor
  // CHECK: error: aten.mm:
  // CHECK-NEXT: errors.mlir:[[@LINE+5]]
  // CHECK: note: it is called with self=f32[2, 3], mat2=f32[8, 5]
  // CHECK: note: dimension 1 of %a is 3 because dimension 1 of %x is 3: it is an input
  // CHECK: note: dimension 0 of %tall is 8: aten.cat computes it from dimension 0 of %w
  // CHECK: %tall = torch.aten.cat
  %bad = torch.aten.mm %a, %tall : !torch.vtensor, !torch.vtensor -> !torch.vtensor
  %later = torch.aten.mm %bad, %w : !torch.vtensor, !torch.vtensor<[4,5],f32> -> !torch.vtensor
  // CHECK: error: aten.mm: {{.*}}float16
  // CHECK: note: the dtype of %h is float16: it is an input
  %mixed = torch.aten.mm %a, %h : !torch.vtensor, !torch.vtensor<[3,5],f16> -> !torch.vtensor
  // CHECK: error: aten.relu: %wrong is f32[2, 3], but its written type is f32[2, 4]
  // CHECK: note: dimension 1 of %wrong is 3 because dimension 1 of %x is 3
  %wrong = torch.aten.relu %a : !torch.vtensor -> !torch.vtensor<[2,4],f32>
  return
}
