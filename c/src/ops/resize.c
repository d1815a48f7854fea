#include "ops/resize.h"

#include "ops/checks.h"
#include "tensor/convert.h"

#include <inttypes.h>
#include <math.h>

enum {
    X,
    ROI,
    SCALES,
    SIZES
};

#define FIRST_FULL_OPSET 11

static tn_status parse(const tn_node *node, void *params) {
    static const char *const modes[] = {"nearest", "linear", "cubic", NULL};
    static const char *const old_modes[] = {"nearest", "linear", NULL};
    static const char *const coordinate_modes[] = {
        "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
        "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil", NULL};
    static const char *const policies[] = {"stretch", "not_larger", "not_smaller", NULL};
    bool old = node->opset < FIRST_FULL_OPSET;
    int mode = 0;
    int coordinates = 0;
    int rounding = 0;
    int policy = 0;
    TN_TRY(tn_read_choice(node, "mode", old ? old_modes : modes, &mode));
    TN_TRY(tn_read_choice(node, "coordinate_transformation_mode", coordinate_modes, &coordinates));
    TN_TRY(tn_read_choice(node, "nearest_mode", roundings, &rounding));
    TN_TRY(tn_read_choice(node, "keep_aspect_ratio_policy", policies, &policy));
    *(tn_resize_params *)params = (tn_resize_params){
        .mode = (tn_resize_mode)mode,
        .coordinates = old ? TN_ASYMMETRIC : (tn_resize_coordinates)coordinates,
        .rounding = old ? TN_ROUND_BY_SCALE : (tn_resize_rounding)rounding,
        .policy = (tn_resize_policy)policy,
        .antialias = tn_node_int(node, "antialias", 0) != 0,
        .exclude_outside = tn_node_int(node, "exclude_outside", 0) != 0,
        .cubic_coefficient = tn_node_float(node, "cubic_coeff_a", -0.75F),
        .extrapolation_value = tn_node_float(node, "extrapolation_value", 0),
    };
    return TN_OK;
}

static size_t scales_input(const tn_call *call) {
    return call->opset < FIRST_FULL_OPSET ? 1 : SCALES;
}

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = call->inputs[X].dtype;
    TN_TRY(tn_require_type(call, ROI, TN_FLOAT_TYPES));
    TN_TRY(tn_require_type(call, scales_input(call), TN_FLOAT_TYPES));
    return tn_require_type(call, SIZES, TN_INDEX_TYPES);
}

/* An input that is empty counts as omitted, as it had to in opset 11. */
static int64_t length_of(const tn_call *call, size_t input) {
    return tn_call_has_input(call, input)
               ? tn_known_extent(&call->inputs[input], 0, call->inputs[input].rank)
               : 0;
}

static tn_status require_length(const char *name, int64_t length, int expected) {
    if (length != expected) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "%s has %" PRId64 " entries; expected %d", name, length,
                       expected);
    }
    return TN_OK;
}

static tn_status read_reals(const char *name, const tn_tensor_desc *list, int count,
                            double *values) {
    TN_TRY(require_length(name, tn_desc_count(list), count));
    tn_convert(TN_F64, values, list->dtype, list->data, count);
    for (int i = 0; i < count; i++) {
        if (!(fabs(values[i]) <= (double)TN_MAX_TENSOR_BYTES)) {
            return TN_FAIL(TN_INVALID_ARGUMENT, "%s has the entry %g; expected at most 2^46", name,
                           values[i]);
        }
    }
    return TN_OK;
}

/* A scale such as 0.7 is not quite that in float32. Rounding as float32 would gives the intended
 * 10 * 0.7 = 7, and is done where that type still has room for a fraction. */
static double as_float32(double value) {
    return fabs(value) < 0x1p22 ? (float)value : value;
}

static tn_status set_output(tn_resize_axis *axis, double size) {
    if (axis->input == TN_UNKNOWN) {
        axis->output = TN_UNKNOWN;
    } else if (size > (double)TN_MAX_TENSOR_BYTES) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "the size %g is too large", size);
    } else {
        axis->output = (int64_t)size;
    }
    return TN_OK;
}

/* The axes that roi, scales and sizes speak of. */
typedef struct listed_axes {
    int count;
    tn_resize_axis *at[TN_MAX_RANK];
} listed_axes;

static tn_status apply_scales(const tn_tensor_desc *list, const listed_axes *listed) {
    double scales[TN_MAX_RANK];
    TN_TRY(read_reals("scales", list, listed->count, scales));
    for (int i = 0; i < listed->count; i++) {
        tn_resize_axis *axis = listed->at[i];
        if (scales[i] <= 0) {
            return TN_FAIL(TN_INVALID_ARGUMENT, "scales has the entry %g; expected more than 0",
                           scales[i]);
        }
        axis->stretched = scales[i];
        axis->by_scales = true;
        TN_TRY(set_output(axis, as_float32((double)axis->input * scales[i])));
    }
    return TN_OK;
}

static tn_status keep_aspect_ratio(tn_resize_policy policy, const listed_axes *listed) {
    tn_resize_axis best = *listed->at[0];
    bool known = true;
    for (int i = 0; i < listed->count; i++) {
        const tn_resize_axis *axis = listed->at[i];
        double gain = axis->stretched * best.unstretched - best.stretched * axis->unstretched;
        best = (policy == TN_NOT_LARGER ? gain < 0 : gain > 0) ? *axis : best;
        known = known && axis->input != TN_UNKNOWN;
    }
    for (int i = 0; i < listed->count; i++) {
        tn_resize_axis *axis = listed->at[i];
        axis->stretched = best.stretched;
        axis->unstretched = best.unstretched;
        axis->input = known ? axis->input : TN_UNKNOWN;
        TN_TRY(set_output(axis, (double)axis->input * best.stretched / best.unstretched + 0.5));
    }
    return TN_OK;
}

static tn_status apply_sizes(const tn_call *call, const listed_axes *listed) {
    tn_resize_policy policy = ((const tn_resize_params *)call->params)->policy;
    tn_tensor_desc sizes;
    TN_TRY(require_length("sizes", length_of(call, SIZES), listed->count));
    TN_TRY(tn_read_shape(call, SIZES, &sizes));
    for (int i = 0; i < listed->count; i++) {
        tn_resize_axis *axis = listed->at[i];
        if (axis->input == 0 && sizes.shape[i] != 0) {
            return TN_FAIL(TN_SHAPE_MISMATCH,
                           "sizes has %" PRId64 " for an axis that is empty; expected 0",
                           sizes.shape[i]);
        }
        axis->output = sizes.shape[i];
        if (axis->input > 0) {
            axis->stretched = (double)axis->output;
            axis->unstretched = (double)axis->input;
        }
    }
    return policy == TN_STRETCH || listed->count < 1 ? TN_OK : keep_aspect_ratio(policy, listed);
}

static tn_status apply_roi(const tn_call *call, const listed_axes *listed) {
    if (((const tn_resize_params *)call->params)->coordinates != TN_TF_CROP_AND_RESIZE ||
        !tn_call_input_data(call, ROI) || length_of(call, ROI) == 0) {
        return TN_OK;
    }
    double roi[TN_MAX_LIST];
    TN_TRY(read_reals("roi", &call->inputs[ROI], 2 * listed->count, roi));
    for (int i = 0; i < listed->count; i++) {
        listed->at[i]->roi_start = roi[i];
        listed->at[i]->roi_end = roi[listed->count + i];
    }
    return TN_OK;
}

static tn_status list_axes(const tn_call *call, tn_resize_axis *axes, listed_axes *listed) {
    const tn_tensor_desc *x = &call->inputs[X];
    const tn_attribute *given = tn_node_attribute(call->node, "axes");
    int order[TN_MAX_RANK];
    listed->count = x->rank;
    for (int i = 0; i < x->rank; i++) {
        axes[i] = (tn_resize_axis){x->shape[i], x->shape[i], 1, 1, false, 0, 1};
        order[i] = i;
    }
    if (given && given->count > 0) {
        TN_TRY(tn_normalize_axes(given->value.ints, given->count, x->rank, order, NULL));
        listed->count = (int)given->count;
    }
    for (int i = 0; i < listed->count; i++) {
        listed->at[i] = &axes[order[i]];
    }
    return TN_OK;
}

static tn_status read_axes(const tn_call *call, tn_resize_axis *axes) {
    listed_axes listed;
    TN_TRY(list_axes(call, axes, &listed));
    TN_TRY(apply_roi(call, &listed));
    const tn_attribute *fixed = tn_node_attribute(call->node, "scales");
    if (fixed) {
        return apply_scales(&(tn_tensor_desc){.dtype = TN_F32,
                                              .rank = 1,
                                              .data = (void *)fixed->value.floats,
                                              .shape = {(int64_t)fixed->count}},
                            &listed);
    }
    int64_t scales = length_of(call, scales_input(call));
    int64_t sizes = length_of(call, SIZES);
    if ((scales > 0 && sizes > 0) || (scales == 0 && sizes == 0)) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "it has %s; expected one of them",
                       scales ? "both scales and sizes" : "neither scales nor sizes");
    }
    if (sizes > 0 && call->inputs[SIZES].data) {
        return apply_sizes(call, &listed);
    }
    if (scales > 0 && call->inputs[scales_input(call)].data) {
        return apply_scales(&call->inputs[scales_input(call)], &listed);
    }
    for (int i = 0; i < listed.count; i++) {
        listed.at[i]->output = TN_UNKNOWN;
    }
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    tn_resize_axis axes[TN_MAX_RANK];
    tn_tensor_desc *y = &call->outputs[0];
    TN_TRY(read_axes(call, axes));
    y->rank = call->inputs[X].rank;
    for (int i = 0; i < y->rank; i++) {
        y->shape[i] = axes[i].output;
    }
    return TN_OK;
}

void tn_resize_call_axes(const tn_call *call, tn_resize_axis axes[TN_MAX_RANK]) {
    (void)read_axes(call, axes); /* it has passed in infer_shapes */
}

bool tn_resize_keeps_axis(const tn_resize_axis *axis) {
    return axis->stretched == axis->unstretched && axis->roi_start == 0 && axis->roi_end == 1;
}

double tn_resize_source(const tn_resize_params *params, const tn_resize_axis *axis,
                        int64_t position) {
    double at = (double)position;
    double last = (double)(axis->input - 1);
    /* The output's length before it was rounded. */
    double length = (double)axis->input * axis->stretched / axis->unstretched;
    length = axis->by_scales ? as_float32(length) : length;
    double center = (at + 0.5) * axis->unstretched / axis->stretched;
    switch (params->coordinates) {
    case TN_HALF_PIXEL_SYMMETRIC:
        return (double)axis->input / 2 * (1 - (double)axis->output / length) + center - 0.5;
    case TN_PYTORCH_HALF_PIXEL:
        return axis->output > 1 ? center - 0.5 : 0;
    case TN_ALIGN_CORNERS:
        return axis->output > 1 ? at * last / (length - 1) : 0;
    case TN_ASYMMETRIC:
        return at * axis->unstretched / axis->stretched;
    case TN_TF_HALF_PIXEL_FOR_NN:
        return center;
    case TN_TF_CROP_AND_RESIZE: {
        double share = axis->output > 1 ? at / (double)(axis->output - 1) : 0.5;
        double between = axis->roi_start + share * (axis->roi_end - axis->roi_start);
        return last * (share == 1 ? axis->roi_end : between);
    }
    default:
        return center - 0.5;
    }
}

int64_t tn_resize_nearest(const tn_resize_params *params, const tn_resize_axis *axis,
                          int64_t position) {
    double at = tn_resize_source(params, axis, position);
    if (axis->by_scales || params->coordinates == TN_TF_CROP_AND_RESIZE) {
        bool from_centers = params->coordinates <= TN_PYTORCH_HALF_PIXEL;
        at = from_centers ? as_float32(at + 0.5) - 0.5 : as_float32(at);
    }
    switch (params->rounding) {
    case TN_ROUND_PREFER_FLOOR:
        at = ceil(at - 0.5);
        break;
    case TN_ROUND_PREFER_CEIL:
        at = floor(at + 0.5);
        break;
    case TN_ROUND_BY_SCALE:
        at = axis->stretched < axis->unstretched ? ceil(at) : floor(at);
        break;
    default:
        at = params->rounding == TN_ROUND_CEIL ? ceil(at) : floor(at);
    }
    return at < 0 ? 0 : at < (double)axis->input ? (int64_t)at : axis->input - 1;
}

static const tn_attribute_spec attributes[] = {
    {"mode", TN_ATTRIBUTE_STRING, false, 0, 0},
    {"scales", TN_ATTRIBUTE_FLOATS, true, 0, 8},
    {"coordinate_transformation_mode", TN_ATTRIBUTE_STRING, false, 11, 0},
    {"cubic_coeff_a", TN_ATTRIBUTE_FLOAT, false, 11, 0},
    {"exclude_outside", TN_ATTRIBUTE_INT, false, 11, 0},
    {"extrapolation_value", TN_ATTRIBUTE_FLOAT, false, 11, 0},
    {"nearest_mode", TN_ATTRIBUTE_STRING, false, 11, 0},
    {"antialias", TN_ATTRIBUTE_INT, false, 18, 0},
    {"axes", TN_ATTRIBUTE_INTS, false, 18, 0},
    {"keep_aspect_ratio_policy", TN_ATTRIBUTE_STRING, false, 18, 0},
    {0},
};

#define RESIZE(op_name, first, last, fewest, most)                                                 \
    {.name = (op_name),                                                                            \
     .first_opset = (first),                                                                       \
     .last_opset = (last),                                                                         \
     .shape_inputs = 1U << ROI | 1U << SCALES | 1U << SIZES,                                       \
     .min_inputs = (fewest),                                                                       \
     .max_inputs = (most),                                                                         \
     .attributes = attributes,                                                                     \
     .params_size = sizeof(tn_resize_params),                                                      \
     .parse = parse,                                                                               \
     .infer_types = infer_types,                                                                   \
     .infer_shapes = infer_shapes,                                                                 \
     .algorithms = tn_resize_algorithms}

const tn_op tn_resize_ops[] = {
    RESIZE("Upsample", 7, 8, 1, 1),
    RESIZE("Upsample", 9, 9, 2, 2),
    RESIZE("Resize", 10, 10, 2, 2),
    RESIZE("Resize", FIRST_FULL_OPSET, 0, 1, 4),
    {0},
};
