/* CenterCropPad. An odd element is cut from, or added to, the end. */
#include "kernels/pad.h"
#include "ops/checks.h"
#include "tensor/convert.h"

static tn_status infer_shapes(tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    const tn_attribute *listed = tn_node_attribute(call->node, "axes");
    int axes[TN_MAX_RANK];
    tn_tensor_desc sizes;
    TN_TRY(listed ? tn_normalize_axes(listed->value.ints, listed->count, x->rank, axes, NULL)
                  : TN_OK);
    TN_TRY(tn_read_shape(call, 1, &sizes));
    int count = listed ? (int)listed->count : x->rank;
    if (tn_sizes_differ(sizes.rank, count)) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "shape has %d entries; expected %d, one per axis",
                       sizes.rank, count);
    }
    tn_copy_shape(&call->outputs[0], x);
    for (int i = 0; i < count; i++) {
        call->outputs[0].shape[listed ? axes[i] : i] =
            sizes.rank == TN_UNKNOWN ? TN_UNKNOWN : sizes.shape[i];
    }
    return TN_OK;
}

static tn_status prepare(tn_call *call) {
    tn_desc_set_dense_like(&call->outputs[0], &call->inputs[0]);
    return TN_OK;
}

static tn_status run(const tn_call *call) {
    static const tn_scalar zero = {.u64 = 0};
    const tn_tensor_desc *y = &call->outputs[0];
    tn_tensor_desc kept = call->inputs[0];
    if (tn_desc_count(&kept) == 0) {
        tn_fill(call->threads, y, &zero);
        return TN_OK;
    }
    int64_t before[TN_MAX_RANK] = {0};
    for (int axis = 0; axis < y->rank; axis++) {
        int64_t length = tn_min(kept.shape[axis], y->shape[axis]);
        before[axis] = (y->shape[axis] - length) / 2;
        tn_desc_narrow(&kept, axis, (kept.shape[axis] - length) / 2, length);
    }
    tn_pad(call->threads, y, &kept, before, TN_BORDER_CONSTANT, &zero);
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "copy",
     .flags = TN_ALGORITHM_NAIVE | TN_ALGORITHM_STRIDED,
     .prepare = prepare,
     .run = run},
    {0},
};

static const tn_attribute_spec attributes[] = {
    {"axes", TN_ATTRIBUTE_INTS, false, 0, 0},
    {0},
};

const tn_op tn_center_crop_pad_ops[] = {
    {.name = "CenterCropPad",
     .first_opset = 18,
     .shape_inputs = 1U << 1,
     .min_inputs = 2,
     .max_inputs = 2,
     .attributes = attributes,
     .infer_types = tn_infer_data_and_indices,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
