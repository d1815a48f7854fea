/* LSTM: its attributes, types and shapes. */
#include "ops/lstm.h"

#include "ops/checks.h"
#include "ops/registry.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* Takes the next entry of activation_alpha or activation_beta, if there is one. */
static float next_float(const tn_node *node, const char *name, size_t *used, float fallback) {
    const tn_attribute *list = tn_node_attribute(node, name);
    return list && *used < list->count ? list->value.floats[(*used)++] : fallback;
}

static tn_status parse_activation(const tn_node *node, const char *name, size_t used[2],
                                  tn_activation *activation) {
    if (strcasecmp(name, "Sigmoid") == 0) {
        activation->kind = TN_ACTIVATION_SIGMOID;
    } else if (strcasecmp(name, "Tanh") == 0) {
        activation->kind = TN_ACTIVATION_TANH;
    } else if (strcasecmp(name, "Relu") == 0) {
        *activation = (tn_activation){TN_ACTIVATION_CLIP, 0, INFINITY};
    } else if (strcasecmp(name, "LeakyRelu") == 0) {
        activation->kind = TN_ACTIVATION_LEAKY_RELU;
        activation->alpha = next_float(node, "activation_alpha", &used[0], 0.01F);
    } else if (strcasecmp(name, "HardSigmoid") == 0) {
        activation->kind = TN_ACTIVATION_HARD_SIGMOID;
        activation->alpha = next_float(node, "activation_alpha", &used[0], 0.2F);
        activation->beta = next_float(node, "activation_beta", &used[1], 0.5F);
    } else {
        return TN_FAIL(TN_UNSUPPORTED,
                       "the activation '%s' is not supported; expected Sigmoid, Tanh, Relu, "
                       "LeakyRelu or HardSigmoid",
                       name);
    }
    return TN_OK;
}

static tn_status parse(const tn_node *node, void *parsed) {
    static const char *const defaults[] = {"Sigmoid", "Tanh", "Tanh"};
    tn_lstm_params *params = parsed;
    const char *direction = tn_node_string(node, "direction", "forward");
    params->directions = strcmp(direction, "bidirectional") == 0 ? 2 : 1;
    params->reverse = strcmp(direction, "reverse") == 0;
    if (params->directions == 1 && !params->reverse && strcmp(direction, "forward") != 0) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "'direction' is '%s'; expected forward, reverse or bidirectional",
                       direction);
    }
    params->batch_first = tn_node_int(node, "layout", 0) != 0;
    params->hidden_size = tn_node_int(node, "hidden_size", TN_UNKNOWN);
    const tn_attribute *names = tn_node_attribute(node, "activations");
    if (names && names->count != 3 * (size_t)params->directions) {
        return TN_FAIL(TN_INVALID_MODEL, "'activations' has %zu entries; expected 3 per direction",
                       names->count);
    }
    size_t used[2] = {0, 0};
    for (int i = 0; i < 3 * params->directions; i++) {
        tn_lstm_cell *cell = &params->cells[i / 3];
        cell->clip = tn_node_float(node, "clip", INFINITY);
        cell->input_forget = tn_node_int(node, "input_forget", 0) != 0;
        TN_TRY(parse_activation(node, names ? names->value.strings[i] : defaults[i % 3], used,
                                &cell->activations[i % 3]));
    }
    return TN_OK;
}

static tn_status infer_types(tn_call *call) {
    tn_dtype dtype = call->inputs[0].dtype;
    if (dtype != TN_F32) {
        return TN_FAIL(TN_UNSUPPORTED, "input 0 is %s; only f32 is supported",
                       tn_dtype_name(dtype));
    }
    for (size_t i = 1; i < call->input_count; i++) {
        TN_TRY(tn_require_type(call, i, TN_TYPE(i == TN_LSTM_LENGTHS ? TN_I32 : dtype)));
    }
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].dtype = dtype;
    }
    return TN_OK;
}

static tn_tensor_desc shaped(tn_dtype dtype, int rank, int64_t a, int64_t b, int64_t c) {
    return (tn_tensor_desc){.dtype = dtype, .rank = rank, .shape = {a, b, c}};
}

static int64_t times(int64_t factor, int64_t size) {
    return size == TN_UNKNOWN ? TN_UNKNOWN : factor * size;
}

static tn_status infer_shapes(tn_call *call) {
    const tn_lstm_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[TN_LSTM_X];
    TN_TRY(tn_require_rank(call, TN_LSTM_X, 3, 3));
    TN_TRY(tn_require_rank(call, TN_LSTM_R, 3, 3));
    int64_t size = call->inputs[TN_LSTM_R].shape[2];
    if (tn_sizes_differ(size, params->hidden_size)) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "'hidden_size' is %lld, but R has %lld columns",
                       (long long)params->hidden_size, (long long)size);
    }
    int64_t ways = params->directions;
    int64_t batch = x->shape[!params->batch_first];
    tn_tensor_desc state = params->batch_first ? shaped(x->dtype, 3, batch, ways, size)
                                               : shaped(x->dtype, 3, ways, batch, size);
    const tn_tensor_desc expected[TN_LSTM_INPUTS] = {
        *x,
        shaped(x->dtype, 3, ways, times(4, size), x->shape[2]),
        shaped(x->dtype, 3, ways, times(4, size), size),
        shaped(x->dtype, 2, ways, times(8, size), 0),
        shaped(TN_I32, 1, batch, 0, 0),
        state,
        state,
        shaped(x->dtype, 2, ways, times(3, size), 0)};
    for (size_t i = 1; i < call->input_count; i++) {
        if (tn_call_has_input(call, i) && tn_shapes_differ(&call->inputs[i], &expected[i])) {
            return TN_FAIL(TN_SHAPE_MISMATCH, "input %zu is %s; expected %s", i,
                           tn_desc_format(&call->inputs[i]).text,
                           tn_desc_format(&expected[i]).text);
        }
    }
    for (size_t i = 0; i < call->output_count; i++) {
        tn_copy_shape(&call->outputs[i], &state);
    }
    tn_tensor_desc *y = &call->outputs[0];
    y->rank = 4;
    y->shape[0] = x->shape[0];
    y->shape[1] = params->batch_first ? x->shape[1] : ways;
    y->shape[2] = params->batch_first ? ways : batch;
    y->shape[3] = size;
    return TN_OK;
}

static const tn_attribute_spec attributes[] = {
    {.name = "activation_alpha", .type = TN_ATTRIBUTE_FLOATS},
    {.name = "activation_beta", .type = TN_ATTRIBUTE_FLOATS},
    {.name = "activations", .type = TN_ATTRIBUTE_STRINGS},
    {.name = "clip", .type = TN_ATTRIBUTE_FLOAT},
    {.name = "direction", .type = TN_ATTRIBUTE_STRING},
    {.name = "hidden_size", .type = TN_ATTRIBUTE_INT},
    {.name = "input_forget", .type = TN_ATTRIBUTE_INT},
    {.name = "layout", .type = TN_ATTRIBUTE_INT, .first_opset = 14},
    {0},
};

const tn_op tn_lstm_ops[] = {
    {.name = "LSTM",
     .first_opset = 7,
     .flags = TN_OP_OPTIONAL_OUTPUTS,
     .min_inputs = 3,
     .max_inputs = TN_LSTM_INPUTS,
     .max_outputs = 3,
     .attributes = attributes,
     .params_size = sizeof(tn_lstm_params),
     .parse = parse,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = tn_lstm_algorithms},
    {0},
};
