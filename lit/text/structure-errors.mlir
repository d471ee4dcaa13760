// RUN: tenon opt --split-input-file --verify-diagnostics %s

// -----
// expected-error @below {{@f must end with a return}}
func.func @f() { %0 = torch.constant.none }

// -----
// expected-error @below {{passes 0 values, but the function's signature takes 1}}
func.func @f() -> !torch.int { return }

// -----
// expected-error @below {{passes !torch.int as operand 0, but the function's signature takes !torch.float}}
func.func @f(%x: !torch.int) -> !torch.float { return %x : !torch.int }

// -----
// expected-error @below {{must be the last op of a block of func.func}}
func.func @f() { func.return func.return }

// -----
// expected-error @below {{defines @f a second time}}
func.func private @f() func.func private @f()

// -----
// expected-error @below {{needs 0 dictionaries in 'arg_attrs'}}
func.func private @f() attributes {arg_attrs = [{}]}

// -----
// expected-error @below {{needs a name, a type and one region}}
"func.func"() <{function_type = () -> ()}> ({}) : () -> ()

// -----
// expected-error @below {{needs one block, and no arguments}}
"builtin.module"() : () -> ()

// -----
// expected-error @below {{refers to @g, which is not a function of this module}}
func.func @f() { call @g() : () -> () return }

// -----
// expected-error @below {{has other results than @f}}
func.func @f() { %0 = call @f() : () -> !torch.int return }

// -----
// expected-error @below {{needs 1 operand (Tensor), but has 2}}
func.func @f(%x: !torch.vtensor) { %0 = torch.aten.relu %x, %x : !torch.vtensor, !torch.vtensor -> !torch.vtensor return }

// -----
// expected-error @below {{needs 1 result, but has 0}}
func.func @f(%x: !torch.vtensor) { torch.aten.relu %x : !torch.vtensor return }

// -----
// expected-error @below {{needs an integer in its attribute 'value'}}
%0 = "torch.constant.int"() : () -> !torch.int

// -----
// expected-error @below {{must give one !torch.int}}
%0 = "torch.constant.int"() <{value = 1}> : () -> !torch.float

// -----
// expected-error @below {{needs a number in its attribute 'value'}}
%0 = "torch.constant.number"() : () -> !torch.number

// -----
// expected-error @below {{must take a tensor and give one}}
func.func @f(%x: !torch.int) { %0 = torch.tensor_static_info_cast %x : !torch.int to !torch.vtensor return }

// -----
// expected-error @below {{must take two tensors}}
func.func @f(%x: !torch.int) { torch.overwrite.tensor.contents %x overwrites %x : !torch.int, !torch.int return }

// -----
// expected-error @below {{must keep the dtype and the sizes of its operand}}
func.func @f(%x: !torch.vtensor<[2],f32>) { %0 = torch.copy.to_tensor %x : !torch.tensor return }

// -----
// expected-error @below {{needs 1 operand}}
%0 = "torch.prim.TupleUnpack"() : () -> !torch.int

// -----
// expected-error @below {{needs a !torch.bool as operand 0}}
func.func @f(%c: !torch.int) { torch.prim.If %c -> () { torch.prim.If.yield } else { torch.prim.If.yield } return }

// -----
// expected-error @below {{needs one block that ends with torch.prim.If.yield}}
func.func @f(%c: !torch.bool) { torch.prim.If %c -> () { torch.prim.If.yield } else {} return }

// -----
// expected-error @below {{needs a block with 1 argument}}
func.func @f(%n: !torch.int, %c: !torch.bool) { torch.prim.Loop %n, %c, init() { torch.prim.Loop.condition %c, iter() } : (!torch.int, !torch.bool) -> () return }

// -----
// expected-error @below {{counts its iterations in a !torch.int}}
func.func @f(%n: !torch.int, %c: !torch.bool) { torch.prim.Loop %n, %c, init() { ^bb0(%i: !torch.float): torch.prim.Loop.condition %c, iter() } : (!torch.int, !torch.bool) -> () return }

// -----
// expected-error @below {{a carry_count and an input_count that fit its operands}}
torch.operator "tenon.scan"() : () -> ()
