// Pointwise ops fuse into one kernel with no temporary. Its loop has a run-time bound, and for one element there is none.
// RUN: tenon compile %s --emit=loops -o - | FileCheck %s --implicit-check-not=slot --implicit-check-not=kernel1
// RUN: tenon compile %s --emit=llvm -o - | FileCheck %s --check-prefix=DYNAMIC
// RUN: tenon compile %s --emit=llvm -o - --input 'x=f32[1]' --input 'grad=f32[1]' | FileCheck %s --check-prefix=ONE

// CHECK: kernel0: map for i0 < {{[^,]*$}}
// CHECK: cos.f32
// CHECK: select.f32

// DYNAMIC: define {{.*}}map0(
// DYNAMIC: phi i64
// DYNAMIC: load <{{[0-9]+}} x float>
// DYNAMIC: icmp slt i64 %{{[0-9]+}}, %

// ONE: define {{.*}}map0(
// ONE-NOT: {{phi|br }}
// ONE: ret void
func.func @main(%grad: !torch.vtensor<[?],f32>, %x: !torch.vtensor<[?],f32>) -> !torch.vtensor
    attributes {torch.assume_strict_symbolic_shapes} {
  %half = torch.constant.float 0.5
  %c = torch.aten.cos %x : !torch.vtensor<[?],f32> -> !torch.vtensor
  %r = torch.aten.softshrink_backward %grad, %c, %half : !torch.vtensor<[?],f32>, !torch.vtensor, !torch.float -> !torch.vtensor
  return %r : !torch.vtensor
}
