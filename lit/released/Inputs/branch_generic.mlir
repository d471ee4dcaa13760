"builtin.module"() ({
  "func.func"() <{function_type = (!torch.vtensor<[?,4],f32>) -> !torch.vtensor, sym_name = "main"}> ({
  ^bb0(%x: !torch.vtensor<[?,4],f32>):
    %p_turned = "torch.vtensor.literal"() <{value = dense<[[8.000000e+00, 1.300000e+01, 1.800000e+01], [9.000000e+00, 1.400000e+01, 1.900000e+01]]> : tensor<2x3xf32>}> : () -> !torch.vtensor<[2,3],f32>
    %p_block_0_weight = "torch.vtensor.literal"() <{value = dense<[[-3.743410e-03, 2.682218e-01, -4.1152257e-01, -3.679695e-01], [-1.9257718e-01, 1.3407868e-01, -9.906590e-03, 3.9644474e-01], [-4.4372022e-02, 1.3230628e-01, -1.5110654e-01, -9.8282695e-02]]> : tensor<3x4xf32>}> : () -> !torch.vtensor<[3,4],f32>
    %p_block_0_bias = "torch.vtensor.literal"() <{value = dense<[-4.7767425e-01, -3.3114105e-01, -2.0611155e-01]> : tensor<3xf32>}> : () -> !torch.vtensor<[3],f32>
    %b_shift = "torch.vtensor.literal"() <{value = dense<[1.000000e+00, 2.000000e+00]> : tensor<2xf32>}> : () -> !torch.vtensor<[2],f32>
    %c_scale = "torch.vtensor.literal"() <{value = dense<5.000000e-01> : tensor<f32>}> : () -> !torch.vtensor<[],f32>
    %none = "torch.constant.none"() : () -> !torch.none
    %sum_1 = "torch.aten.sum"(%x, %none) : (!torch.vtensor<[?,4],f32>, !torch.none) -> !torch.vtensor<[],f32>
    %int0 = "torch.constant.int"() <{value = 0 : i64}> : () -> !torch.int
    %gt = "torch.aten.gt.Scalar"(%sum_1, %int0) : (!torch.vtensor<[],f32>, !torch.int) -> !torch.vtensor<[],i1>
    %linear = "torch.aten.linear"(%x, %p_block_0_weight, %p_block_0_bias) : (!torch.vtensor<[?,4],f32>, !torch.vtensor<[3,4],f32>, !torch.vtensor<[3],f32>) -> !torch.vtensor<[?,3],f32>
    %relu = "torch.aten.relu"(%linear) : (!torch.vtensor<[?,3],f32>) -> !torch.vtensor<[?,3],f32>
    %t = "torch.aten.t"(%p_turned) : (!torch.vtensor<[2,3],f32>) -> !torch.vtensor<[3,2],f32>
    %matmul = "torch.aten.matmul"(%relu, %t) : (!torch.vtensor<[?,3],f32>, !torch.vtensor<[3,2],f32>) -> !torch.vtensor<[?,2],f32>
    %int1 = "torch.constant.int"() <{value = 1 : i64}> : () -> !torch.int
    %add = "torch.aten.add.Tensor"(%matmul, %b_shift, %int1) : (!torch.vtensor<[?,2],f32>, !torch.vtensor<[2],f32>, !torch.int) -> !torch.vtensor<[?,2],f32>
    %mul = "torch.aten.mul.Tensor"(%add, %c_scale) : (!torch.vtensor<[?,2],f32>, !torch.vtensor<[],f32>) -> !torch.vtensor<[?,2],f32>
    %0 = "torch.aten.Bool.Tensor"(%gt) : (!torch.vtensor<[],i1>) -> !torch.bool
    %getitem = "torch.prim.If"(%0) ({
      %int1_0 = "torch.constant.int"() <{value = 1 : i64}> : () -> !torch.int
      %int1_1 = "torch.constant.int"() <{value = 1 : i64}> : () -> !torch.int
      %true_graph_0.add = "torch.aten.add.Scalar"(%mul, %int1_0, %int1_1) : (!torch.vtensor<[?,2],f32>, !torch.int, !torch.int) -> !torch.vtensor<[?,2],f32>
      "torch.prim.If.yield"(%true_graph_0.add) : (!torch.vtensor<[?,2],f32>) -> ()
    }, {
      %int2 = "torch.constant.int"() <{value = 2 : i64}> : () -> !torch.int
      %mul_1 = "torch.aten.mul.Scalar"(%mul, %int2) : (!torch.vtensor<[?,2],f32>, !torch.int) -> !torch.vtensor<[?,2],f32>
      "torch.prim.If.yield"(%mul_1) : (!torch.vtensor<[?,2],f32>) -> ()
    }) : (!torch.bool) -> !torch.vtensor<[?,2],f32>
    %1 = "torch.tensor_static_info_cast"(%getitem) : (!torch.vtensor<[?,2],f32>) -> !torch.vtensor
    "func.return"(%1) : (!torch.vtensor) -> ()
  }) {torch.assume_strict_symbolic_shapes} : () -> ()
}) : () -> ()
