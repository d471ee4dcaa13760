// RUN: tenon opt --torch-shape-refinement-pipeline %s | FileCheck %s

// A return cannot change, so it gets a cast. A kernel takes the refined value as it is.
// CHECK-LABEL: func.func @cast_at_return(
// CHECK-SAME: -> !torch.vtensor {
// CHECK-NEXT: %product = {{.*}} -> !torch.vtensor<[?,5],f16>
// CHECK-NEXT: %y = torch.aten.relu %product : !torch.vtensor<[?,5],f16> -> !torch.vtensor<[?,5],f16>
// CHECK-NEXT: %[[CAST:.*]] = torch.tensor_static_info_cast %y : !torch.vtensor<[?,5],f16> to !torch.vtensor
// CHECK-NEXT: return %[[CAST]]
func.func @cast_at_return(%a: !torch.vtensor<[?,3],f16>, %b: !torch.vtensor<[3,5],f16>) -> !torch.vtensor {
  %product = torch.aten.mm %a, %b : !torch.vtensor<[?,3],f16>, !torch.vtensor<[3,5],f16> -> !torch.vtensor
  %y = torch.aten.relu %product : !torch.vtensor -> !torch.vtensor
  return %y : !torch.vtensor
}

// CHECK-LABEL: func.func @branches(
// CHECK: %r = torch.prim.If %c -> (!torch.vtensor<[?,3],f32>)
// CHECK: torch.tensor_static_info_cast %a : !torch.vtensor<[2,3],f32> to !torch.vtensor<[?,3],f32>
// CHECK: torch.tensor_static_info_cast %b : !torch.vtensor<[4,3],f32> to !torch.vtensor<[?,3],f32>
func.func @branches(%c: !torch.bool, %x: !torch.vtensor<[2,3],f32>, %y: !torch.vtensor<[4,3],f32>) -> !torch.vtensor {
  %r = torch.prim.If %c -> (!torch.vtensor) {
    %a = torch.aten.tanh %x : !torch.vtensor<[2,3],f32> -> !torch.vtensor
    torch.prim.If.yield %a : !torch.vtensor
  } else {
    %b = torch.aten.tanh %y : !torch.vtensor<[4,3],f32> -> !torch.vtensor
    torch.prim.If.yield %b : !torch.vtensor
  }
  return %r : !torch.vtensor
}

// The first size grows with each iteration, and the second stays.
// CHECK-LABEL: func.func @loop(
// CHECK: ^bb0(%i: !torch.int, %rows: !torch.vtensor<[?,3],f32>):
// CHECK: } : (!torch.int, !torch.bool, !torch.vtensor<[?,3],f32>) -> !torch.vtensor<[?,3],f32>
func.func @loop(%n: !torch.int, %x: !torch.vtensor<[2,3],f32>) -> !torch.vtensor {
  %true = torch.constant.bool true
  %zero = torch.constant.int 0
  %start = torch.tensor_static_info_cast %x : !torch.vtensor<[2,3],f32> to !torch.vtensor
  %r = torch.prim.Loop %n, %true, init(%start) {
  ^bb0(%i: !torch.int, %rows: !torch.vtensor):
    %both = torch.prim.ListConstruct %rows, %x : (!torch.vtensor, !torch.vtensor<[2,3],f32>) -> !torch.list<vtensor>
    %more = torch.aten.cat %both, %zero : !torch.list<vtensor>, !torch.int -> !torch.vtensor
    torch.prim.Loop.condition %true, iter(%more : !torch.vtensor)
  } : (!torch.int, !torch.bool, !torch.vtensor) -> !torch.vtensor
  return %r : !torch.vtensor
}

// CHECK-LABEL: func.func @calls(
// CHECK-NOT: call
// CHECK: %r = torch.aten.sin %x : !torch.vtensor<[7],si64> -> !torch.vtensor<[7],f32>
// CHECK-NOT: @sine
func.func @calls(%x: !torch.vtensor<[7],si64>) -> !torch.vtensor {
  %vague = torch.tensor_static_info_cast %x : !torch.vtensor<[7],si64> to !torch.vtensor
  %r = call @sine(%vague) : (!torch.vtensor) -> !torch.vtensor
  return %r : !torch.vtensor
}
func.func private @sine(%x: !torch.vtensor) -> !torch.vtensor {
  %y = torch.aten.sin %x : !torch.vtensor -> !torch.vtensor
  return %y : !torch.vtensor
}

// CHECK-LABEL: func.func @other_dialect(
// CHECK: %[[OLD:.*]] = torch.tensor_static_info_cast %y : !torch.vtensor<[2],f32> to !torch.vtensor
// CHECK-NEXT: "vendor.sink"(%[[OLD]])
func.func @other_dialect(%x: !torch.vtensor<[2],f32>) {
  %y = torch.aten.neg %x : !torch.vtensor<[2],f32> -> !torch.vtensor
  "vendor.sink"(%y) : (!torch.vtensor) -> ()
  return
}

// The importer of torch-mlir chooses the dtype of a number's tensor.
// CHECK-LABEL: func.func @number_as_tensor(
// CHECK: %y = {{.*}} -> !torch.vtensor<[],f32>
func.func @number_as_tensor(%x: !torch.float) {
  %t = torch.prim.NumToTensor.Scalar %x : !torch.float -> !torch.vtensor<[],f32>
  %y = torch.aten.neg %t : !torch.vtensor<[],f32> -> !torch.vtensor
  return
}
