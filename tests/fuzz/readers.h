// Each reader of outside input, driven from bytes through inference. libFuzzer and the regression tests share these.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Returns whether the input was accepted. It aborts if a promise is broken, such as that a refusal has a message.
typedef bool Reader(const char *bytes, size_t length);

// mlir, pt2, graph, safetensors, npy, size, rules, rpc or lsp. NULL for any other name.
Reader *reader_named(const char *name);
