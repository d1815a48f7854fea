/* Random strided layouts, and a plain way to address their elements. */
#ifndef TESTS_STRIDES_H
#define TESTS_STRIDES_H

#include "check.h"

/* A host descriptor with a random type, and a random shape of at most `max_count` elements. */
tn_tensor_desc random_desc(int64_t max_count);

/* Permutes, pads and reverses axes at random and, if `repeats`, broadcasts some. Gives the bytes of
 * the buffer that the layout needs, and where in it the data pointer goes. */
size_t randomize_strides(tn_tensor_desc *desc, bool repeats, size_t *start);

/* In elements from the data pointer, for an index in row-major order. */
int64_t element_offset(const tn_tensor_desc *desc, int64_t index);

/* Copies one element at a time. */
void copy_elements(const tn_tensor_desc *destination, const tn_tensor_desc *source);

/* Bytes from the seeded sequence, which the caller frees. */
unsigned char *random_bytes(size_t count);

#endif
