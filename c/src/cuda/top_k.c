#include "cuda/algorithms.h"
#include "ops/checks.h"

enum {
    LONGEST_LINE = 1 << 30
};

static int axis_of(const tn_call *call) {
    return tn_valid_axis(tn_node_int(call->node, "axis", -1), call->inputs[0].rank);
}

static bool usable(const tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    return tn_dtype_size(x->dtype) <= 4 && x->shape[axis_of(call)] <= LONGEST_LINE &&
           call->outputs[0].shape[axis_of(call)] <= TN_CUDA_MOST_TOP;
}

static tn_status run(const tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    const tn_tensor_desc *y = &call->outputs[0];
    int axis = axis_of(call);
    tn_cuda_top_arguments arguments = {
        .indices = tn_call_has_output(call, 1) ? call->outputs[1].data : NULL,
        .steps = {y->strides[axis], x->strides[axis]},
        .length = (int)x->shape[axis],
        .count = (int)y->shape[axis],
        .largest = tn_node_int(call->node, "largest", 1) != 0};
    tn_cuda_walk_tensors(&(tn_cuda_walk){&arguments.lines, arguments.operands, 2},
                         (tn_tensor_desc[]){*y, *x}, x, ~(1U << axis), 1);
    int threads = arguments.length <= 256 ? 32 : arguments.length <= 4096 ? 256 : 1024;
    tn_cuda_source source;
    tn_cuda_source_begin(&source);
    tn_cuda_define_text(&source, "TYPE", tn_dtype_name(x->dtype));
    tn_cuda_grid grid = {.blocks = arguments.lines.count,
                         .threads = threads,
                         .shared_bytes = arguments.count * (int)sizeof(uint64_t)};
    return tn_cuda_launch(tn_cuda_queue_of(call), &source, "top_k.cu", grid, &arguments);
}

const tn_algorithm tn_cuda_top_k_algorithms[] = {
    {.name = "radix", .flags = TN_ALGORITHM_STRIDED, .usable = usable, .run = run},
    {0},
};
