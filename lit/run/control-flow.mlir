// RUN: split-file %s %t
// DEFINE: %{tensors} = %python %S/Inputs/tensors.py %t/in

// A carried tensor may change its size, and numbers may be carried beside it.
// RUN: %{tensors} x=F32:2:1,2 n=I64::2 && tenon run %t/growing.mlir --inputs %t/in | FileCheck %s --check-prefix=GROWN
// GROWN:      output0: f32[8]
// GROWN-NEXT: [1, 2, 0.5, 1, 0.25, 0.5, 0.125, 0.25]
// GROWN:      [0.125]
// GROWN:      [12]
// RUN: %{tensors} x=F32:2:1,2 n=I64::-3 && tenon run %t/growing.mlir --inputs %t/in | FileCheck %s --check-prefix=NEVER
// NEVER: [1, 2]
// NEVER: [0.5]
// NEVER: [0]

//--- growing.mlir
!vector = !torch.vtensor<[?],f32>
func.func @main(%x: !vector, %n: !torch.int) -> (!vector, !torch.float, !torch.int) {
  %true = torch.constant.bool true
  %zero = torch.constant.int 0
  %half = torch.constant.float 0.5
  %final:3 = torch.prim.Loop %n, %true, init(%x, %half, %zero) {
  ^bb0(%step: !torch.int, %a: !vector, %scale: !torch.float, %total: !torch.int):
    %scaled = torch.aten.mul.Scalar %a, %scale : !vector, !torch.float -> !vector
    %both = torch.prim.ListConstruct %a, %scaled : (!vector, !vector) -> !torch.list<vtensor>
    %longer = torch.aten.cat %both, %zero : !torch.list<vtensor>, !torch.int -> !vector
    %smaller = torch.aten.mul.float %scale, %half : !torch.float, !torch.float -> !torch.float
    %length = torch.aten.size.int %longer, %zero : !vector, !torch.int -> !torch.int
    %sum = torch.aten.add.int %total, %length : !torch.int, !torch.int -> !torch.int
    torch.prim.Loop.condition %true, iter(%longer, %smaller, %sum : !vector, !torch.float, !torch.int)
  } : (!torch.int, !torch.bool, !vector, !torch.float, !torch.int) -> (!vector, !torch.float, !torch.int)
  return %final#0, %final#1, %final#2 : !vector, !torch.float, !torch.int
}

// An inner loop runs as often as the outer one has, and a loop may stop early.
// RUN: %{tensors} x=F32::0 && tenon run %t/nested.mlir --inputs %t/in | FileCheck %s --check-prefix=NESTED
// NESTED: [10]

//--- nested.mlir
!number = !torch.vtensor<[],f32>
func.func @main(%x: !number) -> !number {
  %true = torch.constant.bool true
  %one = torch.constant.int 1
  %limit = torch.constant.int 9223372036854775807
  %enough = torch.constant.float 7.0
  %outer = torch.prim.Loop %limit, %true, init(%x) {
  ^bb0(%i: !torch.int, %a: !number):
    %inner = torch.prim.Loop %i, %true, init(%a) {
    ^bb0(%j: !torch.int, %b: !number):
      %c = torch.aten.add.Scalar %b, %one, %one : !number, !torch.int, !torch.int -> !number
      torch.prim.Loop.condition %true, iter(%c : !number)
    } : (!torch.int, !torch.bool, !number) -> !number
    %value = torch.aten.Float.Tensor %inner : !number -> !torch.float
    %more = torch.aten.lt.float %value, %enough : !torch.float, !torch.float -> !torch.bool
    torch.prim.Loop.condition %more, iter(%inner : !number)
  } : (!torch.int, !torch.bool, !number) -> !number
  return %outer : !number
}

// What a branch requires or raises only counts when it is taken.
// RUN: %{tensors} x=F32:3:1,2,3 fold=BOOL::0 && tenon run %t/guarded.mlir --inputs %t/in | FileCheck %s --check-prefix=AS-IS
// AS-IS: output0: f32[1, 3]
// RUN: %{tensors} x=F32:4 fold=BOOL::1 && tenon run %t/guarded.mlir --inputs %t/in | FileCheck %s --check-prefix=FOLDED
// FOLDED: output0: f32[2, 2]
// RUN: %{tensors} x=F32:3 fold=BOOL::1 && not tenon run %t/guarded.mlir --inputs %t/in 2>&1 | FileCheck %s --check-prefix=ODD
// ODD: error: aten.view.default: {{.*}} % 2 == 0 must hold, but {{.*}} = 3 (dimension 0 of input 'x')
// RUN: %{tensors} x=F32:9 fold=BOOL::0 && not tenon run %t/guarded.mlir --inputs %t/in 2>&1 | FileCheck %s --check-prefix=RAISED
// RAISED: error: {{.*}}the row is too long

//--- guarded.mlir
!vector = !torch.vtensor<[?],f32>
!matrix = !torch.vtensor<[?,?],f32>
func.func @main(%x: !vector, %fold: !torch.bool) -> !matrix {
  %zero = torch.constant.int 0
  %two = torch.constant.int 2
  %eight = torch.constant.int 8
  %rest = torch.constant.int -1
  %none = torch.constant.none
  %result = torch.prim.If %fold -> (!matrix) {
    %sizes = torch.prim.ListConstruct %two, %rest : (!torch.int, !torch.int) -> !torch.list<int>
    %folded = torch.aten.view %x, %sizes : !vector, !torch.list<int> -> !matrix
    torch.prim.If.yield %folded : !matrix
  } else {
    %length = torch.aten.size.int %x, %zero : !vector, !torch.int -> !torch.int
    %is_long = torch.aten.gt.int %length, %eight : !torch.int, !torch.int -> !torch.bool
    %row = torch.prim.If %is_long -> (!matrix) {
      %why = torch.constant.str "the row is too long"
      torch.prim.RaiseException %why, %none : !torch.str, !torch.none
      %nothing = torch.prim.Uninitialized : !matrix
      torch.prim.If.yield %nothing : !matrix
    } else {
      %kept = torch.aten.unsqueeze %x, %zero : !vector, !torch.int -> !matrix
      torch.prim.If.yield %kept : !matrix
    }
    torch.prim.If.yield %row : !matrix
  }
  return %result : !matrix
}

// Tuples and lists of a fixed length cross a region's edge item by item.
// RUN: %{tensors} x=F32:6:1,2,3,4,5,6 wide=BOOL::1 && tenon run %t/lists.mlir --inputs %t/in | FileCheck %s --check-prefix=WIDE
// WIDE:      output0: f32[2, 3]
// WIDE-NEXT: [-1, -2, -3, -4, -5, -6]
// RUN: %{tensors} x=F32:6:1,2,3,4,5,6 wide=BOOL::0 && tenon run %t/lists.mlir --inputs %t/in | FileCheck %s --check-prefix=TALL
// TALL:      output0: f32[3, 2]
// TALL-NEXT: [1, 2, 3, 4, 5, 6]

//--- lists.mlir
!vector = !torch.vtensor<[6],f32>
!pair = !torch.tuple<vtensor<[6],f32>, list<int>>
func.func @main(%x: !vector, %wide: !torch.bool) -> !torch.vtensor {
  %two = torch.constant.int 2
  %three = torch.constant.int 3
  %pair = torch.prim.If %wide -> (!pair) {
    %negated = torch.aten.neg %x : !vector -> !vector
    %sizes = torch.prim.ListConstruct %two, %three : (!torch.int, !torch.int) -> !torch.list<int>
    %first = torch.prim.TupleConstruct %negated, %sizes : !vector, !torch.list<int> -> !pair
    torch.prim.If.yield %first : !pair
  } else {
    %sizes = torch.prim.ListConstruct %three, %two : (!torch.int, !torch.int) -> !torch.list<int>
    %second = torch.prim.TupleConstruct %x, %sizes : !vector, !torch.list<int> -> !pair
    torch.prim.If.yield %second : !pair
  }
  %items:2 = torch.prim.TupleUnpack %pair : !pair -> !vector, !torch.list<int>
  %result = torch.aten.view %items#0, %items#1 : !vector, !torch.list<int> -> !torch.vtensor
  return %result : !torch.vtensor
}
