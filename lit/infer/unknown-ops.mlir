// RUN: tenon infer --values %s 2>&1 | FileCheck %s --implicit-check-not=warning:

// CHECK: warning: these ops have no rule, so only the written types are known: my.first, my.second
// CHECK: %a {{.*}} f16[?, 5]
// CHECK: %b {{.*}} f16[5, ?]
// CHECK: %c {{.*}} unk[*]
func.func @main(%x: !torch.vtensor<[2,3],f32>) {
  %a = torch.operator "torch.my.first"(%x) : (!torch.vtensor<[2,3],f32>) -> !torch.vtensor<[?,5],f16>
  %b = torch.aten.t %a : !torch.vtensor<[?,5],f16> -> !torch.vtensor
  %c = torch.operator "torch.my.second"(%x) : (!torch.vtensor<[2,3],f32>) -> !torch.vtensor
  %d = torch.operator "torch.my.first"(%x) : (!torch.vtensor<[2,3],f32>) -> !torch.vtensor
  return
}
