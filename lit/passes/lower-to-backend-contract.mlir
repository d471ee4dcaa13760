// RUN: split-file %s %t
// RUN: tenon opt --torch-lower-to-backend-contract %t/script.mlir | FileCheck %s --check-prefixes=TYPED,DECOMPOSED
// RUN: tenon opt --torch-simplification-pipeline %t/script.mlir | FileCheck %s --check-prefixes=TYPED,DECOMPOSED
// RUN: tenon opt --torch-lower-to-backend-contract=decompose=false %t/script.mlir | FileCheck %s --check-prefixes=TYPED,KEPT
// RUN: tenon opt --torch-function-to-torch-backend-pipeline='decompose-complex-ops=0 max-iterations=1' %t/script.mlir | FileCheck %s --check-prefixes=TYPED,KEPT
// RUN: not tenon opt --torch-lower-to-backend-contract=max-iterations=0 %t/script.mlir 2>&1 | FileCheck %s --check-prefix=UNSIMPLIFIED
// RUN: tenon opt --torch-simplification-pipeline='shape-dtype-refine=false decompose-complex-ops=false' %t/script.mlir | FileCheck %s --check-prefix=UNREFINED
// RUN: tenon opt --torch-lower-to-backend-contract --verify-diagnostics=only-expected %t/custom.mlir
// RUN: tenon opt --torch-lower-to-backend-contract=backend-legal-ops=vendor.op %t/custom.mlir | FileCheck %s --check-prefix=LEGAL

// TYPED-NOT: global_slot
// TYPED: func.func @forward(%x: !torch.vtensor<[?,4],f32>) -> !torch.vtensor<[?,3],f32> {
// TYPED-NOT: !torch.tensor
// DECOMPOSED-NOT: torch.aten.linear
// DECOMPOSED: torch.aten.{{mm|matmul}}
// KEPT: torch.aten.linear
// TYPED: torch.aten.relu {{.*}} -> !torch.vtensor<[?,3],f32>
// TYPED-NOT: func.func
// UNSIMPLIFIED: error: unsupported by backend contract: module initializers
// UNREFINED: %y = torch.aten.linear {{.*}} -> !torch.vtensor{{$}}
// LEGAL: torch.operator "torch.vendor.op"

//--- script.mlir
torch.global_slot "private" @weight : !torch.tensor
torch.global_slot.module_initializer {
  %w = torch.tensor.literal(dense<0.5> : tensor<3x4xf32>) : !torch.tensor<[3,4],f32>
  torch.initialize.global_slots [ @weight(%w : !torch.tensor<[3,4],f32>) ]
}
func.func @forward(%x: !torch.vtensor<[?,4],f32>) -> !torch.tensor {
  %vague = torch.tensor_static_info_cast %x : !torch.vtensor<[?,4],f32> to !torch.vtensor
  %input = torch.copy.to_tensor %vague : !torch.tensor
  %none = torch.constant.none
  %w = torch.global_slot.get @weight : !torch.tensor
  %y = torch.aten.linear %input, %w, %none : !torch.tensor, !torch.tensor, !torch.none -> !torch.tensor
  %r = call @activate(%y) : (!torch.tensor) -> !torch.tensor
  return %r : !torch.tensor
}
func.func private @activate(%x: !torch.tensor) -> !torch.tensor {
  %r = torch.aten.relu_ %x : !torch.tensor -> !torch.tensor
  return %r : !torch.tensor
}

//--- custom.mlir
func.func @main(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  // expected-error @+2 {{found an op that was marked as backend illegal: torch.vendor.op}}
  // expected-note @+1 {{list it in backend-legal-ops}}
  %y = torch.operator "torch.vendor.op"(%x) : (!torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32>
  return %y : !torch.vtensor<[2],f32>
}
