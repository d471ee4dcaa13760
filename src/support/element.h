// Single elements of tensors in memory, which may be unaligned. The dtype is a bool, an integer or a real float.
#pragma once

#include "support/dtype.h"

// The encoding of a float of any width, rounded to nearest, ties to even.
uint64_t tn_float_bits(TnDtype dtype, double value);

double tn_element_real(TnDtype dtype, const void *elements, int64_t index);               // not of an 8-bit float
int64_t tn_element_integer(TnDtype dtype, const void *elements, int64_t index);           // of an integer or a bool
void tn_element_set_real(TnDtype dtype, void *elements, int64_t index, double value);     // of a float
void tn_element_set_integer(TnDtype dtype, void *elements, int64_t index, int64_t value); // of any; integers wrap

// The product of the sizes, or -1 if the elements' bytes could not be counted in 63 bits.
int64_t tn_count_elements(int rank, const int64_t *sizes);
