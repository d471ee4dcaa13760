// RUN: tenon opt --torch-verify-backend-contract-no-decompositions --split-input-file --verify-diagnostics %s | FileCheck %s

// CHECK: func.func @holds(
// CHECK: torch.aten.silu
func.func @holds(%x: !torch.vtensor<[?],f32>, %maybe: !torch.optional<vtensor>, %pair: !torch.tuple<int, list<vtensor>>) {
  %y = torch.aten.silu %x : !torch.vtensor<[?],f32> -> !torch.vtensor<[?],f32>
  return
}
// CHECK-NOT: func.func

// -----
func.func @rank(%x: !torch.vtensor<[2],f32>) {
  // expected-error @below {{unsupported by backend contract: tensor with unknown rank, in %y}}
  // expected-note @below {{no rule for this op}}
  %y = torch.operator "vendor.op"(%x) : (!torch.vtensor<[2],f32>) -> !torch.vtensor<*,f32>
  return
}

// -----
// expected-error @below {{unsupported by backend contract: tensor with unknown dtype}}
// expected-note @below {{--input}}
func.func @dtype(%x: !torch.vtensor<[2],unk>) { return }

// -----
// expected-error @+1 {{unsupported by backend contract: non-value tensor type}}
func.func @mutable(%x: !torch.list<tensor<[2],f32>>) { return }

// -----
// expected-error @+1 {{unsupported by backend contract: type '!torch.any'}}
func.func @any(%x: !torch.tuple<int, any>) { return }

// -----
torch.global_slot.module_initializer {
  // expected-error @+1 {{unsupported by backend contract: module initializers}}
  torch.initialize.global_slots []
}
