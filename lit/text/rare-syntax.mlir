// Forms that MLIR's grammar allows, though its printer never writes them.
// RUN: tenon opt %s | FileCheck %s

!signature = (f32, f32, i32) -> (i1, i8)

// CHECK: %pair:2 = "vendor.pair"
%pair:2 = "vendor.pair"() : () -> (i32, f32)
// CHECK: "vendor.use"(%pair#1, %pair#1, %pair#0) : (f32, f32, i32) -> (i1, i8)
%0:2 = "vendor.use"(%pair #1, %pair#01, %pair#00) : !signature
