#include "ops/checks.h"

#include "tensor/convert.h"

#include <inttypes.h>

static void append_types(unsigned types) {
    const char *separator = "";
    while (types) {
        tn_dtype dtype = (tn_dtype)__builtin_ctz(types);
        types &= types - 1;
        tn_error_append("%s %s", separator, tn_dtype_name(dtype));
        separator = (types & (types - 1)) ? "," : " or";
    }
}

tn_status tn_require_type(const tn_call *call, size_t input, unsigned types) {
    if (!tn_call_has_input(call, input) || (types & TN_TYPE(call->inputs[input].dtype))) {
        return TN_OK;
    }
    tn_error_set("input %zu has the type %s; expected", input,
                 tn_dtype_name(call->inputs[input].dtype));
    append_types(types);
    return TN_TYPE_MISMATCH;
}

tn_status tn_require_same_type(const tn_call *call, size_t begin, size_t end) {
    while (begin < call->input_count && !tn_call_has_input(call, begin)) {
        begin++;
    }
    for (size_t i = begin + 1; i < end && i < call->input_count; i++) {
        if (tn_call_has_input(call, i) && call->inputs[i].dtype != call->inputs[begin].dtype) {
            return TN_FAIL(TN_TYPE_MISMATCH, "input %zu has the type %s; expected %s, as input %zu",
                           i, tn_dtype_name(call->inputs[i].dtype),
                           tn_dtype_name(call->inputs[begin].dtype), begin);
        }
    }
    return TN_OK;
}

tn_status tn_require_rank(const tn_call *call, size_t input, int lowest, int highest) {
    if (!tn_call_has_input(call, input)) {
        return TN_OK;
    }
    int rank = call->inputs[input].rank;
    if (rank >= lowest && rank <= highest) {
        return TN_OK;
    }
    tn_error_set("input %zu has rank %d; expected %d", input, rank, lowest);
    if (highest > lowest) {
        tn_error_append(" to %d", highest);
    }
    return TN_SHAPE_MISMATCH;
}

tn_status tn_require_scalar(const tn_call *call, size_t input) {
    if (!tn_call_has_input(call, input)) {
        return TN_OK;
    }
    const tn_tensor_desc *desc = &call->inputs[input];
    for (int axis = 0; axis < desc->rank; axis++) {
        if (tn_sizes_differ(desc->shape[axis], 1)) {
            return TN_FAIL(TN_SHAPE_MISMATCH, "input %zu is %s; expected a single element", input,
                           tn_desc_format(desc).text);
        }
    }
    return TN_OK;
}

tn_status tn_infer_data_and_indices(tn_call *call) {
    for (size_t i = 1; i < call->input_count; i++) {
        TN_TRY(tn_require_type(call, i, TN_INDEX_TYPES));
    }
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].dtype = call->inputs[0].dtype;
    }
    return TN_OK;
}

int64_t tn_known_extent(const tn_tensor_desc *desc, int begin, int end) {
    int64_t extent = 1;
    bool known = true;
    for (int axis = begin; axis < end; axis++) {
        int64_t size = desc->shape[axis];
        if (size == 0) {
            return 0;
        }
        known = known && size != TN_UNKNOWN && tn_i64_mul(extent, size, &extent);
    }
    return known ? extent : TN_UNKNOWN;
}

tn_status tn_set_rank(tn_tensor_desc *output, int64_t rank) {
    if (rank > TN_MAX_RANK) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "the result would have rank %" PRId64 "; the limit is %d",
                       rank, TN_MAX_RANK);
    }
    output->rank = (int32_t)rank;
    for (int axis = 0; axis < rank; axis++) {
        output->shape[axis] = TN_UNKNOWN;
    }
    return TN_OK;
}

void tn_copy_shape(tn_tensor_desc *output, const tn_tensor_desc *input) {
    output->rank = input->rank;
    for (int axis = 0; axis < input->rank; axis++) {
        output->shape[axis] = input->shape[axis];
    }
}

tn_status tn_infer_same_shape(tn_call *call) {
    for (size_t i = 0; i < call->output_count; i++) {
        tn_copy_shape(&call->outputs[i], &call->inputs[0]);
    }
    return TN_OK;
}

/* The size that is `distance` axes from the end, where broadcasting supplies ones. */
static int64_t size_from_end(const tn_tensor_desc *desc, int distance) {
    return distance <= desc->rank ? desc->shape[desc->rank - distance] : 1;
}

tn_status tn_broadcast_shape(tn_tensor_desc *result, const tn_tensor_desc *other) {
    int rank = (int)tn_max(result->rank, other->rank);
    int64_t shape[TN_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        int64_t a = size_from_end(result, rank - axis);
        int64_t b = size_from_end(other, rank - axis);
        if (a != 1 && b != 1 && tn_sizes_differ(a, b)) {
            return TN_FAIL(TN_SHAPE_MISMATCH,
                           "the sizes %" PRId64 " and %" PRId64
                           " on axis %d do not broadcast; expected equal sizes or 1",
                           a, b, axis - rank);
        }
        shape[axis] = a == 1 || (a == TN_UNKNOWN && b != 1) ? b : a;
    }
    result->rank = rank;
    for (int axis = 0; axis < rank; axis++) {
        result->shape[axis] = shape[axis];
    }
    return TN_OK;
}

tn_status tn_infer_broadcast_shape(tn_call *call) {
    tn_copy_shape(&call->outputs[0], &call->inputs[0]);
    for (size_t i = 1; i < call->input_count; i++) {
        if (tn_call_has_input(call, i)) {
            TN_TRY(tn_broadcast_shape(&call->outputs[0], &call->inputs[i]));
        }
    }
    return TN_OK;
}

tn_status tn_require_broadcast(const tn_tensor_desc *from, const tn_tensor_desc *to) {
    bool fits = from->rank <= to->rank;
    for (int distance = 1; fits && distance <= from->rank; distance++) {
        int64_t size = size_from_end(from, distance);
        fits = size == 1 || !tn_sizes_differ(size, size_from_end(to, distance));
    }
    if (!fits) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "%s does not broadcast to the shape of %s",
                       tn_desc_format(from).text, tn_desc_format(to).text);
    }
    return TN_OK;
}

tn_status tn_require_shape(const char *name, const tn_tensor_desc *given,
                           const tn_tensor_desc *expected) {
    tn_tensor_desc like = *expected;
    like.dtype = given->dtype;
    bool differ = given->rank != like.rank;
    for (int axis = 0; !differ && axis < like.rank; axis++) {
        differ = tn_sizes_differ(given->shape[axis], like.shape[axis]);
    }
    return differ ? TN_FAIL(TN_SHAPE_MISMATCH, "%s is %s; expected %s", name,
                            tn_desc_format(given).text, tn_desc_format(&like).text)
                  : TN_OK;
}

tn_status tn_normalize_axis(int64_t axis, int rank, int *normalized) {
    if (axis < -rank || axis >= rank) {
        tn_error_set("axis %" PRId64 " is out of range for rank %d", axis, rank);
        if (rank > 0) {
            tn_error_append("; expected %d to %d", -rank, rank - 1);
        }
        return TN_SHAPE_MISMATCH;
    }
    *normalized = tn_valid_axis(axis, rank);
    return TN_OK;
}

tn_status tn_normalize_axes(const int64_t *axes, size_t count, int rank, int *normalized,
                            unsigned *mask) {
    unsigned seen = 0;
    for (size_t i = 0; i < count; i++) {
        int axis = 0;
        TN_TRY(tn_normalize_axis(axes[i], rank, &axis));
        if (seen & (1U << axis)) {
            return TN_FAIL(TN_INVALID_ARGUMENT, "axis %d is listed twice; expected distinct axes",
                           axis);
        }
        seen |= 1U << axis;
        if (normalized) {
            normalized[i] = axis;
        }
    }
    if (mask) {
        *mask = seen;
    }
    return TN_OK;
}

tn_status tn_read_choice(const tn_node *node, const char *attribute, const char *const *names,
                         int *choice) {
    const char *text = tn_node_string(node, attribute, names[0]);
    for (int i = 0; names[i]; i++) {
        if (strcmp(text, names[i]) == 0) {
            *choice = i;
            return TN_OK;
        }
    }
    tn_error_set("'%s' is '%s'; expected %s", attribute, text, names[0]);
    for (int i = 1; names[i]; i++) {
        tn_error_append("%s %s", names[i + 1] ? "," : " or", names[i]);
    }
    return TN_INVALID_MODEL;
}

tn_status tn_read_bounded(const tn_node *node, const char *attribute, int64_t fallback,
                          int64_t lowest, int64_t highest, int64_t *value) {
    *value = tn_node_int(node, attribute, fallback);
    if (*value < lowest || *value > highest) {
        return TN_FAIL(TN_INVALID_MODEL, "'%s' is %" PRId64 "; expected %" PRId64 " to %" PRId64,
                       attribute, *value, lowest, highest);
    }
    return TN_OK;
}

tn_status tn_read_type(const tn_node *node, const char *attribute, unsigned types,
                       tn_dtype fallback, tn_dtype *dtype) {
    int64_t number = tn_node_int(node, attribute, fallback);
    if (tn_node_attribute(node, attribute) && !tn_type_is_among(number, types)) {
        tn_error_set("'%s' is ONNX's type %" PRId64 ", which is not supported; expected", attribute,
                     number);
        append_types(types);
        return TN_UNSUPPORTED;
    }
    *dtype = (tn_dtype)number;
    return TN_OK;
}

tn_status tn_read_size(const tn_call *call, size_t input, const char *name, int64_t lowest,
                       int64_t *size) {
    const tn_tensor_desc *given = &call->inputs[input];
    TN_TRY(tn_require_scalar(call, input));
    *size = TN_UNKNOWN;
    if (!given->data) {
        return TN_OK;
    }
    double value = tn_read_double(given);
    if (!(value >= (double)lowest && value <= (double)TN_MAX_TENSOR_BYTES)) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "%s is %g; expected %" PRId64 " to 2^46", name, value,
                       lowest);
    }
    *size = (int64_t)value;
    return TN_OK;
}

tn_status tn_require_sequence_length(int64_t sequence, int64_t length, int64_t most) {
    if (length < 0 || length > most) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "sequence %" PRId64 " has the length %" PRId64 "; expected 0 to %" PRId64,
                       sequence, length, most);
    }
    return TN_OK;
}

tn_status tn_read_int_list(const tn_call *call, size_t input, const char *attribute,
                           tn_int_list *list) {
    tn_tensor_desc listed = {.dtype = TN_I64};
    const tn_tensor_desc *source = &listed;
    int64_t count = 0;
    list->given = tn_call_has_input(call, input);
    if (list->given) {
        TN_TRY(tn_require_type(call, input, TN_INDEX_TYPES));
        TN_TRY(tn_require_rank(call, input, 0, 1));
        source = &call->inputs[input];
        count = source->rank == 0 ? 1 : source->shape[0];
    } else if (attribute) {
        const tn_attribute *found = tn_node_attribute(call->node, attribute);
        if (found) {
            list->given = true;
            listed.data = (void *)found->value.ints;
            count = (int64_t)found->count;
        }
    }
    if (count > (int64_t)TN_MAX_LIST) {
        return TN_FAIL(TN_LIMIT_EXCEEDED,
                       "a list has %" PRId64 " entries, too many for a rank of at most %d", count,
                       TN_MAX_RANK);
    }
    list->count = (int)count;
    list->known = count == 0 || (count != TN_UNKNOWN && source->data);
    for (int i = 0; list->known && i < count; i++) {
        list->values[i] = tn_read_index(source, i);
    }
    return TN_OK;
}

tn_status tn_read_shape(const tn_call *call, size_t input, tn_tensor_desc *shape) {
    tn_int_list sizes;
    TN_TRY(tn_read_int_list(call, input, NULL, &sizes));
    TN_TRY(tn_set_rank(shape, sizes.count));
    for (int axis = 0; sizes.known && axis < sizes.count; axis++) {
        if (sizes.values[axis] < 0) {
            return TN_FAIL(TN_INVALID_ARGUMENT,
                           "entry %d of input %zu is %" PRId64 "; expected 0 or more", axis, input,
                           sizes.values[axis]);
        }
        shape->shape[axis] = sizes.values[axis];
    }
    return TN_OK;
}

bool tn_shapes_differ(const tn_tensor_desc *a, const tn_tensor_desc *b) {
    bool differ = a->rank != b->rank;
    for (int axis = 0; !differ && axis < a->rank; axis++) {
        differ = tn_sizes_differ(a->shape[axis], b->shape[axis]);
    }
    return differ;
}
