// RUN: tenon opt --torch-inline-global-slots --torch-erase-module-initializer --split-input-file %s | FileCheck %s

// CHECK-NOT: global_slot
// CHECK-LABEL: func.func @constant(
// CHECK-NEXT: %[[WEIGHT:.*]] = torch.tensor.literal(dense<2.0> : tensor<3xf32>)
// CHECK-NEXT: %[[CAST:.*]] = torch.tensor_static_info_cast %[[WEIGHT]]
// CHECK-NEXT: torch.aten.tanh %[[CAST]]
torch.global_slot "private" @weight : !torch.tensor
torch.global_slot.module_initializer {
  %w = torch.tensor.literal(dense<2.0> : tensor<3xf32>) : !torch.tensor<[3],f32>
  torch.initialize.global_slots [ @weight(%w : !torch.tensor<[3],f32>) ]
}
func.func @constant() -> !torch.vtensor<[3],f32> {
  %w = torch.global_slot.get @weight : !torch.tensor
  %y = torch.aten.tanh %w : !torch.tensor -> !torch.vtensor<[3],f32>
  return %y : !torch.vtensor<[3],f32>
}

// -----

// CHECK: torch.initialize.global_slots [
// CHECK-NEXT: @public(
// CHECK-NEXT: @set(
// CHECK-NEXT: @written_through_view(
// CHECK-NEXT: @same_tensor(
// CHECK-NEXT: ]
// CHECK-LABEL: func.func @changing(
// CHECK-NEXT: torch.constant.int 1
torch.global_slot @public : !torch.int
torch.global_slot "private" @set : !torch.int
torch.global_slot "private" @steady : !torch.int
torch.global_slot "private" @written_through_view : !torch.tensor
torch.global_slot "private" @same_tensor : !torch.tensor
torch.global_slot.module_initializer {
  %i = torch.constant.int 1
  %t = torch.tensor.literal(dense<0.0> : tensor<2x2xf32>) : !torch.tensor
  torch.initialize.global_slots [
    @public(%i : !torch.int) @set(%i : !torch.int) @steady(%i : !torch.int)
    @written_through_view(%t : !torch.tensor) @same_tensor(%t : !torch.tensor)
  ]
}
func.func @changing() {
  %i = torch.global_slot.get @steady : !torch.int
  torch.global_slot.set @set = %i : !torch.int
  %t = torch.global_slot.get @written_through_view : !torch.tensor
  %view = torch.aten.t %t : !torch.tensor -> !torch.tensor
  %written = torch.aten.relu_ %view : !torch.tensor -> !torch.tensor
  return
}
