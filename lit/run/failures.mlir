// What goes wrong in a run is an error that names the op and its line.

!ints = !torch.vtensor<[?],si64>
func.func @main(%x: !ints, %at: !ints, %by: !ints, %n: !torch.int, %ok: !torch.vtensor<[],i1>) -> (!ints, !ints) {
  %zero = torch.constant.int 0
  // RUN: %python %S/Inputs/tensors.py %t x=I64:3:10,20,30 at=I64:2:2,0 by=I64:2:-7,3 n=I64::2 ok=BOOL:
  // RUN: tenon run %s --inputs %t | FileCheck %s
  // CHECK: [-5, 3]
  // CHECK: [10, 20, 30, 10, 20, 30]

  // RUN: %python %S/Inputs/tensors.py %t x=I64:3 at=I64:2:0,3 by=I64:2 n=I64: ok=BOOL:
  // RUN: not tenon run %s --inputs %t 2>&1 | FileCheck %s --check-prefix=INDEX
  // INDEX:      error: aten.index_select.default: index 3 is out of {{.*}} 3
  // INDEX-NEXT: failures.mlir:[[#@LINE+4]]
  // RUN: %python %S/Inputs/tensors.py %t x=I64:0 at=I64:2:0 by=I64:2 n=I64: ok=BOOL:
  // RUN: not tenon run %s --inputs %t 2>&1 | FileCheck %s --check-prefix=EMPTY
  // EMPTY: error: aten.index_select.default:
  %picked = torch.aten.index_select %x, %zero, %at : !ints, !torch.int, !ints -> !ints

  // RUN: %python %S/Inputs/tensors.py %t x=I64:3 at=I64:2 by=I64:2:1,0 n=I64: ok=BOOL:
  // RUN: not tenon run %s --inputs %t 2>&1 | FileCheck %s --check-prefix=DIVISION
  // DIVISION:      error: aten.div.Tensor_mode: {{.*}}by zero
  // DIVISION-NEXT: failures.mlir:[[#@LINE+2]]
  %floor = torch.constant.str "floor"
  %quotient = torch.aten.div.Tensor_mode %picked, %by, %floor : !ints, !ints, !torch.str -> !ints

  // RUN: %python %S/Inputs/tensors.py %t x=I64:3 at=I64:2 by=I64:2 n=I64: ok=BOOL::0
  // RUN: not tenon run %s --inputs %t 2>&1 | FileCheck %s --check-prefix=ASSERTION
  // ASSERTION:      error: aten._assert_async.msg: {{.*}}the batch is not ready
  // ASSERTION-NEXT: failures.mlir:[[#@LINE+2]]
  %why = torch.constant.str "the batch is not ready"
  torch.operator "torch.aten._assert_async.msg"(%ok, %why) : (!torch.vtensor<[],i1>, !torch.str) -> ()

  // RUN: %python %S/Inputs/tensors.py %t x=I64:3 at=I64:2 by=I64:2 n=I64::-1 ok=BOOL:
  // RUN: not tenon run %s --inputs %t 2>&1 | FileCheck %s --check-prefix=NEGATIVE
  // NEGATIVE:      error: aten.repeat.default: {{.*}} = -1
  // NEGATIVE-NEXT: failures.mlir:[[#@LINE+9]]
  // RUN: %python %S/Inputs/tensors.py %t x=I64:3 at=I64:2 by=I64:2 n=I64::2000000000000000000 ok=BOOL:
  // RUN: not tenon run %s --inputs %t 2>&1 | FileCheck %s --check-prefix=HUGE
  // HUGE: error: {{.*}}there is not enough memory for a tensor of sizes [6000000000000000000]
  // Four times this number wraps around to 4.
  // RUN: %python %S/Inputs/tensors.py %t x=I64:4 at=I64:2 by=I64:2 n=I64::4611686018427387905 ok=BOOL:
  // RUN: not tenon run %s --inputs %t 2>&1 | FileCheck %s --check-prefix=WRAPPED
  // WRAPPED: error: {{.*}}there is not enough memory
  %times = torch.prim.ListConstruct %n : (!torch.int) -> !torch.list<int>
  %repeated = torch.aten.repeat %x, %times : !ints, !torch.list<int> -> !ints
  return %quotient, %repeated : !ints, !ints
}
