// An ill-typed op is a warning. It keeps its type, and is neither folded nor decomposed.
// RUN: tenon opt --torch-simplification-pipeline --verify-diagnostics %s | FileCheck %s
// RUN: not tenon opt --torch-shape-refinement-pipeline --strict %s 2>&1 | FileCheck %s --check-prefix=STRICT
// With no pass, no type rule runs.
// RUN: tenon opt --strict %s 2>&1 | FileCheck %s --implicit-check-not=warning --implicit-check-not=error

// CHECK: %odd = torch.aten.glu %x, %last : !torch.vtensor<[5],f32>, !torch.int -> !torch.vtensor<[2],f32>
// CHECK: %bent = torch.aten.silu %x : !torch.vtensor<[5],f32> -> !torch.vtensor<[5],f64>
// STRICT: error: {{.*}}even
// STRICT-NOT: func.func
func.func @main(%x: !torch.vtensor<[5],f32>) -> (!torch.vtensor<[2],f32>, !torch.vtensor<[5],f64>) {
  %last = torch.constant.int -1
  // expected-warning @+1 {{even}}
  %odd = torch.aten.glu %x, %last : !torch.vtensor<[5],f32>, !torch.int -> !torch.vtensor<[2],f32>
  // expected-warning @+1 {{written type is f64[5]}}
  %bent = torch.aten.silu %x : !torch.vtensor<[5],f32> -> !torch.vtensor<[5],f64>
  return %odd, %bent : !torch.vtensor<[2],f32>, !torch.vtensor<[5],f64>
}
