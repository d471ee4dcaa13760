// RUN: tenon opt --cse %s | FileCheck %s --check-prefix=CSE
// RUN: tenon opt --torch-maximize-value-semantics %s | FileCheck %s

// Training updates mutable statistics, and leaves value tensors alone.
// CSE-LABEL: func.func @values(
// CSE-NEXT: return
// CHECK-LABEL: func.func @values(%x: !torch.vtensor<[4,2],f32>, %s: !torch.vtensor<[2],f32>,
// CHECK-NOT: overwrite
func.func @values(%x: !torch.vtensor<[4,2],f32>, %s: !torch.vtensor<[2],f32>, %f: !torch.float) {
  %true = torch.constant.bool true
  %none = torch.constant.none
  %y = torch.aten.batch_norm %x, %none, %none, %s, %s, %true, %f, %f, %true : !torch.vtensor<[4,2],f32>, !torch.none, !torch.none, !torch.vtensor<[2],f32>, !torch.vtensor<[2],f32>, !torch.bool, !torch.float, !torch.float, !torch.bool -> !torch.vtensor<[4,2],f32>
  return
}

// CSE-LABEL: func.func @mutable(
// CSE: torch.aten.batch_norm
// CHECK-LABEL: func.func @mutable(
// CHECK: overwrites %mean
// CHECK: overwrites %variance
func.func @mutable(%x: !torch.vtensor<[4,2],f32>, %mean: !torch.tensor<[2],f32>, %variance: !torch.tensor<[2],f32>) {
  %true = torch.constant.bool true
  %none = torch.constant.none
  %f = torch.constant.float 0.1
  %y = torch.aten.batch_norm %x, %none, %none, %mean, %variance, %true, %f, %f, %true : !torch.vtensor<[4,2],f32>, !torch.none, !torch.none, !torch.tensor<[2],f32>, !torch.tensor<[2],f32>, !torch.bool, !torch.float, !torch.float, !torch.bool -> !torch.vtensor<[4,2],f32>
  return
}
