module {
  func.func @main(%x: !torch.vtensor<[?,4],f32>) -> (!torch.vtensor, !torch.vtensor, !torch.vtensor, !torch.vtensor, !torch.vtensor) attributes {torch.assume_strict_symbolic_shapes} {
    %c_lifted_tensor_0 = torch.vtensor.literal(dense<0> : tensor<si64>) : !torch.vtensor<[],si64>
    %none = torch.constant.none
    %sum_1 = torch.aten.sum %x, %none : !torch.vtensor<[?,4],f32>, !torch.none -> !torch.vtensor<[],f32>
    %int0 = torch.constant.int 0
    %gt = torch.aten.gt.Scalar %sum_1, %int0 : !torch.vtensor<[],f32>, !torch.int -> !torch.vtensor<[],i1>
    %0 = torch.aten.Bool.Tensor %gt : !torch.vtensor<[],i1> -> !torch.bool
    %getitem_4 = torch.prim.If %0 -> (!torch.vtensor<[?,4],f32>) {
      %int1 = torch.constant.int 1
      %int1_0 = torch.constant.int 1
      %true_graph_0.add = torch.aten.add.Scalar %x, %int1, %int1_0 : !torch.vtensor<[?,4],f32>, !torch.int, !torch.int -> !torch.vtensor<[?,4],f32>
      torch.prim.If.yield %true_graph_0.add : !torch.vtensor<[?,4],f32>
    } else {
      %int2 = torch.constant.int 2
      %mul = torch.aten.mul.Scalar %x, %int2 : !torch.vtensor<[?,4],f32>, !torch.int -> !torch.vtensor<[?,4],f32>
      torch.prim.If.yield %mul : !torch.vtensor<[?,4],f32>
    }
    %lift_fresh_copy = torch.aten.lift_fresh_copy %c_lifted_tensor_0 : !torch.vtensor<[],si64> -> !torch.vtensor<[],si64>
    %detach_ = torch.operator "torch.aten.detach_"(%lift_fresh_copy) : (!torch.vtensor<[],si64>) -> !torch.vtensor<[],si64>
    %none_0 = torch.constant.none
    %clone = torch.aten.clone %x, %none_0 : !torch.vtensor<[?,4],f32>, !torch.none -> !torch.vtensor<[?,4],f32>
    %int9223372036854775807 = torch.constant.int 9223372036854775807
    %int3 = torch.constant.int 3
    %lt = torch.aten.lt.Scalar %detach_, %int3 : !torch.vtensor<[],si64>, !torch.int -> !torch.vtensor<[],i1>
    %1 = torch.aten.Bool.Tensor %lt : !torch.vtensor<[],i1> -> !torch.bool
    %getitem_5, %getitem_6 = torch.prim.Loop %int9223372036854775807, %1, init(%detach_, %clone) {
    ^bb0(%arg0: !torch.int, %arg0_1: !torch.vtensor<[],si64>, %arg1_1: !torch.vtensor<[?,4],f32>):
      %int1 = torch.constant.int 1
      %int1_1 = torch.constant.int 1
      %while_loop_body_graph_0.add = torch.aten.add.Scalar %arg0_1, %int1, %int1_1 : !torch.vtensor<[],si64>, !torch.int, !torch.int -> !torch.vtensor<[],si64>
      %int1_2 = torch.constant.int 1
      %add_1 = torch.aten.add.Tensor %arg1_1, %arg1_1, %int1_2 : !torch.vtensor<[?,4],f32>, !torch.vtensor<[?,4],f32>, !torch.int -> !torch.vtensor<[?,4],f32>
      %int3_0 = torch.constant.int 3
      %while_loop_cond_graph_0.lt = torch.aten.lt.Scalar %while_loop_body_graph_0.add, %int3_0 : !torch.vtensor<[],si64>, !torch.int -> !torch.vtensor<[],i1>
      %2 = torch.aten.Bool.Tensor %while_loop_cond_graph_0.lt : !torch.vtensor<[],i1> -> !torch.bool
      torch.prim.Loop.condition %2, iter(%while_loop_body_graph_0.add, %add_1 : !torch.vtensor<[],si64>, !torch.vtensor<[?,4],f32>)
    } : (!torch.int, !torch.bool, !torch.vtensor<[],si64>, !torch.vtensor<[?,4],f32>) -> (!torch.vtensor<[],si64>, !torch.vtensor<[?,4],f32>)
    %3 = torch.tensor_static_info_cast %getitem_6 : !torch.vtensor<[?,4],f32> to !torch.vtensor
    %int4 = torch.constant.int 4
    %4 = torch.prim.ListConstruct %int4 : (!torch.int) -> !torch.list<int>
    %cpu = torch.constant.device "cpu"
    %false = torch.constant.bool false
    %none_1 = torch.constant.none
    %none_2 = torch.constant.none
    %zeros = torch.aten.zeros %4, %none_1, %none_2, %cpu, %false : !torch.list<int>, !torch.none, !torch.none, !torch.Device, !torch.bool -> !torch.vtensor<[4],f32>
    %getitem_7, %getitem_8 = torch.operator "tenon.scan"(%zeros, %x) {carry_count = 1 : i64, input_count = 1 : i64} : (!torch.vtensor<[4],f32>, !torch.vtensor<[?,4],f32>) -> (!torch.vtensor<[4],f32>, !torch.vtensor<[?],f32>) {
    ^bb0(%scan_combine_graph_0.arg0_1: !torch.vtensor<[4],f32>, %scan_combine_graph_0.arg1_1: !torch.vtensor<[4],f32>):
      %int1 = torch.constant.int 1
      %scan_combine_graph_0.add = torch.aten.add.Tensor %scan_combine_graph_0.arg0_1, %scan_combine_graph_0.arg1_1, %int1 : !torch.vtensor<[4],f32>, !torch.vtensor<[4],f32>, !torch.int -> !torch.vtensor<[4],f32>
      %int1_3 = torch.constant.int 1
      %scan_combine_graph_0.add_1 = torch.aten.add.Tensor %scan_combine_graph_0.arg0_1, %scan_combine_graph_0.arg1_1, %int1_3 : !torch.vtensor<[4],f32>, !torch.vtensor<[4],f32>, !torch.int -> !torch.vtensor<[4],f32>
      %none_3 = torch.constant.none
      %scan_combine_graph_0.sum_1 = torch.aten.sum %scan_combine_graph_0.add_1, %none_3 : !torch.vtensor<[4],f32>, !torch.none -> !torch.vtensor<[],f32>
      torch.operator_terminator %scan_combine_graph_0.add, %scan_combine_graph_0.sum_1 : !torch.vtensor<[4],f32>, !torch.vtensor<[],f32>
    }
    %5 = torch.tensor_static_info_cast %getitem_8 : !torch.vtensor<[?],f32> to !torch.vtensor
    %6 = torch.tensor_static_info_cast %getitem_7 : !torch.vtensor<[4],f32> to !torch.vtensor
    %getitem_9 = torch.operator "tenon.scan"(%x) {carry_count = 0 : i64, input_count = 1 : i64} : (!torch.vtensor<[?,4],f32>) -> !torch.vtensor<[?,4],f32> {
    ^bb0(%body_graph_0.x: !torch.vtensor<[4],f32>):
      %body_graph_0.mul = torch.aten.mul.Tensor %body_graph_0.x, %body_graph_0.x : !torch.vtensor<[4],f32>, !torch.vtensor<[4],f32> -> !torch.vtensor<[4],f32>
      torch.operator_terminator %body_graph_0.mul : !torch.vtensor<[4],f32>
    }
    %7 = torch.tensor_static_info_cast %getitem_9 : !torch.vtensor<[?,4],f32> to !torch.vtensor
    %int1 = torch.constant.int 1
    %int1_4 = torch.constant.int 1
    %add = torch.aten.add.Scalar %getitem_4, %int1, %int1_4 : !torch.vtensor<[?,4],f32>, !torch.int, !torch.int -> !torch.vtensor<[?,4],f32>
    %8 = torch.tensor_static_info_cast %add : !torch.vtensor<[?,4],f32> to !torch.vtensor
    return %8, %3, %6, %5, %7 : !torch.vtensor, !torch.vtensor, !torch.vtensor, !torch.vtensor, !torch.vtensor
  }
}
