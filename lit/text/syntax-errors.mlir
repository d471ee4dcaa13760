// RUN: tenon opt --split-input-file --verify-diagnostics %s

// -----
// expected-error @below {{expected an op, but found 'stray'}}
stray

// -----
// expected-error @below {{but the input ends}}
%0 = torch.constant.int

// -----
// expected-error @below {{but found the byte 0xE2}}
%0 = torch.constant.int −1

// -----
// expected-error @below {{expected a name after '%'}}
% = torch.constant.none

// -----
// expected-error @below {{expected an integer that fits 64 bits}}
%0 = torch.constant.int 9223372036854775808

// -----
// expected-error @below {{expected a float, or the 64 bits of one}}
%0 = torch.constant.float 0x10000000000000000

// -----
// expected-error @below {{expected true or false}}
%0 = torch.constant.bool maybe

// -----
// expected-error @below {{this string is not closed on its line}}
%0 = torch.constant.str "open

// -----
// expected-error @below {{unknown escape in a string}}
%0 = torch.constant.str "\q"

// -----
// expected-error @below {{this '{' is never closed}}
module {

// -----
// expected-error @below {{this '<' is never closed}}
"a.b"() {c = #a.d<1} : () -> ()

// -----
// expected-error @below {{an op's name cannot be empty}}
""() : () -> ()

// -----
// expected-error @below {{torch.operator needs a name}}
"torch.operator"() : () -> ()

// -----
// expected-error @below {{the custom syntax of linalg.fill is not known}}
linalg.fill ins(%0 : f32)

// -----
// expected-error @below {{%missing is not defined here}}
%0 = torch.aten.neg %missing : !torch.vtensor -> !torch.vtensor

// -----
// expected-error @below {{%x is already defined}}
func.func @f(%x: !torch.int, %x: !torch.int) { return }

// -----
// expected-error @below {{%x has the type !torch.int, not !torch.float}}
func.func @f(%x: !torch.int) -> !torch.float { return %x : !torch.float }

// -----
// expected-error @below {{has 2 operands, but 1 type}}
func.func @f(%x: !torch.int) { "a.b"(%x, %x) : (!torch.int) -> () return }

// -----
// expected-error @below {{has 1 result, but 2 are named}}
%a, %b = torch.constant.none

// -----
// expected-error @below {{a definition cannot have a result number}}
%a#1 = torch.constant.none

// -----
// expected-error @below {{the torch dialect has no type 'vector'}}
func.func private @f(!torch.vector)

// -----
// expected-error @below {{!torch.list takes}}
func.func private @f(!torch.list<int, int>)

// -----
// expected-error @below {{a tensor cannot have elements of this type}}
func.func private @f(!torch.vtensor<[2],!torch.int>)

// -----
// expected-error @below {{the alias !missing is not defined}}
func.func private @f(!missing)

// -----
// expected-error @below {{the alias #a is defined twice}}
#a = 1 #a = 2

// -----
// expected-error @below {{the location #missing is not defined}}
module {} loc(#missing)

// -----
// expected-error @below {{the attribute 'c' is given twice}}
"a.b"() {c = 1, c = 2} : () -> ()

// -----
// expected-error @below {{an attribute cannot have this name}}
"a.b"() {"" = 1} : () -> ()

// -----
// expected-error @below {{a float needs a floating-point type}}
"a.b"() {c = 1.5 : i32} : () -> ()

// -----
// expected-error @below {{this value needs a type}}
%0 = arith.constant "text"

// -----
// expected-error @below {{this list has 1 items, but the type says 2}}
"a.b"() {c = dense<[1]> : tensor<2xsi64>} : () -> ()

// -----
// expected-error @below {{this is not a value of}}
"a.b"() {c = dense<300> : tensor<1xui8>} : () -> ()

// -----
// expected-error @below {{this literal has 3 bytes, but its type needs 8}}
"a.b"() {c = dense<"0x000000"> : tensor<2xf32>} : () -> ()

// -----
// expected-error @below {{and pairs of hexadecimal digits}}
"a.b"() {c = dense<"0x0"> : tensor<2xf32>} : () -> ()

// -----
// expected-error @below {{an alignment and the data}}
"a.b"() {c = dense_resource<r> : tensor<1xi8>} : () -> () {-# dialect_resources: { builtin: { r: "0x00" } } #-}

// -----
// expected-error @below {{this blob is not all hexadecimal digits}}
"a.b"() {c = dense_resource<r> : tensor<1xi8>} : () -> () {-# dialect_resources: { builtin: { r: "0x01000000ZZ" } } #-}

// -----
// expected-error @below {{expected one of: eq ne}}
func.func @f(%x: i32) { %0 = arith.cmpi same, %x, %x : i32 return }

// -----
// expected-error @below {{expected a tensor type}}
func.func @f(%x: i32) { %0 = tensor.extract %x[] : i32 return }

// -----
// expected-error @below {{each key needs one value}}
func.func @f(%x: !torch.int) { %0 = torch.prim.DictConstruct keys(%x : !torch.int) values() -> !torch.dict<int, int> return }

// -----
// expected-error @below {{a function with a body must name its arguments}}
func.func @f(!torch.int) { return }

// -----
// expected-error @below {{a function's body cannot be empty}}
func.func @f() {}

// -----
// expected-error @below {{the first block has its arguments already}}
func.func @f(%x: !torch.int) { ^first: return }

// -----
// expected-error @below {{^next is already defined}}
func.func @f() { return ^next: return ^next: return }

// -----
// expected-error @below {{^nowhere is not defined here}}
func.func @f() { "a.jump"()[^nowhere] : () -> () }

// -----
// expected-error @below {{only a region has blocks to branch to}}
"a.jump"()[^nowhere] : () -> ()

// -----
// expected-error @below {{func.func needs a function_type and one region}}
"func.func"() <{sym_name = "f"}> : () -> ()

// -----
// expected-error @below {{the arguments of the first block differ from the function_type}}
"func.func"() <{sym_name = "f", function_type = (i1) -> ()}> ({ "func.return"() : () -> () }) : () -> ()
