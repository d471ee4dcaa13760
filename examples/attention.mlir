// One head of self-attention over any number of tokens. Only the arguments have types: Tenon infers the rest.
func.func @attention(%x: !torch.vtensor<[?,64],f32>, %query_weight: !torch.vtensor<[32,64],f32>,
                     %key_weight: !torch.vtensor<[32,64],f32>) -> !torch.vtensor {
  %none = torch.constant.none
  %last = torch.constant.int -1
  %query = torch.aten.linear %x, %query_weight, %none : !torch.vtensor<[?,64],f32>, !torch.vtensor<[32,64],f32>, !torch.none -> !torch.vtensor
  %key = torch.aten.linear %x, %key_weight, %none : !torch.vtensor<[?,64],f32>, !torch.vtensor<[32,64],f32>, !torch.none -> !torch.vtensor
  %keys = torch.aten.t %key : !torch.vtensor -> !torch.vtensor
  %scores = torch.aten.matmul %query, %keys : !torch.vtensor, !torch.vtensor -> !torch.vtensor
  %weights = torch.aten.softmax.int %scores, %last, %none : !torch.vtensor, !torch.int, !torch.none -> !torch.vtensor
  %result = torch.aten.matmul %weights, %x : !torch.vtensor, !torch.vtensor<[?,64],f32> -> !torch.vtensor
  return %result : !torch.vtensor
}
