/* The tasks of a product on the tile that skips zeros. A piece of a strip of b stays in the L1
 * cache while all of the task's rows pass by. */
#ifndef TN_KERNELS_SPARSE_H
#define TN_KERNELS_SPARSE_H

#include "kernels/blocking.h"

/* The most tiles of rows in a task. */
#define TN_SPARSE_TILES 36

int64_t tn_sparse_strip_width(void);

/* Whether this CPU ever skips zeros with a b of this size. */
bool tn_sparse_takes_matrix(int64_t rows, int64_t columns);

/* Whether a product of this size may skip zeros, and whether a sample of its a has enough. */
bool tn_may_skip_zeros(const tn_product *product);
bool tn_skipping_zeros_pays(const tn_product *product);

/* The rows of a task, and the memory in which a thread keeps what it knows of them. */
typedef struct tn_sparse_rows {
    bool are_integers;
    const float *a;
    const tn_index_map *map;
    int64_t first;
    int64_t count;
    float *memory; /* aligned to a cache line */
    bool are_listed;
    int64_t listed_bytes; /* by the passes so far */
} tn_sparse_rows;

/* Before a product, for each thread's memory. */
void tn_sparse_forget(float *memory);

/* Before the passes of a task. A thread keeps its lists for its next tasks with the same rows. */
void tn_sparse_begin(tn_sparse_rows *rows, const tn_product_task *task);

/* The size of that memory, for rows of at most so many segments of so many words. */
int64_t tn_sparse_words(int64_t rows, int64_t segments, int64_t depth);

/* As tn_blocking_run_tiles, for one pass along the depth that starts `offset` words into a. */
void tn_sparse_multiply(const tn_blocking *plan, tn_tile tile, tn_sparse_rows *rows, int64_t offset,
                        const float *next_b);

#endif
