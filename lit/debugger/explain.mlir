// Ops that only pass a fact along are folded away.
// RUN: tenon explain %s 'last[0]' | FileCheck %s --check-prefix=SIZE
// SIZE: dimension 0 of %last is 2*d0: it is passed along by 3 ops
// SIZE-NEXT: because dimension 0 of %twice is 2*d0: aten.cat computes it from dimension 0 of %x
// SIZE-NEXT: at {{.*}}explain.mlir:
// SIZE-NEXT: because dimension 0 of %x is d0: it is an input

// RUN: tenon explain %s %%last.dtype | FileCheck %s --check-prefix=DTYPE
// DTYPE: because the dtype of %wide is float64: aten.mul.Tensor promotes %a from float32 to the dtype of %scale
// DTYPE: because the dtype of %scale is float64: it is an input

// RUN: tenon explain %s d1 | FileCheck %s --check-prefix=SYMBOL
// SYMBOL: d1 is always 8
// SYMBOL-NEXT: it is born in dimension 1 of %x, an input
// SYMBOL-NEXT: it is fixed because aten.mul.Tensor needs d1 == 8
// SYMBOL: because dimension 0 of %scale is 8: it is an input

// RUN: tenon explain %s u0 | FileCheck %s --check-prefix=DATA
// DATA: it is born in dimension 0 of %found, where it depends on the data that aten.nonzero is given

// RUN: tenon explain %s lost.rank | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: because the rank of %custom is unknown: my.op has no rule
// UNKNOWN: help: give the op a rule with --rules FILE

// RUN: tenon explain %s | FileCheck %s --check-prefix=ROOTS
// ROOTS: 2 root causes leave something unknown.
// ROOTS: 3 values:
// ROOTS-NEXT: my.op has no rule
// ROOTS: 1 value:
// ROOTS-NEXT: %vague is unknown: it is an input whose type does not say
// ROOTS-NEXT: help: give its type, as in --input 'vague=

// RUN: not tenon explain %s twise 2>&1 | FileCheck %s --check-prefix=MISSPELT
// MISSPELT: error: there is no value or symbol called 'twise'; did you mean 'twice'

// RUN: not tenon explain %s 'last[2]' 2>&1 | FileCheck %s --check-prefix=NO-DIMENSION
// NO-DIMENSION: error: %last is f64[2*d0, 8], so it has no dimension 2
func.func @main(%x: !torch.vtensor<[?,?],f32>, %scale: !torch.vtensor<[8],f64>, %vague: !torch.vtensor)
    attributes {torch.assume_strict_symbolic_shapes} {
  %c0 = torch.constant.int 0
  %parts = torch.prim.ListConstruct %x, %x : (!torch.vtensor<[?,?],f32>, !torch.vtensor<[?,?],f32>) -> !torch.list<vtensor>
  %twice = torch.aten.cat %parts, %c0 : !torch.list<vtensor>, !torch.int -> !torch.vtensor
  %a = torch.aten.relu %twice : !torch.vtensor -> !torch.vtensor
  %wide = torch.aten.mul.Tensor %a, %scale : !torch.vtensor, !torch.vtensor<[8],f64> -> !torch.vtensor
  %last = torch.aten.tanh %wide : !torch.vtensor -> !torch.vtensor
  %found = torch.aten.nonzero %last : !torch.vtensor -> !torch.vtensor
  %custom = torch.operator "torch.my.op"(%last) : (!torch.vtensor) -> !torch.vtensor
  %next = torch.aten.neg %custom : !torch.vtensor -> !torch.vtensor
  %lost = torch.aten.neg %next : !torch.vtensor -> !torch.vtensor
  return
}
