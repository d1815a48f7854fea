/* Operators whose result is their input in some places and a filling in others: Pad, Tile, Trilu
 * and ConstantOfShape. */
#include "ops/pad.h"

#include "cuda/algorithms.h"
#include "ops/constant_of_shape.h"
#include "ops/trilu.h"

/* x may be empty only with a constant border. `arguments` has the constant, and is otherwise zero.
 */
static tn_status pad(const tn_call *call, tn_cuda_pad_arguments *arguments, const tn_tensor_desc *x,
                     const int64_t *before, tn_border border) {
    const tn_tensor_desc *y = &call->outputs[0];
    int order[TN_MAX_RANK];
    int64_t sizes[TN_MAX_RANK];
    tn_desc_memory_order(y, order);
    for (int i = 0; i < y->rank; i++) {
        int axis = order[y->rank - 1 - i];
        sizes[i] = y->shape[axis];
        arguments->operands[0].strides[i] = y->strides[axis];
        arguments->operands[1].strides[i] = x->strides[axis];
        arguments->sizes[i] = x->shape[axis];
        arguments->before[i] = before[axis];
    }
    tn_cuda_set_axes(&arguments->axes, sizes, y->rank);
    arguments->operands[0].data = y->data;
    arguments->operands[1].data = x->data;
    tn_cuda_source source;
    tn_cuda_source_begin(&source);
    tn_cuda_define_text(&source, "TYPE", tn_cuda_type_of_size(tn_dtype_size(y->dtype)));
    tn_cuda_define(&source, "CONSTANT", border == TN_BORDER_CONSTANT);
    tn_cuda_define(&source, "EDGE", border == TN_BORDER_EDGE);
    tn_cuda_define(&source, "REFLECT", border == TN_BORDER_REFLECT);
    return tn_cuda_launch(tn_cuda_queue_of(call), &source, "pad.cu",
                          tn_cuda_grid_for(arguments->axes.count), arguments);
}

static const int64_t nothing_before[TN_MAX_RANK];

static tn_status run_pad(const tn_call *call) {
    const tn_pad_params *params = call->params;
    tn_cuda_pad_arguments arguments = {.value = tn_call_input_data(call, TN_PAD_VALUE_INPUT)};
    tn_scalar value = {.u64 = 0};
    tn_convert(call->outputs[0].dtype, &value, TN_F32, &params->value, 1);
    arguments.bits = value.u64;
    int64_t before[TN_MAX_RANK] = {0};
    tn_tensor_desc kept = tn_pad_kept_input(call, before);
    return pad(call, &arguments, &kept, before, params->border);
}

const tn_algorithm tn_cuda_pad_algorithms[] = {
    {.name = "copy",
     .flags = TN_ALGORITHM_STRIDED,
     .prepare = tn_cuda_keep_input_order,
     .run = run_pad},
    {0},
};

static tn_status run_tile(const tn_call *call) {
    return pad(call, &(tn_cuda_pad_arguments){0}, &call->inputs[0], nothing_before, TN_BORDER_WRAP);
}

const tn_algorithm tn_cuda_tile_algorithms[] = {
    {.name = "copy", .flags = TN_ALGORITHM_STRIDED, .run = run_tile},
    {0},
};

static tn_status run_fill(const tn_call *call) {
    tn_cuda_pad_arguments arguments = {
        .bits = ((const tn_constant_of_shape_params *)call->params)->value.u64};
    return pad(call, &arguments, &(tn_tensor_desc){0}, nothing_before, TN_BORDER_CONSTANT);
}

const tn_algorithm tn_cuda_fill_algorithms[] = {
    {.name = "fill", .run = run_fill},
    {0},
};

static tn_status run_trilu(const tn_call *call) {
    const tn_tensor_desc *y = &call->outputs[0];
    tn_cuda_triangle_arguments arguments = {.x = call->inputs[0].data,
                                            .y = y->data,
                                            .diagonal = tn_trilu_diagonal(call),
                                            .upper =
                                                ((const tn_trilu_params *)call->params)->upper};
    int64_t sizes[] = {y->shape[y->rank - 1], y->shape[y->rank - 2],
                       tn_desc_extent(y, 0, y->rank - 2)};
    tn_cuda_set_axes(&arguments.axes, sizes, 3);
    tn_cuda_source source;
    tn_cuda_source_begin(&source);
    tn_cuda_define_text(&source, "TYPE", tn_cuda_type_of_size(tn_dtype_size(y->dtype)));
    return tn_cuda_launch(tn_cuda_queue_of(call), &source, "triangle.cu",
                          tn_cuda_grid_for(arguments.axes.count), &arguments);
}

const tn_algorithm tn_cuda_trilu_algorithms[] = {
    {.name = "copy", .run = run_trilu},
    {0},
};
