// RUN: tenon infer --values --input 'x=f16[batch,8]' %s | FileCheck %s
// RUN: tenon infer --input 'x=f16[batch,8]' --assume 'batch % 8 == 0' %s | FileCheck %s --check-prefix=ASSUMED
// RUN: not tenon infer --input 'x=f32[3,8]' %s 2>&1 | FileCheck %s --check-prefix=FAILS
// RUN: not tenon infer --input 'y=f32[3]' %s 2>&1 | FileCheck %s --check-prefix=NO-INPUT
// RUN: not tenon infer --input 'x=f32[3' %s 2>&1 | FileCheck %s --check-prefix=BAD-TYPE
// RUN: not tenon infer --input 'x=f32[n,8]' --assume 'm > 1' %s 2>&1 | FileCheck %s --check-prefix=NO-SYMBOL
// RUN: not tenon infer --input 'x=f32[n,8]' --assume 'n > 9' --assume 'n < 5' %s 2>&1 | FileCheck %s --check-prefix=CLASH

// CHECK: batch % 2 == 0 for aten.view
// CHECK: %a {{.*}} f16[batch, 8]
// CHECK: %b {{.*}} f16[batch//2, 16]
// ASSUMED: batch % 8 == 0 assumed
// ASSUMED-NOT: for aten.view
// FAILS: error: aten.view:
// FAILS: note: dimension 0 of %a is 3 because dimension 0 of %x is 3: it is an input
// NO-INPUT: error: --input: there is no input called 'y'; the inputs are: x
// BAD-TYPE: error: --input: cannot read the type in 'x=f32[3'
// NO-SYMBOL: error: --assume: no input has a symbol called 'm'; the symbols are: n
// CLASH: error: n < 5 is assumed, but cannot hold
// CLASH: note: it is assumed that n >= 10
func.func @main(%x: !torch.vtensor<[4,8],f32>) -> !torch.vtensor<[2,16],f32> {
  %cm1 = torch.constant.int -1
  %c16 = torch.constant.int 16
  %a = torch.aten.relu %x : !torch.vtensor<[4,8],f32> -> !torch.vtensor<[4,8],f32>
  %shape = torch.prim.ListConstruct %cm1, %c16 : (!torch.int, !torch.int) -> !torch.list<int>
  %b = torch.aten.view %a, %shape : !torch.vtensor<[4,8],f32>, !torch.list<int> -> !torch.vtensor<[2,16],f32>
  return %b : !torch.vtensor<[2,16],f32>
}
