// RUN: tenon opt --torch-refine-public-return %s | FileCheck %s

// CHECK-LABEL: func.func @through_copy_and_cast(
// CHECK-SAME: -> !torch.vtensor<[2],f32> {
// CHECK-NEXT: return %x
func.func @through_copy_and_cast(%x: !torch.vtensor<[2],f32>) -> !torch.tensor {
  %copy = torch.copy.to_tensor %x : !torch.tensor<[2],f32>
  %vague = torch.tensor_static_info_cast %copy : !torch.tensor<[2],f32> to !torch.tensor
  return %vague : !torch.tensor
}

// What is returned is the tensor as it was overwritten.
// CHECK-LABEL: func.func @overwritten(
// CHECK-SAME: -> !torch.vtensor {
// CHECK: torch.overwrite.tensor.contents
// CHECK-NEXT: %[[VALUE:.*]] = torch.copy.to_vtensor %copy
// CHECK-NEXT: return %[[VALUE]]
func.func @overwritten(%x: !torch.vtensor, %y: !torch.vtensor) -> !torch.tensor {
  %copy = torch.copy.to_tensor %x : !torch.tensor
  torch.overwrite.tensor.contents %y overwrites %copy : !torch.vtensor, !torch.tensor
  return %copy : !torch.tensor
}

// CHECK-LABEL: func.func private @private(
// CHECK-SAME: -> !torch.vtensor {
func.func private @private(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor {
  %vague = torch.tensor_static_info_cast %x : !torch.vtensor<[2],f32> to !torch.vtensor
  return %vague : !torch.vtensor
}

// CHECK-LABEL: func.func @called(
// CHECK-SAME: -> !torch.vtensor {
func.func @called(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor {
  %again = call @called(%x) : (!torch.vtensor<[2],f32>) -> !torch.vtensor
  %vague = torch.tensor_static_info_cast %x : !torch.vtensor<[2],f32> to !torch.vtensor
  return %vague : !torch.vtensor
}
