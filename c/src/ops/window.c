#include "ops/window.h"

#include "ops/checks.h"

#include <string.h>

/* Far above any real model's, and low enough that no product of two overflows. */
#define MAX_WINDOW_VALUE ((int64_t)1 << 30)

/* Reads a list with `per_axis` entries for each spatial axis. */
static tn_status read_list(const tn_node *node, const char *name, size_t per_axis, int64_t lowest,
                           tn_window_params *params, const int64_t **values) {
    const tn_attribute *attribute = tn_node_attribute(node, name);
    *values = NULL;
    if (!attribute || attribute->count == 0) {
        return TN_OK;
    }
    size_t rank = attribute->count / per_axis;
    if (attribute->count % per_axis != 0 || (params->rank && rank != (size_t)params->rank)) {
        return TN_FAIL(TN_INVALID_MODEL, "'%s' has %zu entries; expected %zu per spatial axis",
                       name, attribute->count, per_axis);
    }
    if (rank > TN_WINDOW_RANK) {
        return TN_FAIL(TN_UNSUPPORTED, "'%s' has %zu spatial axes; the most is %d", name, rank,
                       TN_WINDOW_RANK);
    }
    for (size_t i = 0; i < attribute->count; i++) {
        int64_t value = attribute->value.ints[i];
        if (value < lowest || value > MAX_WINDOW_VALUE) {
            return TN_FAIL(TN_INVALID_MODEL, "'%s' has the entry %lld; expected %lld to %lld", name,
                           (long long)value, (long long)lowest, (long long)MAX_WINDOW_VALUE);
        }
    }
    params->rank = (int)rank;
    *values = attribute->value.ints;
    return TN_OK;
}

static tn_status read_auto_pad(const tn_node *node, tn_auto_pad *auto_pad) {
    static const char *const names[] = {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"};
    const char *text = tn_node_string(node, "auto_pad", "");
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (!*text || strcmp(text, names[i]) == 0) {
            *auto_pad = (tn_auto_pad)i;
            return TN_OK;
        }
    }
    return TN_FAIL(TN_INVALID_MODEL,
                   "'auto_pad' is '%s'; expected NOTSET, SAME_UPPER, SAME_LOWER or VALID", text);
}

tn_status tn_window_parse(const tn_node *node, tn_window_params *params) {
    const int64_t *kernel = NULL;
    const int64_t *strides = NULL;
    const int64_t *dilations = NULL;
    const int64_t *pads = NULL;
    *params = (tn_window_params){.ceil_mode = tn_node_int(node, "ceil_mode", 0) != 0};
    TN_TRY(read_list(node, "kernel_shape", 1, 1, params, &kernel));
    TN_TRY(read_list(node, "strides", 1, 1, params, &strides));
    TN_TRY(read_list(node, "dilations", 1, 1, params, &dilations));
    TN_TRY(read_list(node, "pads", 2, 0, params, &pads));
    TN_TRY(read_auto_pad(node, &params->auto_pad));
    for (int axis = 0; axis < TN_WINDOW_RANK; axis++) {
        bool given = axis < params->rank;
        bool padded = given && pads && params->auto_pad == TN_PAD_EXPLICIT;
        params->kernel[axis] = given && kernel ? kernel[axis] : 0;
        params->strides[axis] = given && strides ? strides[axis] : 1;
        params->dilations[axis] = given && dilations ? dilations[axis] : 1;
        params->pads_begin[axis] = padded ? pads[axis] : 0;
        params->pads_end[axis] = padded ? pads[params->rank + axis] : 0;
    }
    return TN_OK;
}

/* Completes slot `i` of a window whose input, kernel, stride, dilation and pads are set. */
static tn_status resolve_axis(const tn_window_params *params, tn_window *window, int i) {
    int64_t input = window->input[i];
    int64_t kernel = window->kernel[i];
    int64_t stride = window->strides[i];
    if (input == TN_UNKNOWN || kernel == TN_UNKNOWN) {
        window->output[i] = TN_UNKNOWN;
        return TN_OK;
    }
    if (kernel < 1 || kernel > MAX_WINDOW_VALUE) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "the window has the size %lld; expected 1 to %lld",
                       (long long)kernel, (long long)MAX_WINDOW_VALUE);
    }
    int64_t span = (kernel - 1) * window->dilations[i] + 1;
    if (params->auto_pad == TN_PAD_SAME_UPPER || params->auto_pad == TN_PAD_SAME_LOWER) {
        window->output[i] = tn_ceil_div(input, stride);
        int64_t pads = tn_max(0, (window->output[i] - 1) * stride + span - input);
        window->pads_begin[i] = (pads + (params->auto_pad == TN_PAD_SAME_LOWER)) / 2;
        window->pads_end[i] = pads - window->pads_begin[i];
        return TN_OK;
    }
    int64_t padded = input + window->pads_begin[i] + window->pads_end[i];
    int64_t room = padded - span + (params->ceil_mode ? stride - 1 : 0);
    if (room < 0) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "the window spans %lld, but the padded input only %lld",
                       (long long)span, (long long)padded);
    }
    window->output[i] = room / stride + 1;
    /* Rounding up never adds a window that starts beyond the input. */
    if (params->ceil_mode && (window->output[i] - 1) * stride >= input + window->pads_begin[i]) {
        window->output[i]--;
    }
    return TN_OK;
}

tn_status tn_window_resolve(const tn_window_params *params, const tn_tensor_desc *x,
                            const int64_t *kernel, tn_window *window) {
    int rank = x->rank - 2;
    if (rank < 1 || rank > TN_WINDOW_RANK) {
        return TN_FAIL(rank < 1 ? TN_SHAPE_MISMATCH : TN_UNSUPPORTED,
                       "the input has rank %d; expected 3 to 5: batch, channels and spatial axes",
                       x->rank);
    }
    if (params->rank && params->rank != rank) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "the input has %d spatial axes, but the attributes %d",
                       rank, params->rank);
    }
    *window = (tn_window){{1, 1, 1}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}, {0}, {0}};
    for (int axis = 0; axis < rank; axis++) {
        int i = TN_WINDOW_RANK - rank + axis;
        if (kernel && params->kernel[axis] && tn_sizes_differ(kernel[axis], params->kernel[axis])) {
            return TN_FAIL(TN_SHAPE_MISMATCH, "'kernel_shape' has %lld where the filter has %lld",
                           (long long)params->kernel[axis], (long long)kernel[axis]);
        }
        window->input[i] = x->shape[2 + axis];
        window->kernel[i] = kernel ? kernel[axis] : params->kernel[axis];
        window->strides[i] = params->strides[axis];
        window->dilations[i] = params->dilations[axis];
        window->pads_begin[i] = params->pads_begin[axis];
        window->pads_end[i] = params->pads_end[axis];
        TN_TRY(resolve_axis(params, window, i));
    }
    return TN_OK;
}

void tn_window_output_shape(const tn_window *window, const tn_tensor_desc *x, int64_t channels,
                            tn_tensor_desc *y) {
    y->rank = x->rank;
    y->shape[0] = x->shape[0];
    y->shape[1] = channels;
    for (int axis = 2; axis < x->rank; axis++) {
        y->shape[axis] = window->output[TN_WINDOW_RANK - x->rank + axis];
    }
}
