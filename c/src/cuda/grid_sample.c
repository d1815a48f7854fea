#include "cuda/algorithms.h"
#include "ops/sampler.h"

static bool usable(const tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    return tn_computes_in_f32(x->dtype) && tn_computes_in_f32(call->inputs[1].dtype) &&
           x->rank - 2 <= TN_CUDA_RESIZED_AXES && tn_desc_count(x) > 0;
}

static tn_status run(const tn_call *call) {
    const tn_sampler *sampler = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    const tn_tensor_desc *grid = &call->inputs[1];
    const tn_tensor_desc *y = &call->outputs[0];
    int last = x->rank - 1;
    tn_cuda_sample_arguments arguments = {.entry_stride = grid->strides[last]};
    tn_tensor_desc views[] = {*y,
                              {.data = x->data, .strides = {x->strides[0], x->strides[1]}},
                              {.data = grid->data, .strides = {grid->strides[0]}}};
    for (int axis = 2; axis <= last; axis++) {
        views[2].strides[axis] = grid->strides[axis - 1];
        arguments.sizes[last - axis] = x->shape[axis];
        arguments.strides[last - axis] = x->strides[axis];
    }
    tn_cuda_walk walk = {&arguments.axes, arguments.operands, 3};
    tn_cuda_walk_tensors(&walk, views, y, ~0U, 1);
    int lanes = tn_cuda_has_lanes(x, 1, 4) && tn_cuda_has_lanes(y, 1, 4) ? 4 : 1;
    tn_cuda_walk_coarsen(&walk, 0, lanes);

    tn_cuda_source source;
    tn_cuda_source_begin(&source);
    tn_cuda_define_text(&source, "TYPE", tn_dtype_name(x->dtype));
    tn_cuda_define_text(&source, "GRID", tn_dtype_name(grid->dtype));
    tn_cuda_define(&source, "AXES", x->rank - 2);
    tn_cuda_define(&source, "TAPS", sampler->taps);
    tn_cuda_define(&source, "ZEROS", sampler->padding == TN_SAMPLE_ZEROS);
    tn_cuda_define(&source, "REFLECTION", sampler->padding == TN_SAMPLE_REFLECTION);
    tn_cuda_define(&source, "ALIGN_CORNERS", sampler->align_corners);
    tn_cuda_define(&source, "RANK", arguments.axes.rank);
    tn_cuda_define(&source, "LANES", lanes);
    return tn_cuda_launch(tn_cuda_queue_of(call), &source, "grid_sample.cu",
                          tn_cuda_grid_for(arguments.axes.count), &arguments);
}

const tn_algorithm tn_cuda_grid_sample_algorithms[] = {
    {.name = "taps",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = usable,
     .prepare = tn_cuda_keep_input_order,
     .run = run},
    {0},
};
