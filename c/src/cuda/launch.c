#include "cuda/launch.h"

#include <inttypes.h>

tn_status tn_cuda_launch(const tn_cuda_queue *queue, tn_cuda_source *source, const char *file,
                         tn_cuda_grid grid, const void *arguments) {
    if (grid.blocks > INT32_MAX) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "the work needs %" PRId64 " blocks; CUDA allows %d",
                       grid.blocks, INT32_MAX);
    }
    size_t macros = source->length;
    tn_cuda_append(source, "#include \"cuda/kernels/%s\"\n", file);
    CUfunction function = NULL;
    TN_TRY(tn_cuda_find_kernel(queue->device, source, &function));
    source->length = macros;
    if (tn_cuda_is_rehearsing()) {
        return TN_OK;
    }

    /* The first lets the kernel start early: see await_inputs in kernels/common.cuh. */
    CUlaunchAttribute attributes[] = {
        {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
         .value.programmaticStreamSerializationAllowed = 1},
        {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
         .value.clusterDim = {(unsigned)grid.cluster, 1, 1}},
    };
    CUlaunchConfig config = {
        .gridDimX = (unsigned)grid.blocks,
        .gridDimY = 1,
        .gridDimZ = 1,
        .blockDimX = (unsigned)grid.threads,
        .blockDimY = 1,
        .blockDimZ = 1,
        .sharedMemBytes = (unsigned)grid.shared_bytes,
        .hStream = queue->stream,
        .attrs = attributes,
        .numAttrs = queue->device->architecture < 90 ? 0 : 1 + (grid.cluster > 1),
    };
    void *parameters[] = {(void *)arguments};
    return tn_cuda_check(tn_cuda.cuLaunchKernelEx(&config, function, parameters, NULL),
                         "launch a kernel");
}

bool tn_cuda_has_lanes(const tn_tensor_desc *desc, int axis, int lanes) {
    bool possible = desc->strides[axis] == 1 && desc->shape[axis] % lanes == 0 &&
                    tn_cuda_is_aligned(desc->data, (size_t)lanes * tn_dtype_size(desc->dtype));
    for (int other = 0; other < desc->rank; other++) {
        possible &= other == axis || desc->shape[other] == 1 || desc->strides[other] % lanes == 0;
    }
    return possible;
}

const char *tn_cuda_type_of_size(size_t bytes) {
    static const char *const names[] = {
        [1] = "u8", [2] = "u16", [4] = "u32", [8] = "u64", [16] = "uint4"};
    return names[bytes];
}

/* For n below 2^31, n / value is (n + the high word of n * multiplier) >> shift. */
tn_cuda_divisor tn_cuda_divisor_of(int64_t value) {
    tn_cuda_divisor divisor = {.value = value};
    if (value > 0 && value <= INT32_MAX) {
        while (((int64_t)1 << divisor.shift) < value) {
            divisor.shift++;
        }
        int64_t excess = ((int64_t)1 << divisor.shift) - value;
        divisor.multiplier = (unsigned)((excess << 32) / value + 1);
    }
    return divisor;
}

void tn_cuda_set_axes(tn_cuda_axes *axes, const int64_t *sizes, int rank) {
    axes->rank = rank;
    axes->count = 1;
    for (int axis = 0; axis < rank; axis++) {
        axes->sizes[axis] = tn_cuda_divisor_of(sizes[axis]);
        axes->count *= sizes[axis];
    }
}

void tn_cuda_walk_add(const tn_cuda_walk *walk, int64_t size, const int64_t *strides) {
    tn_cuda_axes *axes = walk->axes;
    if (axes->rank == 0) {
        tn_cuda_set_axes(axes, &(int64_t){1}, 1);
    }
    if (size == 1) {
        return;
    }
    int last = axes->rank - 1;
    int64_t inner = axes->sizes[last].value;
    bool merges = inner > 1;
    for (int i = 0; i < walk->operand_count; i++) {
        merges &= strides[i] == walk->operands[i].strides[last] * inner;
    }
    axes->count *= size;
    if (merges) {
        axes->sizes[last] = tn_cuda_divisor_of(inner * size);
        return;
    }
    int axis = inner > 1 ? axes->rank++ : last;
    axes->sizes[axis] = tn_cuda_divisor_of(size);
    for (int i = 0; i < walk->operand_count; i++) {
        walk->operands[i].strides[axis] = strides[i];
    }
}

void tn_cuda_walk_tensors(const tn_cuda_walk *walk, const tn_tensor_desc *descs,
                          const tn_tensor_desc *order, unsigned mask, int64_t scale) {
    int axes[TN_MAX_RANK];
    int64_t strides[1 + TN_CUDA_MAP_INPUTS] = {0};
    tn_desc_memory_order(order, axes);
    tn_cuda_walk_add(walk, 1, strides);
    for (int position = order->rank - 1; position >= 0; position--) {
        int axis = axes[position];
        if ((mask >> axis & 1) && order->shape[axis] > 1) {
            for (int i = 0; i < walk->operand_count; i++) {
                strides[i] = descs[i].strides[axis] * scale;
            }
            tn_cuda_walk_add(walk, order->shape[axis], strides);
        }
    }
    for (int i = 0; i < walk->operand_count; i++) {
        walk->operands[i].data = descs[i].data;
    }
}

void tn_cuda_walk_coarsen(const tn_cuda_walk *walk, int axis, int64_t factor) {
    tn_cuda_divisor *size = &walk->axes->sizes[axis];
    walk->axes->count /= size->value;
    *size = tn_cuda_divisor_of(tn_ceil_div(size->value, factor));
    walk->axes->count *= size->value;
    for (int i = 0; i < walk->operand_count; i++) {
        walk->operands[i].strides[axis] *= factor;
    }
}

bool tn_cuda_walk_has_lanes(const tn_cuda_walk *walk, int operand, size_t size, int lanes) {
    const tn_cuda_operand *moving = &walk->operands[operand];
    if (walk->axes->sizes[0].value % lanes != 0) {
        return false;
    }
    bool aligned = tn_cuda_is_aligned(moving->data, size * (size_t)lanes);
    for (int axis = 1; axis < walk->axes->rank; axis++) {
        aligned &= moving->strides[axis] % lanes == 0;
    }
    return moving->strides[0] == 0 || (moving->strides[0] == 1 && aligned);
}
