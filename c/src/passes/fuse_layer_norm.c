/* Turns layer normalization that is spelled out in arithmetic into LayerNormalization:
 *
 *     deviation = x - mean(x)
 *     y = deviation / sqrt(mean(deviation ^ 2) + epsilon) * scale + bias
 *
 * Only y is replaced. Whatever else reads one of the steps keeps those steps alive. */
#include "passes/match.h"

#define LAYER_NORM_OPSET 17

typedef struct layer_norm {
    tn_value *x;
    tn_value *mean;
    tn_value *deviation;
    int first_axis;
    int last_axis;
    float epsilon;
    tn_value *scale; /* or null */
    tn_value *bias;  /* or null */
    tn_value *y;
} layer_norm;

/* Gives what `value` is the mean of, with the axes kept, and sets their bits in `mask`. */
static tn_value *match_mean(const tn_value *value, unsigned *mask) {
    const tn_node *node = tn_match_producer(value, "ReduceMean");
    tn_int_list axes;
    if (!node || !tn_node_int(node, "keepdims", 1) || !tn_match_int_list(node, 1, "axes", &axes)) {
        return NULL;
    }
    tn_value *x = node->inputs[0];
    if (axes.count <= 0 || x->desc.rank == TN_UNKNOWN ||
        tn_normalize_axes(axes.values, (size_t)axes.count, x->desc.rank, NULL, mask) != TN_OK) {
        return NULL;
    }
    return x;
}

/* Gives what `value` is this power of. */
static tn_value *match_power(const tn_value *value, double exponent) {
    const tn_node *node = tn_match_producer(value, "Pow");
    double number = 0;
    const bool found = node &&
                       tn_match_number(node->inputs[1], node->inputs[0]->desc.rank, &number) &&
                       number == exponent;
    return found ? node->inputs[0] : NULL;
}

static tn_value *match_square(const tn_value *value) {
    const tn_node *node = tn_match_producer(value, "Mul");
    return node && node->inputs[0] == node->inputs[1] ? node->inputs[0] : match_power(value, 2);
}

static tn_value *match_root(const tn_value *value) {
    const tn_node *node = tn_match_producer(value, "Sqrt");
    return node ? node->inputs[0] : match_power(value, 0.5);
}

static tn_value *match_inverse_root(const tn_value *value) {
    const tn_node *reciprocal = tn_match_producer(value, "Reciprocal");
    const tn_node *quotient = tn_match_producer(value, "Div");
    double one = 0;
    if (reciprocal) {
        return match_root(reciprocal->inputs[0]);
    }
    if (quotient && tn_match_number(quotient->inputs[0], quotient->inputs[1]->desc.rank, &one) &&
        one == 1) {
        return match_root(quotient->inputs[1]);
    }
    return match_power(value, -0.5);
}

/* Takes one axis, or the last few, if their sizes are known. */
static bool set_axes(layer_norm *norm, unsigned mask) {
    const tn_tensor_desc *x = &norm->x->desc;
    norm->first_axis = __builtin_ctz(mask);
    norm->last_axis = norm->first_axis + __builtin_popcount(mask) - 1;
    const bool trailing = mask == (1U << x->rank) - (1U << norm->first_axis);
    return (trailing || norm->first_axis == norm->last_axis) &&
           tn_known_extent(x, norm->first_axis, norm->last_axis + 1) > 0;
}

static bool match_variance(const tn_value *variance, layer_norm *norm) {
    unsigned mask = 0;
    unsigned mean_mask = 0;
    norm->deviation = match_square(match_mean(variance, &mask));
    const tn_node *difference = tn_match_producer(norm->deviation, "Sub");
    if (!difference) {
        return false;
    }
    norm->x = difference->inputs[0];
    norm->mean = difference->inputs[1];
    return norm->x->desc.dtype == TN_F32 && match_mean(norm->mean, &mean_mask) == norm->x &&
           mean_mask == mask && set_axes(norm, mask);
}

/* variance + epsilon */
static bool match_radicand(const tn_value *value, layer_norm *norm) {
    const tn_node *sum = tn_match_producer(value, "Add");
    for (size_t side = 0; sum && side < 2; side++) {
        const tn_value *variance = sum->inputs[side];
        double epsilon = 0;
        if (tn_match_number(sum->inputs[1 - side], variance->desc.rank, &epsilon) &&
            match_variance(variance, norm)) {
            norm->epsilon = (float)epsilon;
            return true;
        }
    }
    return false;
}

/* Whether `value` is a constant that has the normalized axes of x, and no others but of size 1. */
static bool is_parameter(const tn_value *value, const layer_norm *norm) {
    const tn_tensor_desc *x = &norm->x->desc;
    if (!tn_constant_floats(value) || value->desc.rank > x->rank) {
        return false;
    }
    for (int axis = 0; axis < x->rank; axis++) {
        const int own = axis - (x->rank - value->desc.rank);
        const bool normalized = axis >= norm->first_axis && axis <= norm->last_axis;
        if ((own < 0 ? 1 : value->desc.shape[own]) != (normalized ? x->shape[axis] : 1)) {
            return false;
        }
    }
    return true;
}

/* Takes the next node into the pattern if it applies a parameter, and gives that. */
static tn_value *take_parameter(layer_norm *norm, const char *op_type) {
    const tn_node *node = tn_match_consumer(norm->y, op_type);
    tn_value *parameter = tn_other_operand(node, norm->y);
    if (!node || !is_parameter(parameter, norm)) {
        return NULL;
    }
    norm->y = node->outputs[0];
    return parameter;
}

/* The pattern at the top of this file, from the node that divides the deviation. */
static bool match_direct(const tn_node *node, layer_norm *norm) {
    bool found = false;
    if (tn_node_is(node, "Div")) {
        found =
            match_radicand(match_root(node->inputs[1]), norm) && node->inputs[0] == norm->deviation;
    }
    for (size_t side = 0; side < 2 && !found && tn_node_is(node, "Mul"); side++) {
        found = match_radicand(match_inverse_root(node->inputs[side]), norm) &&
                node->inputs[1 - side] == norm->deviation;
    }
    if (found) {
        norm->y = node->outputs[0];
        norm->scale = take_parameter(norm, "Mul");
        norm->bias = take_parameter(norm, "Add");
    }
    return found;
}

/* TensorFlow's spelling: y = x * gain + (bias - mean * gain), where gain = scale / sqrt(...). */
static bool match_distributed(const tn_node *node, layer_norm *norm) {
    for (size_t i = 0; i < 8 && tn_node_is(node, "Add"); i++) {
        /* Each bit of i chooses the order of one node's operands. */
        const tn_node *scaled = tn_match_producer(node->inputs[i & 1], "Mul");
        const tn_node *offset = tn_match_producer(node->inputs[1 - (i & 1)], "Sub");
        const tn_value *gain = tn_optional_input(scaled, (i >> 1) & 1);
        const tn_node *product = tn_match_producer(gain, "Mul");
        if (!offset || !product ||
            !match_radicand(match_inverse_root(product->inputs[i >> 2]), norm)) {
            continue;
        }
        norm->scale = product->inputs[1 - (i >> 2)];
        norm->bias = offset->inputs[0];
        norm->y = node->outputs[0];
        if (tn_other_operand(scaled, gain) == norm->x &&
            tn_other_operand(tn_match_producer(offset->inputs[1], "Mul"), gain) == norm->mean &&
            is_parameter(norm->scale, norm) && is_parameter(norm->bias, norm)) {
            return true;
        }
    }
    return false;
}

static tn_tensor_desc parameter_shape(const layer_norm *norm) {
    tn_tensor_desc desc = {.dtype = TN_F32};
    for (int axis = norm->first_axis; axis <= norm->last_axis; axis++) {
        desc.shape[desc.rank++] = norm->x->desc.shape[axis];
    }
    return desc;
}

static bool fits(const tn_value *parameter, const tn_tensor_desc *shape) {
    return parameter && tn_desc_same_shape(&parameter->desc, shape);
}

/* Gives a parameter exactly this shape. One that is missing is all ones. */
static tn_status conform(tn_graph *graph, const tn_tensor_desc *shape, tn_value **parameter) {
    if (fits(*parameter, shape)) {
        return TN_OK;
    }
    const float *source = tn_constant_floats(*parameter);
    TN_TRY(tn_add_blank_constant(graph, shape, parameter));
    float *elements = (*parameter)->constant->desc.data;
    const int64_t count = tn_desc_count(shape);
    for (int64_t i = 0; i < count; i++) {
        elements[i] = source ? source[i] : 1;
    }
    return TN_OK;
}

/* Moves one axis of `value`, which costs nothing when the model runs. */
static tn_status move_axis(const tn_node *origin, int from, int to, tn_value **value) {
    int64_t order[TN_MAX_RANK];
    if (from == to) {
        return TN_OK;
    }
    int next = 0;
    for (int axis = 0; axis < (*value)->desc.rank; axis++) {
        next += next == from;
        order[axis] = axis == to ? from : next++;
    }
    return tn_add_with_ints(origin, "Transpose", *value, "perm", order, (*value)->desc.rank, value);
}

static tn_status rewrite(tn_optimizer *optimizer, const layer_norm *norm) {
    const tn_tensor_desc shape = parameter_shape(norm);
    const int copies = !fits(norm->scale, &shape) + (norm->bias && !fits(norm->bias, &shape));
    if (!tn_reserve_extra_bytes(optimizer, copies * (int64_t)tn_desc_bytes(&shape)) ||
        !tn_begin_rewrite(optimizer)) {
        return TN_OK;
    }
    const tn_node *origin = norm->y->producer;
    const int last = norm->x->desc.rank - 1;
    tn_value *inputs[] = {norm->x, norm->scale, norm->bias};
    TN_TRY(move_axis(origin, norm->last_axis, last, &inputs[0]));
    TN_TRY(conform(optimizer->graph, &shape, &inputs[1]));
    if (norm->bias) {
        TN_TRY(conform(optimizer->graph, &shape, &inputs[2]));
    }
    const tn_attribute attributes[] = {{"axis", TN_ATTRIBUTE_INT, 0, {.i = -shape.rank}},
                                       {"epsilon", TN_ATTRIBUTE_FLOAT, 0, {.f = norm->epsilon}}};
    const tn_node_info info = {.op_type = "LayerNormalization",
                               .inputs = inputs,
                               .input_count = norm->bias ? 3 : 2,
                               .attributes = attributes,
                               .attribute_count = 2};
    tn_value *y = NULL;
    TN_TRY(tn_add_node(origin, LAYER_NORM_OPSET, info, &y));
    TN_TRY(move_axis(origin, last, norm->last_axis, &y));
    norm->y->replacement = y;
    return TN_OK;
}

tn_status tn_fuse_layer_norms(tn_optimizer *optimizer) {
    const size_t count = optimizer->graph->node_count;
    for (size_t i = 0; i < count; i++) {
        const tn_node *node = optimizer->graph->nodes[i];
        layer_norm norm = {0};
        if (match_direct(node, &norm) || match_distributed(node, &norm)) {
            TN_TRY(rewrite(optimizer, &norm));
        }
    }
    return TN_OK;
}
