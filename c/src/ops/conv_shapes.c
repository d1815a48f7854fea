/* The geometry of the family of convolutions: its checks, and the shapes that follow from it. */
#include "ops/checks.h"
#include "ops/conv.h"

#include <inttypes.h>

/* Where w has the things that each kind of sharing puts in another place. */
static const struct {
    int rank; /* 0 for that of x */
    int filters_axis;
    int channels_axis;
} filter_forms[] = {[TN_FILTER_SHARED] = {0, 0, 1},
                    [TN_FILTER_PER_SAMPLE] = {5, 1, 2},
                    [TN_FILTER_PER_TILE] = {7, 6, 3}};

tn_conv_operands tn_conv_operands_of(const tn_call *call) {
    tn_tensor_desc *inputs = call->inputs;
    switch (((const tn_conv_params *)call->params)->role) {
    case TN_CONV_BACKWARD_DATA:
        return (tn_conv_operands){call->outputs, &inputs[0], &inputs[1]};
    case TN_CONV_TRANSPOSE:
        return (tn_conv_operands){call->outputs, &inputs[1], &inputs[0]};
    case TN_CONV_BACKWARD_FILTER:
        return (tn_conv_operands){&inputs[0], call->outputs, &inputs[1]};
    default:
        return (tn_conv_operands){&inputs[0], &inputs[1], call->outputs};
    }
}

static int first_kernel_axis(const tn_conv_params *params) {
    return filter_forms[params->sharing].channels_axis + 1;
}

int64_t tn_conv_groups(const tn_call *call) {
    const tn_conv_params *params = call->params;
    return params->sharing == TN_FILTER_PER_TILE ? tn_conv_operands_of(call).w->shape[0]
                                                 : params->group;
}

tn_tensor_desc tn_conv_filter(const tn_call *call) {
    const tn_conv_params *params = call->params;
    tn_tensor_desc w = *tn_conv_operands_of(call).w;
    int end = w.rank - (params->sharing == TN_FILTER_PER_TILE);
    for (int axis = first_kernel_axis(params); params->flip && axis < end && tn_desc_count(&w) > 0;
         axis++) {
        tn_desc_reverse(&w, axis);
    }
    return w;
}

void tn_conv_require_layouts(tn_call *call) {
    tn_desc_set_channels_last(&call->outputs[0]);
    if (tn_conv_has_full_bias(call)) {
        tn_desc_set_channels_last(&call->inputs[TN_CONV_BIAS]);
    } else if (tn_conv_has_bias(call)) {
        tn_desc_set_contiguous(&call->inputs[TN_CONV_BIAS]);
    }
    if (tn_call_has_input(call, TN_CONV_RESIDUAL)) {
        tn_desc_set_channels_last(&call->inputs[TN_CONV_RESIDUAL]);
    }
}

static tn_status check_ranks(const tn_conv_params *params, const tn_tensor_desc *image,
                             const tn_tensor_desc *w) {
    int rank = filter_forms[params->sharing].rank;
    if (rank && image->rank != 4) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "the input has rank %d; expected 4", image->rank);
    }
    if (image->rank < 3) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "the input has rank %d; expected 3 to 5", image->rank);
    }
    if (w->rank != (rank ? rank : image->rank)) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "the filter has rank %d; expected %d", w->rank,
                       rank ? rank : image->rank);
    }
    return TN_OK;
}

static int64_t known_product(int64_t a, int64_t b) {
    int64_t product = 0;
    return a != TN_UNKNOWN && b != TN_UNKNOWN && tn_i64_mul(a, b, &product) ? product : TN_UNKNOWN;
}

static tn_status check_divides(int64_t filters, int64_t groups) {
    if (filters != TN_UNKNOWN && groups != TN_UNKNOWN && filters % groups != 0) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "%" PRId64 " output channels do not divide into %" PRId64 " groups", filters,
                       groups);
    }
    return TN_OK;
}

/* Checks x's channels against the filter, and gives y's. */
static tn_status count_filters(const tn_call *call, int64_t *filters) {
    const tn_conv_params *params = call->params;
    tn_conv_operands given = tn_conv_operands_of(call);
    int64_t groups = tn_conv_groups(call);
    int64_t channels = given.x->shape[1];
    int64_t depth = given.w->shape[filter_forms[params->sharing].channels_axis];
    if (groups == 0 || (params->group && tn_sizes_differ(groups, params->group))) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "the filter has %" PRId64 " groups; expected %s", groups,
                       groups ? "as many as 'group' says" : "1 or more");
    }
    *filters = given.w->shape[filter_forms[params->sharing].filters_axis];
    if (params->sharing == TN_FILTER_PER_TILE) {
        *filters = known_product(*filters, groups);
    }
    TN_TRY(check_divides(*filters, groups));
    if (channels != TN_UNKNOWN && groups != TN_UNKNOWN &&
        (channels % groups != 0 || tn_sizes_differ(channels / groups, depth))) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "the input has %" PRId64 " channels, but the filter expects %" PRId64
                       " groups of %" PRId64,
                       channels, groups, depth);
    }
    return TN_OK;
}

static tn_status check_sharing(tn_filter_sharing sharing, const tn_tensor_desc *w,
                               const tn_tensor_desc *y) {
    if (sharing == TN_FILTER_PER_SAMPLE && tn_sizes_differ(w->shape[0], y->shape[0])) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "there are %" PRId64 " filters; expected one for each of %" PRId64
                       " samples",
                       w->shape[0], y->shape[0]);
    }
    for (int axis = 2; sharing == TN_FILTER_PER_TILE && axis < 4; axis++) {
        int64_t tiles = w->shape[axis - 1];
        int64_t size = y->shape[axis];
        if (tiles == 0 || (tiles != TN_UNKNOWN && size != TN_UNKNOWN && size % tiles != 0)) {
            return TN_FAIL(TN_SHAPE_MISMATCH,
                           "the output's %s of %" PRId64 " does not cut evenly into %" PRId64
                           " tiles",
                           axis == 2 ? "height" : "width", size, tiles);
        }
    }
    return TN_OK;
}

/* The shape that x and w give y. */
static tn_status forward_shape(const tn_call *call, tn_tensor_desc *y) {
    const tn_conv_params *params = call->params;
    tn_conv_operands given = tn_conv_operands_of(call);
    tn_window window;
    int64_t filters = 0;
    TN_TRY(check_ranks(params, given.x, given.w));
    TN_TRY(tn_window_resolve(&params->window, given.x, given.w->shape + first_kernel_axis(params),
                             &window));
    TN_TRY(count_filters(call, &filters));
    tn_window_output_shape(&window, given.x, filters, y);
    return check_sharing(params->sharing, given.w, y);
}

static tn_status check_addends(const tn_call *call) {
    const tn_tensor_desc *result = &call->outputs[0];
    const tn_tensor_desc *bias = &call->inputs[TN_CONV_BIAS];
    if (tn_call_has_input(call, TN_CONV_BIAS)) {
        const tn_op *op = call->node->op;
        if (op->domain && op != tn_fused_conv_op && bias->rank != 1) {
            TN_TRY(tn_require_shape("the bias, which is not a vector,", bias, result));
        } else {
            TN_TRY(tn_require_rank(call, TN_CONV_BIAS, 1, 1));
        }
        if (bias->rank == 1 && tn_sizes_differ(bias->shape[0], result->shape[1])) {
            return TN_FAIL(TN_SHAPE_MISMATCH,
                           "the bias has %" PRId64 " elements; expected %" PRId64, bias->shape[0],
                           result->shape[1]);
        }
    }
    return tn_call_has_input(call, TN_CONV_RESIDUAL)
               ? tn_require_shape("z", &call->inputs[TN_CONV_RESIDUAL], result)
               : TN_OK;
}

static tn_status read_entry(const tn_attribute *list, int rank, int axis, int64_t *value) {
    if (!list || list->count == 0) {
        return TN_OK;
    }
    /* Some exporters put the batch and the channels before the sizes. */
    if (list->count != (size_t)rank && list->count != (size_t)rank + 2) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "'%s' has %zu entries; expected %d", list->name,
                       list->count, rank);
    }
    *value = list->value.ints[list->count - (size_t)(rank - axis)];
    if (*value < 0 || *value > TN_MAX_TENSOR_BYTES) {
        return TN_FAIL(TN_INVALID_MODEL, "'%s' has the entry %" PRId64 "; expected 0 to %" PRId64,
                       list->name, *value, TN_MAX_TENSOR_BYTES);
    }
    return TN_OK;
}

/* Sets the input size and the pads of one axis of a window whose output size is set. */
static tn_status transpose_axis(const tn_conv_params *params, int rank, int axis,
                                tn_window *window) {
    int i = TN_WINDOW_RANK - rank + axis;
    int64_t extra = 0;
    int64_t wanted = TN_UNKNOWN;
    TN_TRY(read_entry(params->output_padding, rank, axis, &extra));
    TN_TRY(read_entry(params->output_shape, rank, axis, &wanted));
    window->input[i] = wanted;
    if (window->output[i] == TN_UNKNOWN || window->kernel[i] == TN_UNKNOWN) {
        return TN_OK;
    }
    double reach = (double)window->output[i] * (double)window->strides[i] +
                   (double)window->kernel[i] * (double)window->dilations[i];
    if (window->kernel[i] < 1 || reach > (double)TN_MAX_TENSOR_BYTES) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "the filter is empty or the output too large on axis %d",
                       2 + axis);
    }
    int64_t full = (window->output[i] - 1) * window->strides[i] +
                   (window->kernel[i] - 1) * window->dilations[i] + 1;
    tn_auto_pad mode = params->window.auto_pad;
    bool same = mode == TN_PAD_SAME_UPPER || mode == TN_PAD_SAME_LOWER;
    if (wanted == TN_UNKNOWN && !same) {
        window->input[i] = full + extra - window->pads_begin[i] - window->pads_end[i];
    } else {
        window->input[i] = wanted == TN_UNKNOWN ? window->output[i] * window->strides[i] : wanted;
        int64_t total = full + extra - window->input[i];
        total = same ? total : tn_max(total, 0);
        int64_t half = (total - (total & 1)) / 2;
        window->pads_begin[i] = mode == TN_PAD_SAME_UPPER ? half : total - half;
    }
    window->pads_end[i] = full - window->input[i] - window->pads_begin[i];
    if (window->input[i] < 0) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "the pads exceed the output's %" PRId64 " on axis %d",
                       full + extra, 2 + axis);
    }
    return TN_OK;
}

static tn_status transposed_window(const tn_call *call, tn_window *window) {
    const tn_conv_params *params = call->params;
    tn_conv_operands given = tn_conv_operands_of(call);
    tn_tensor_desc unknown;
    TN_TRY(check_ranks(params, given.y, given.w));
    TN_TRY(tn_set_rank(&unknown, given.y->rank));
    TN_TRY(tn_window_resolve(&params->window, &unknown, given.w->shape + 2, window));
    int rank = given.y->rank - 2;
    for (int axis = 0; axis < rank; axis++) {
        window->output[TN_WINDOW_RANK - rank + axis] = given.y->shape[2 + axis];
        TN_TRY(transpose_axis(params, rank, axis, window));
    }
    return TN_OK;
}

static tn_status infer_transpose(tn_call *call) {
    tn_conv_operands given = tn_conv_operands_of(call);
    int64_t groups = tn_conv_groups(call);
    const int64_t *filter = given.w->shape;
    tn_window window;
    TN_TRY(transposed_window(call, &window));
    int64_t channels = given.y->shape[1] == TN_UNKNOWN ? filter[0] : given.y->shape[1];
    if (tn_sizes_differ(channels, filter[0]) || (channels > 0 && channels % groups != 0)) {
        return TN_FAIL(TN_SHAPE_MISMATCH,
                       "the input has %" PRId64 " channels; expected the filter's %" PRId64
                       ", in %" PRId64 " equal groups",
                       channels, filter[0], groups);
    }
    if (filter[1] > TN_MAX_TENSOR_BYTES / groups) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "the output has too many channels");
    }
    tn_copy_shape(given.x, given.y);
    given.x->shape[1] = known_product(filter[1], groups);
    for (int axis = 2; axis < given.x->rank; axis++) {
        given.x->shape[axis] = window.input[TN_WINDOW_RANK - given.x->rank + axis];
    }
    return check_addends(call);
}

static tn_status infer_gradient(tn_call *call) {
    tn_tensor_desc *result = &call->outputs[0];
    TN_TRY(tn_read_shape(call, TN_CONV_SHAPE, result));
    if (result->rank == TN_UNKNOWN) {
        return TN_OK;
    }
    TN_TRY(tn_desc_check_partial(result));
    tn_tensor_desc y = {0};
    TN_TRY(forward_shape(call, &y));
    return tn_require_shape("dy", &call->inputs[1], &y);
}

tn_status tn_conv_infer_shapes(tn_call *call) {
    switch (((const tn_conv_params *)call->params)->role) {
    case TN_CONV_FORWARD:
        TN_TRY(forward_shape(call, &call->outputs[0]));
        return check_addends(call);
    case TN_CONV_TRANSPOSE:
        return infer_transpose(call);
    default:
        return infer_gradient(call);
    }
}

tn_window tn_conv_window(const tn_call *call) {
    const tn_conv_params *params = call->params;
    tn_conv_operands given = tn_conv_operands_of(call);
    tn_window window = {0};
    if (params->role == TN_CONV_TRANSPOSE) {
        (void)transposed_window(call, &window);
    } else {
        (void)tn_window_resolve(&params->window, given.x,
                                given.w->shape + first_kernel_axis(params), &window);
    }
    return window;
}
