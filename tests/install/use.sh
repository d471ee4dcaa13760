#!/bin/bash
# Uses a `tenon` program from outside the checkout: it infers, explains, runs a model and compiles a library.
#
# usage: use.sh [--without-llvm] PROGRAM
set -euo pipefail
source=$(realpath "$(dirname "$0")/../..")
tenon=$(realpath --no-symlinks "${*: -1}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp "$source/examples/attention.mlir" "$source"/lit/import/Inputs/weights.{pt2,in.safetensors} .

# prints TEXT STATUS ARGUMENT...
prints() {
    local status=0
    "$tenon" "${@:3}" >printed 2>&1 || status=$?
    if [ $status != "$2" ] || ! grep -qF -- "$1" printed; then
        echo "tenon ${*:3} should print '$1' and end with $2, but ends with $status:" >&2
        cat printed >&2
        exit 1
    fi
}

prints 'f32[7, 64]' 0 infer attention.mlir --input 'x=f32[7, 64]'
prints 'aten.matmul' 0 explain attention.mlir result
if [ "$1" = --without-llvm ]; then
    prints 'LLVM 19 or newer' 1 run weights.pt2 --inputs weights.in.safetensors
else
    prints 'output0: f32[7, 64]' 0 run attention.mlir --random-inputs --input 'x=f32[7, 64]'
    prints 'output0: ' 0 run weights.pt2 --inputs weights.in.safetensors
    "$tenon" compile weights.pt2 -o libweights.so
    test -s libweights.so -a -s weights.h
fi
echo "$tenon works"
