/* Transposing a block that fits the cache. */
#ifndef TN_TENSOR_TRANSPOSE_H
#define TN_TENSOR_TRANSPOSE_H

#include <stdint.h>

typedef struct tn_transpose_block {
    char *destination;         /* `rows` rows of `columns` adjacent elements */
    const char *source;        /* `columns` rows of `rows` adjacent elements */
    int64_t destination_pitch; /* the bytes from one row to the next */
    int64_t source_pitch;
    int64_t rows;
    int64_t columns;
} tn_transpose_block;

/* Elements have 1, 2, 4 or 8 bytes and any alignment. */
void tn_transpose(const tn_transpose_block *block, int64_t element_size);

#define TN_MAX_STREAMED_COLUMNS 512

/* The same for a block of a tensor that is too large for any cache. */
void tn_transpose_streaming(const tn_transpose_block *block, int64_t element_size);

#endif
