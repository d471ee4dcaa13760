// RUN: tenon opt --torch-shape-refinement-pipeline --torch-refine-public-return %s | FileCheck %s

// CHECK-LABEL: func.func @grad(
// CHECK-SAME: -> !torch.vtensor<[3,2,4],f32> {
// CHECK: %r = torch.aten._softmax_backward_data {{.*}} -> !torch.vtensor<[3,2,4],f32>
// CHECK-NEXT: return %r : !torch.vtensor<[3,2,4],f32>
func.func @grad(%g: !torch.vtensor<[3,2,4],f32>, %y: !torch.vtensor<[3,2,4],f32>) -> !torch.vtensor<[3,2,4],unk> {
  %dim = torch.constant.int 1
  %f32 = torch.constant.int 6
  %none = torch.constant.none
  %c = torch.aten.clone %g, %none : !torch.vtensor<[3,2,4],f32>, !torch.none -> !torch.vtensor<[3,2,4],f32>
  %r = torch.aten._softmax_backward_data %c, %y, %dim, %f32 : !torch.vtensor<[3,2,4],f32>, !torch.vtensor<[3,2,4],f32>, !torch.int, !torch.int -> !torch.vtensor<[3,2,4],unk>
  return %r : !torch.vtensor<[3,2,4],unk>
}

// CHECK-LABEL: func.func @family(
// CHECK: %softmax = {{.*}} -> !torch.vtensor<[?,4],f16>
// CHECK: %log_softmax = {{.*}} -> !torch.vtensor<[?,4],f32>
// CHECK: %kept = {{.*}} -> !torch.vtensor<[?,4],f16>
// CHECK: %widened = {{.*}} -> !torch.vtensor<[?,4],f32>
// CHECK: %log_widened = {{.*}} -> !torch.vtensor<[?,4],f32>
// CHECK: %log_grad = {{.*}} -> !torch.vtensor<[?,4],f32>
func.func @family(%x: !torch.vtensor<[?,4],f16>) {
  %dim = torch.constant.int -1
  %f32 = torch.constant.int 6
  %none = torch.constant.none
  %false = torch.constant.bool 0
  %true = torch.constant.bool 1
  %softmax = torch.aten.softmax.int %x, %dim, %none : !torch.vtensor<[?,4],f16>, !torch.int, !torch.none -> !torch.vtensor
  %log_softmax = torch.aten.log_softmax.int %x, %dim, %f32 : !torch.vtensor<[?,4],f16>, !torch.int, !torch.int -> !torch.vtensor
  %kept = torch.aten._softmax %x, %dim, %false : !torch.vtensor<[?,4],f16>, !torch.int, !torch.bool -> !torch.vtensor
  %widened = torch.aten._softmax %x, %dim, %true : !torch.vtensor<[?,4],f16>, !torch.int, !torch.bool -> !torch.vtensor
  %log_widened = torch.aten._log_softmax %x, %dim, %true : !torch.vtensor<[?,4],f16>, !torch.int, !torch.bool -> !torch.vtensor
  %log_grad = torch.aten._log_softmax_backward_data %widened, %log_widened, %dim, %f32 : !torch.vtensor, !torch.vtensor, !torch.int, !torch.int -> !torch.vtensor
  return
}
