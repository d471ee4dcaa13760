// RUN: not tenon infer %s 2>&1 | FileCheck %s --implicit-check-not=error:

// An op with wrong dtypes still has a shape, so an error further on shows. What only follows from the first does not.
func.func @main(%x: !torch.vtensor<[2,3],f32>, %h: !torch.vtensor<[3,5],f16>, %w: !torch.vtensor<[4,4],f32>, %v: !torch.vtensor<[5,5],f16>) {
  // CHECK: error: aten.mm: {{.*}}float16
  // CHECK-NEXT: :[[@LINE+1]]:
  %mixed = torch.aten.mm %x, %h : !torch.vtensor<[2,3],f32>, !torch.vtensor<[3,5],f16> -> !torch.vtensor
  %fine = torch.aten.mm %mixed, %v : !torch.vtensor, !torch.vtensor<[5,5],f16> -> !torch.vtensor
  // CHECK: error: aten.mul.Tensor: self [2, 5] and other [4, 4] must broadcast
  %wrong = torch.aten.mul.Tensor %fine, %w : !torch.vtensor, !torch.vtensor<[4,4],f32> -> !torch.vtensor
  return
}
