#include "passes/match.h"

#include "ops/conv.h"
#include "tensor/convert.h"

#define MAX_LIST_INPUTS 5

tn_value *tn_optional_input(const tn_node *node, size_t index) {
    return node && index < node->input_count ? node->inputs[index] : NULL;
}

tn_node *tn_match_producer(const tn_value *value, const char *op_type) {
    tn_node *node = value ? value->producer : NULL;
    return node && !node->removed && tn_node_is(node, op_type) ? node : NULL;
}

tn_node *tn_sole_consumer(const tn_value *value) {
    tn_node *node = value && value->use_count == 1 ? value->consumers[0] : NULL;
    return node && !node->removed ? node : NULL;
}

tn_node *tn_match_consumer(const tn_value *value, const char *op_type) {
    tn_node *node = tn_sole_consumer(value);
    return tn_node_is(node, op_type) ? node : NULL;
}

tn_value *tn_other_operand(const tn_node *node, const tn_value *operand) {
    if (!node || node->input_count != 2) {
        return NULL;
    }
    if (node->inputs[0] == operand) {
        return node->inputs[1];
    }
    return node->inputs[1] == operand ? node->inputs[0] : NULL;
}

const void *tn_constant_data(const tn_value *value) {
    return value && value->constant ? value->constant->desc.data : NULL;
}

const float *tn_constant_floats(const tn_value *value) {
    const void *data = tn_constant_data(value);
    return data && value->desc.dtype == TN_F32 && tn_desc_count(&value->desc) > 0 ? data : NULL;
}

bool tn_is_scalar(const tn_value *value, int rank) {
    return value && value->desc.rank != TN_UNKNOWN && value->desc.rank <= tn_max(rank, 0) &&
           tn_known_extent(&value->desc, 0, value->desc.rank) == 1;
}

bool tn_match_number(const tn_value *value, int rank, double *number) {
    if (!tn_constant_data(value) || !tn_is_scalar(value, rank)) {
        return false;
    }
    *number = tn_read_double(&value->constant->desc);
    return true;
}

bool tn_match_per_channel(const tn_value *value, tn_channels channels, tn_per_channel *numbers) {
    const float *data = tn_constant_floats(value);
    if (!data || value->desc.rank > channels.rank) {
        return false;
    }
    const int64_t count = tn_desc_count(&value->desc);
    const int axis = value->desc.rank - 1 - channels.axes_after;
    *numbers = (tn_per_channel){data, count > 1};
    return count == 1 || (count == channels.count && axis >= 0 && value->desc.shape[axis] == count);
}

bool tn_is_constant_vector(const tn_value *value, int64_t length) {
    return tn_constant_floats(value) && value->desc.rank == 1 && value->desc.shape[0] == length;
}

bool tn_is_weighted_matmul(const tn_node *node) {
    return tn_node_is(node, "MatMul") && !node->removed && tn_constant_floats(node->inputs[1]) &&
           node->inputs[1]->desc.rank == 2;
}

const int64_t *tn_match_conv_filter(const tn_node *node) {
    const bool is_conv =
        node && !node->removed && (node->op == tn_fused_conv_op || tn_node_is(node, "Conv"));
    if (!is_conv || !tn_constant_floats(node->inputs[1]) || node->inputs[1]->desc.rank != 4) {
        return NULL;
    }
    const int64_t *filter = node->inputs[1]->desc.shape;
    const tn_value *bias = tn_optional_input(node, TN_CONV_BIAS);
    return !bias || tn_is_constant_vector(bias, filter[0]) ? filter : NULL;
}

bool tn_is_pointwise_conv(const tn_node *node) {
    const int64_t *filter = tn_match_conv_filter(node);
    if (!filter) {
        return false;
    }
    const tn_conv_params *params = node->params;
    bool fits = params->group == 1;
    for (int axis = 0; fits && axis < 2; axis++) {
        fits = filter[2 + axis] == 1 && params->window.strides[axis] == 1 &&
               params->window.pads_begin[axis] == 0 && params->window.pads_end[axis] == 0;
    }
    return fits;
}

bool tn_match_transpose(const tn_node *node, int64_t order[TN_MAX_RANK]) {
    if (!tn_node_is(node, "Transpose") || node->removed) {
        return false;
    }
    const int rank = node->inputs[0]->desc.rank;
    const tn_attribute *perm = tn_node_attribute(node, "perm");
    int axes[TN_MAX_RANK];
    if (rank == TN_UNKNOWN ||
        (perm && (perm->count != (size_t)rank ||
                  tn_normalize_axes(perm->value.ints, perm->count, rank, axes, NULL) != TN_OK))) {
        return false;
    }
    for (int i = 0; i < rank; i++) {
        order[i] = perm ? axes[i] : rank - 1 - i;
    }
    return true;
}

bool tn_match_int_list(const tn_node *node, size_t input, const char *attribute,
                       tn_int_list *list) {
    tn_tensor_desc inputs[MAX_LIST_INPUTS] = {0};
    const tn_value *value = tn_optional_input(node, input);
    if (!node || node->input_count > MAX_LIST_INPUTS || (value && !value->constant)) {
        return false;
    }
    if (value) {
        inputs[input] = value->constant->desc;
    }
    const tn_call call = {.node = node, .inputs = inputs, .input_count = node->input_count};
    return tn_read_int_list(&call, input, attribute, list) == TN_OK && list->known;
}
