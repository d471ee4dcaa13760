// RUN: tenon opt --canonicalize %s | FileCheck %s

// CHECK-LABEL: func.func @sizes(
// CHECK-NEXT: %int12 = torch.constant.int 12
// CHECK-NEXT: return %int12
func.func @sizes(%x: !torch.vtensor<[?,6],f32>) -> !torch.int {
  %one = torch.constant.int 1
  %size = torch.aten.size.int %x, %one : !torch.vtensor<[?,6],f32>, !torch.int -> !torch.int
  %twice = torch.aten.add.int %size, %size : !torch.int, !torch.int -> !torch.int
  return %twice : !torch.int
}

// CHECK-LABEL: func.func @known_branch(
// CHECK-NEXT: %a = torch.aten.sin %x
// CHECK-NEXT: return %a
func.func @known_branch(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
  %one = torch.constant.int 1
  %rank = torch.aten.dim %x : !torch.vtensor<[2],f32> -> !torch.int
  %is_vector = torch.aten.eq.int %rank, %one : !torch.int, !torch.int -> !torch.bool
  %r = torch.prim.If %is_vector -> (!torch.vtensor<[2],f32>) {
    %a = torch.aten.sin %x : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
    torch.prim.If.yield %a : !torch.vtensor<[2],f32>
  } else {
    torch.prim.If.yield %x : !torch.vtensor<[2],f32>
  }
  return %r : !torch.vtensor<[2],f32>
}

// CHECK-LABEL: func.func @identities(
// CHECK-NEXT: return %x, %k
func.func @identities(%x: !torch.vtensor<[?,3],f32>, %k: !torch.vtensor<[3],si64>) -> (!torch.vtensor<[?,3],f32>, !torch.vtensor<[3],si64>) {
  %zero = torch.constant.int 0
  %one = torch.constant.int 1
  %order = torch.prim.ListConstruct %zero, %one : (!torch.int, !torch.int) -> !torch.list<int>
  %permuted = torch.aten.permute %x, %order : !torch.vtensor<[?,3],f32>, !torch.list<int> -> !torch.vtensor<[?,3],f32>
  %scaled = torch.aten.mul.Scalar %permuted, %one : !torch.vtensor<[?,3],f32>, !torch.int -> !torch.vtensor<[?,3],f32>
  %list = torch.prim.ListConstruct %scaled : (!torch.vtensor<[?,3],f32>) -> !torch.list<vtensor>
  %item = torch.prim.ListUnpack %list : !torch.list<vtensor> -> !torch.vtensor<[?,3],f32>
  %shifted = torch.aten.add.Scalar %k, %zero, %one : !torch.vtensor<[3],si64>, !torch.int, !torch.int -> !torch.vtensor<[3],si64>
  return %item, %shifted : !torch.vtensor<[?,3],f32>, !torch.vtensor<[3],si64>
}

// -0.0 + 0 is 0.0, inf * 0 and inf - inf are NaN, and NaN is not equal to itself.
// CHECK-LABEL: func.func @not_identities_of_floats(
// CHECK: %sum = torch.aten.add.Scalar
// CHECK: %product = torch.aten.mul.Scalar
// CHECK: %gap = torch.aten.sub.Tensor
// CHECK: %same = torch.aten.eq.float
// CHECK: return %sum, %product, %gap, %same
func.func @not_identities_of_floats(%x: !torch.vtensor<[3],f32>, %f: !torch.float) -> (!torch.vtensor<[3],f32>, !torch.vtensor<[3],f32>, !torch.vtensor<[3],f32>, !torch.bool) {
  %zero = torch.constant.int 0
  %one = torch.constant.int 1
  %sum = torch.aten.add.Scalar %x, %zero, %one : !torch.vtensor<[3],f32>, !torch.int, !torch.int -> !torch.vtensor<[3],f32>
  %product = torch.aten.mul.Scalar %x, %zero : !torch.vtensor<[3],f32>, !torch.int -> !torch.vtensor<[3],f32>
  %gap = torch.aten.sub.Tensor %x, %x, %one : !torch.vtensor<[3],f32>, !torch.vtensor<[3],f32>, !torch.int -> !torch.vtensor<[3],f32>
  %same = torch.aten.eq.float %f, %f : !torch.float, !torch.float -> !torch.bool
  return %sum, %product, %gap, %same : !torch.vtensor<[3],f32>, !torch.vtensor<[3],f32>, !torch.vtensor<[3],f32>, !torch.bool
}

// A square matrix has the type of its transpose.
// CHECK-LABEL: func.func @transpose_of_square(
// CHECK: %t = torch.aten.permute
func.func @transpose_of_square(%x: !torch.vtensor<[3,3],f32>) -> !torch.vtensor<[3,3],f32> {
  %zero = torch.constant.int 0
  %one = torch.constant.int 1
  %order = torch.prim.ListConstruct %one, %zero : (!torch.int, !torch.int) -> !torch.list<int>
  %t = torch.aten.permute %x, %order : !torch.vtensor<[3,3],f32>, !torch.list<int> -> !torch.vtensor<[3,3],f32>
  return %t : !torch.vtensor<[3,3],f32>
}

// CHECK-LABEL: func.func @assertion_is_not_its_own_proof(
// CHECK: torch.runtime.assert %fits, "three"
// CHECK-NOT: "always"
func.func @assertion_is_not_its_own_proof(%x: !torch.vtensor<[?],f32>) {
  %zero = torch.constant.int 0
  %three = torch.constant.int 3
  %size = torch.aten.size.int %x, %zero : !torch.vtensor<[?],f32>, !torch.int -> !torch.int
  %fits = torch.aten.eq.int %size, %three : !torch.int, !torch.int -> !torch.bool
  torch.runtime.assert %fits, "three"
  %is_size = torch.aten.ge.int %size, %zero : !torch.int, !torch.int -> !torch.bool
  torch.runtime.assert %is_size, "always"
  return
}

// CHECK-LABEL: func.func @mutated_list(
// CHECK: %length = torch.aten.len.t
// CHECK: return %length
func.func @mutated_list(%c: !torch.bool, %i: !torch.int) -> !torch.int {
  %list = torch.prim.ListConstruct %i : (!torch.int) -> !torch.list<int>
  torch.prim.If %c -> () {
    %longer = torch.aten.append.t %list, %i : !torch.list<int>, !torch.int -> !torch.list<int>
    torch.prim.If.yield
  } else {
    torch.prim.If.yield
  }
  %length = torch.aten.len.t %list : !torch.list<int> -> !torch.int
  return %length : !torch.int
}

// CHECK-LABEL: func.func @effects_stay(
// CHECK-NEXT: torch.aten.relu_
// CHECK-NEXT: torch.operator "vendor.log"
// CHECK-NEXT: return
func.func @effects_stay(%x: !torch.tensor<[2],f32>, %v: !torch.vtensor<[2],f32>) {
  %written = torch.aten.relu_ %x : !torch.tensor<[2],f32> -> !torch.tensor<[2],f32>
  %unused = torch.aten.relu %v : !torch.vtensor<[2],f32> -> !torch.vtensor<[2],f32>
  %logged = torch.operator "vendor.log"(%v) : (!torch.vtensor<[2],f32>) -> !torch.int
  return
}
