// RUN: tenon opt --torch-drop-abstract-interp-calculations %s | FileCheck %s --implicit-check-not=calculate

// CHECK-LABEL: func.func @main(
// CHECK-NEXT: %y = torch.aten.tanh %x
// CHECK-NEXT: %[[CAST:.*]] = torch.tensor_static_info_cast %y : !torch.vtensor to !torch.vtensor<[2],unk>
// CHECK-NEXT: return %[[CAST]]
func.func @main(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],unk> {
  %r = torch.shape.calculate {
    %typed = torch.dtype.calculate {
      %y = torch.aten.tanh %x : !torch.vtensor<[2],f32> -> !torch.vtensor
      torch.dtype.calculate.yield %y : !torch.vtensor
    } dtypes {
      %f32 = torch.constant.int 6
      torch.dtype.calculate.yield.dtypes %f32 : !torch.int
    } : !torch.vtensor
    torch.shape.calculate.yield %typed : !torch.vtensor
  } shapes {
    %shape = torch.aten.size %x : !torch.vtensor<[2],f32> -> !torch.list<int>
    torch.shape.calculate.yield.shapes %shape : !torch.list<int>
  } : !torch.vtensor<[2],unk>
  return %r : !torch.vtensor<[2],unk>
}
