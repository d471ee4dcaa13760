!vector = !torch.vtensor<[3],f32>

func.func @main(%x: !vector, %y: !vector, %steps: !torch.int) -> !vector {
  %true = torch.constant.bool true
  %pair:2 = torch.prim.Loop %steps, %true, init(%x, %y) {
  ^bb0(%step: !torch.int, %a: !vector, %b: !vector):
    %sum = func.call @add(%a, %b) : (!vector, !vector) -> !vector
    torch.prim.Loop.condition %true, iter(%b, %sum : !vector, !vector)
  } : (!torch.int, !torch.bool, !vector, !vector) -> (!vector, !vector)
  return %pair#0 : !vector
}

func.func private @add(%a: !vector, %b: !vector) -> !vector {
  %one = torch.constant.int 1
  %sum = torch.aten.add.Tensor %a, %b, %one : !vector, !vector, !torch.int -> !vector
  return %sum : !vector
}
