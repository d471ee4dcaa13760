func.func @main(%x: !torch.tensor<[2,3],f32>, %steps: !torch.int) -> !torch.tensor {
  %none = torch.constant.none
  %true = torch.constant.bool true
  %0 = torch.constant.int 0
  %1 = torch.constant.int 1
  %2 = torch.constant.int 2
  %total = torch.aten.clone %x, %none : !torch.tensor<[2,3],f32>, !torch.none -> !torch.tensor
  %first = torch.aten.select.int %total, %0, %0 : !torch.tensor, !torch.int, !torch.int -> !torch.tensor
  %last = torch.prim.Loop %steps, %true, init(%total) {
  ^bb0(%step: !torch.int, %carried: !torch.tensor):
    %parity = torch.aten.remainder.int %step, %2 : !torch.int, !torch.int -> !torch.int
    %is_even = torch.aten.eq.int %parity, %0 : !torch.int, !torch.int -> !torch.bool
    torch.prim.If %is_even -> () {
      %second = torch.aten.select.int %carried, %0, %1 : !torch.tensor, !torch.int, !torch.int -> !torch.tensor
      %added = torch.aten.add_.Tensor %first, %second, %1 : !torch.tensor, !torch.tensor, !torch.int -> !torch.tensor
      torch.prim.If.yield
    } else {
      %doubled = torch.aten.mul_.Scalar %x, %2 : !torch.tensor<[2,3],f32>, !torch.int -> !torch.tensor
      torch.prim.If.yield
    }
    %next = torch.aten.add_.Tensor %carried, %x, %1 : !torch.tensor, !torch.tensor<[2,3],f32>, !torch.int -> !torch.tensor
    torch.prim.Loop.condition %true, iter(%next : !torch.tensor)
  } : (!torch.int, !torch.bool, !torch.tensor) -> !torch.tensor
  return %first : !torch.tensor
}
