// Printing is a fixed point, also by way of the generic form, and keeps names, attributes, data and locations.
// RUN: tenon opt --mlir-print-debuginfo %s > %t.once
// RUN: FileCheck %s < %t.once
// RUN: tenon opt --mlir-print-debuginfo %t.once | diff - %t.once
// RUN: tenon opt --mlir-print-debuginfo --mlir-print-op-generic %s | tee %t.generic | tenon opt --mlir-print-debuginfo | FileCheck %s
// RUN: FileCheck %s --check-prefix=GENERIC < %t.generic

// GENERIC: "builtin.module"() <{sym_name = "outer"}> ({
// GENERIC: %sum = "torch.aten.add.Tensor"(%x, %weight, %one)
// GENERIC: "torch.operator"(%sum) <{name = "onnx.Split"}>

!vector = !torch.vtensor<[2],f32>
#line = loc("model.py":12:4)
#map = affine_map<(d0) -> (d0)>

// CHECK: module @outer attributes {torch.debug_module_name = "Net"} {
module @outer attributes {torch.debug_module_name = "Net"} {
  // CHECK: torch.global_slot "private" @count : !torch.int
  torch.global_slot "private" @count : !torch.int
  // CHECK: module @inner {
  module @inner {
    // CHECK: func.func private @declared(!torch.int) -> !torch.float
    func.func private @declared(!torch.int) -> !torch.float
  }
  // CHECK: func.func @main(%x: !torch.vtensor<[2],f32> {vendor.name = "input"} loc("x"))
  func.func @main(%x: !vector {vendor.name = "input"} loc("x")) -> !vector {
    // CHECK: %weight = torch.vtensor.literal(dense_resource<blob> : tensor<2xf32>)
    %weight = torch.vtensor.literal(dense_resource<blob> : tensor<2xf32>) : !vector
    // CHECK: dense<{{\[\[}}1, -2]]> : tensor<1x2xsi64>
    %table = torch.vtensor.literal(dense<[[1, -2]]> : tensor<1x2xsi64>) : !torch.vtensor<[1,2],si64>
    // CHECK: %off = torch.constant.bool false
    %off = torch.constant.bool 0
    // CHECK: %infinity = torch.constant.float 0x7FF0000000000000
    %infinity = torch.constant.float 0x7FF0000000000000
    %one = torch.constant.int 1
    // CHECK: %sum = torch.aten.add.Tensor %x, %weight, %one : {{.*}} loc("model.py":12:4)
    %sum = "torch.aten.add.Tensor"(%x, %weight, %one) : (!vector, !vector, !torch.int) -> !vector loc(#line)
    // CHECK: %parts:2 = torch.operator "onnx.Split"(%sum) {torch.onnx.axis = 0 : si64} : {{.*}} loc(callsite("f" at "model.py":12:4))
    %parts:2 = torch.operator "onnx.Split"(%sum) {torch.onnx.axis = 0 : si64} : (!vector) -> (!vector, !vector) loc(callsite("f" at #line))
    // CHECK: "vendor.region"(%parts#1) ({
    // CHECK-NEXT: ^bb0(%element: f32
    // CHECK: }) {map = affine_map<(d0) -> (d0)>}
    "vendor.region"(%parts#1) ({
    ^bb0(%element: f32):
      "vendor.yield"(%element) : (f32) -> ()
    }) {map = #map} : (!vector) -> ()
    return %parts#0 : !vector
  }
}

// CHECK: blob: "0x040000000000803F00000040"
{-#
  dialect_resources: { builtin: { blob: "0x040000000000803F00000040" } }
#-}
