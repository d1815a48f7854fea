/* Queuing Tenon's own kernels, and filling in their arguments. */
#ifndef TN_CUDA_LAUNCH_H
#define TN_CUDA_LAUNCH_H

#include "base/checked.h"
#include "cuda/kernels/arguments.h"
#include "cuda/rehearsal.h"
#include "tensor/layout.h"

#define TN_CUDA_VECTOR_BYTES 16

typedef struct tn_cuda_grid {
    int64_t blocks;
    int threads;
    int shared_bytes;
    int cluster; /* blocks; 0 means 1 */
} tn_cuda_grid;

/* Queues the kernel of a file of cuda/kernels/, with the macros of `source`, which may then serve
 * another launch. */
tn_status tn_cuda_launch(const tn_cuda_queue *queue, tn_cuda_source *source, const char *file,
                         tn_cuda_grid grid, const void *arguments);

/* One thread for each of `count` positions. */
static inline tn_cuda_grid tn_cuda_grid_for(int64_t count) {
    return (tn_cuda_grid){.blocks = tn_ceil_div(count, TN_CUDA_BLOCK), .threads = TN_CUDA_BLOCK};
}

/* For a power of two. */
static inline bool tn_cuda_is_aligned(const void *data, size_t bytes) {
    return ((uintptr_t)data & (bytes - 1)) == 0;
}

/* Whether `lanes` neighbours along an axis can always be moved in one aligned access. */
bool tn_cuda_has_lanes(const tn_tensor_desc *desc, int axis, int lanes);

/* The name, in kernels, of a type that has 1, 2, 4, 8 or 16 bytes. */
const char *tn_cuda_type_of_size(size_t bytes);

tn_cuda_divisor tn_cuda_divisor_of(int64_t value);

/* Sets the axes from their sizes, innermost first. */
void tn_cuda_set_axes(tn_cuda_axes *axes, const int64_t *sizes, int rank);

/* Builds, in zeroed arguments, axes along which some operands move together. */
typedef struct tn_cuda_walk {
    tn_cuda_axes *axes;
    tn_cuda_operand *operands;
    int operand_count;
} tn_cuda_walk;

/* Adds an axis outside the others, with one stride per operand. Axes are merged where they can be,
 * and there is at least one after the first call. */
void tn_cuda_walk_add(const tn_cuda_walk *walk, int64_t size, const int64_t *strides);

/* Adds the axes whose bits are set in `mask`, in the memory order of `order`, and sets the
 * operands' data. All the descriptors have one rank and agree in those axes. Strides are multiplied
 * by `scale`. */
void tn_cuda_walk_tensors(const tn_cuda_walk *walk, const tn_tensor_desc *descs,
                          const tn_tensor_desc *order, unsigned mask, int64_t scale);

/* Makes each step along an axis `factor` times as long. The last may go past its end. */
void tn_cuda_walk_coarsen(const tn_cuda_walk *walk, int axis, int64_t factor);

/* Whether `lanes` steps along the first axis are, for this operand, one element or one aligned
 * run of elements of `size` bytes. */
bool tn_cuda_walk_has_lanes(const tn_cuda_walk *walk, int operand, size_t size, int lanes);

#endif
