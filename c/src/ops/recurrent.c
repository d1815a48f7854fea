/* RNN, GRU and LSTM: their attributes, types and shapes. */
#include "ops/recurrent.h"

#include "ops/checks.h"

#include <math.h>
#include <strings.h>

/* Takes the next entry of activation_alpha or activation_beta, if there is one. */
static float next_float(const tn_node *node, const char *name, size_t *used, float fallback) {
    const tn_attribute *list = tn_node_attribute(node, name);
    return list && *used < list->count ? list->value.floats[(*used)++] : fallback;
}

#define ACTIVATION(kind, alpha, beta)                                                              \
    {                                                                                              \
        .activation = {TN_ACTIVATION_##kind, (alpha), (beta)}                                      \
    }
#define FUNCTION(kind, first, second)                                                              \
    {.function = TN_FUNCTION_##kind, .alpha = (first), .beta = (second)}

static const struct {
    const char *name;
    int parameters; /* it takes alpha, or alpha and beta */
    tn_formula formula;
} activations[] = {
    {"Sigmoid", 0, ACTIVATION(SIGMOID, 0, 0)},
    {"Tanh", 0, ACTIVATION(TANH, 0, 0)},
    {"Relu", 0, ACTIVATION(CLIP, 0, INFINITY)},
    {"LeakyRelu", 1, ACTIVATION(LEAKY_RELU, 0.01F, 0)},
    {"HardSigmoid", 2, ACTIVATION(HARD_SIGMOID, 0.2F, 0.5F)},
    {"Affine", 2, FUNCTION(AFFINE, 1, 0)},
    {"ThresholdedRelu", 1, FUNCTION(THRESHOLDED_RELU, 1, 0)},
    {"ScaledTanh", 2, FUNCTION(SCALED_TANH, 1, 1)},
    {"Elu", 1, FUNCTION(ELU, 1, 0)},
    {"Softsign", 0, FUNCTION(SOFTSIGN, 0, 0)},
    {"Softplus", 0, FUNCTION(SOFTPLUS, 0, 0)},
};

static tn_status parse_activation(const tn_node *node, const char *name, size_t used[2],
                                  tn_formula *formula) {
    const size_t count = sizeof activations / sizeof *activations;
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(name, activations[i].name) != 0) {
            continue;
        }
        *formula = activations[i].formula;
        bool fusable = formula->function == TN_FUNCTION_ACTIVATION;
        float *alpha = fusable ? &formula->activation.alpha : &formula->alpha;
        float *beta = fusable ? &formula->activation.beta : &formula->beta;
        if (activations[i].parameters > 0) {
            *alpha = next_float(node, "activation_alpha", &used[0], *alpha);
        }
        if (activations[i].parameters > 1) {
            *beta = next_float(node, "activation_beta", &used[1], *beta);
        }
        return TN_OK;
    }
    tn_error_set("the activation '%s' is not supported; expected one of", name);
    for (size_t i = 0; i < count; i++) {
        tn_error_append(" %s", activations[i].name);
    }
    return TN_UNSUPPORTED;
}

static tn_status parse(const tn_node *node, void *parsed) {
    static const char *const directions[] = {"forward", "reverse", "bidirectional", NULL};
    tn_recurrent_params *params = parsed;
    tn_cell_kind kind = *(const tn_cell_kind *)node->op->data;
    int direction = 0;
    TN_TRY(tn_read_choice(node, "direction", directions, &direction));
    params->directions = direction == 2 ? 2 : 1;
    params->reverse = direction == 1;
    params->batch_first = tn_node_int(node, "layout", 0) != 0;
    params->hidden_size = tn_node_int(node, "hidden_size", TN_UNKNOWN);
    params->cells[0] = params->cells[1] =
        (tn_cell){.kind = kind,
                  .clip = tn_node_float(node, "clip", INFINITY),
                  .input_forget = tn_node_int(node, "input_forget", 0) != 0,
                  .linear_before_reset = tn_node_int(node, "linear_before_reset", 0) != 0};
    size_t each = kind == TN_CELL_RNN ? 1 : kind - 1;
    size_t count = each * (size_t)params->directions;
    const tn_attribute *names = tn_node_attribute(node, "activations");
    /* RNN's own default lists two, whatever the direction. */
    if (names && names->count != count && !(kind == TN_CELL_RNN && names->count == 2)) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "'activations' has %zu entries; expected %zu per direction", names->count,
                       each);
    }
    size_t used[2] = {0, 0};
    for (size_t i = 0; i < count; i++) {
        const char *fallback = i % each == 0 && kind != TN_CELL_RNN ? "Sigmoid" : "Tanh";
        TN_TRY(parse_activation(node, names ? names->value.strings[i] : fallback, used,
                                &params->cells[i / each].activations[i % each]));
    }
    return TN_OK;
}

static tn_status infer_types(tn_call *call) {
    tn_dtype dtype = call->inputs[0].dtype;
    TN_TRY(tn_require_type(call, 0, TN_FLOAT_TYPES));
    for (size_t i = tn_recurrent_has_bytes(call) ? TN_RECURRENT_BIAS : 1;
         i < call->input_count && i < TN_RECURRENT_INPUTS; i++) {
        TN_TRY(tn_require_type(call, i, TN_TYPE(i == TN_RECURRENT_LENGTHS ? TN_I32 : dtype)));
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
    const tn_recurrent_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[TN_RECURRENT_X];
    TN_TRY(tn_require_rank(call, TN_RECURRENT_X, 3, 3));
    TN_TRY(tn_require_rank(call, TN_RECURRENT_R, 3, 3));
    int64_t size = call->inputs[TN_RECURRENT_R].shape[2];
    if (tn_sizes_differ(size, params->hidden_size)) {
        return TN_FAIL(TN_SHAPE_MISMATCH, "'hidden_size' is %lld, but R has %lld columns",
                       (long long)params->hidden_size, (long long)size);
    }
    int64_t gates = params->cells[0].kind;
    int64_t ways = params->directions;
    int64_t batch = x->shape[!params->batch_first];
    tn_tensor_desc state = params->batch_first ? shaped(x->dtype, 3, batch, ways, size)
                                               : shaped(x->dtype, 3, ways, batch, size);
    const tn_tensor_desc expected[TN_RECURRENT_INPUTS] = {
        *x,
        shaped(x->dtype, 3, ways, times(gates, size), x->shape[2]),
        shaped(x->dtype, 3, ways, times(gates, size), size),
        shaped(x->dtype, 2, ways, times(2 * gates, size), 0),
        shaped(TN_I32, 1, batch, 0, 0),
        state,
        state,
        shaped(x->dtype, 2, ways, times(3, size), 0)};
    for (size_t i = 1; i < call->input_count && i < TN_RECURRENT_INPUTS; i++) {
        if (tn_call_has_input(call, i) && tn_shapes_differ(&call->inputs[i], &expected[i])) {
            return TN_FAIL(TN_SHAPE_MISMATCH, "input %zu is %s; expected %s", i,
                           tn_desc_format(&call->inputs[i]).text,
                           tn_desc_format(&expected[i]).text);
        }
    }
    for (size_t i = TN_RECURRENT_INPUTS; i < call->input_count; i++) {
        const tn_tensor_desc like = shaped(call->inputs[i].dtype, call->inputs[i].rank == 1 ? 1 : 2,
                                           ways, times(gates, size), 0);
        TN_TRY(tn_require_shape("a scale or a zero point", &call->inputs[i], &like));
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

#define ATTRIBUTES                                                                                 \
    {.name = "activation_alpha", .type = TN_ATTRIBUTE_FLOATS},                                     \
        {.name = "activation_beta", .type = TN_ATTRIBUTE_FLOATS},                                  \
        {.name = "activations", .type = TN_ATTRIBUTE_STRINGS},                                     \
        {.name = "clip", .type = TN_ATTRIBUTE_FLOAT},                                              \
        {.name = "direction", .type = TN_ATTRIBUTE_STRING},                                        \
        {.name = "hidden_size", .type = TN_ATTRIBUTE_INT},                                         \
        {.name = "layout", .type = TN_ATTRIBUTE_INT, .first_opset = 14}

/* RNN has all but the first. */
static const tn_attribute_spec gru_attributes[] = {
    {.name = "linear_before_reset", .type = TN_ATTRIBUTE_INT}, ATTRIBUTES, {0}};
static const tn_attribute_spec lstm_attributes[] = {
    {.name = "input_forget", .type = TN_ATTRIBUTE_INT}, ATTRIBUTES, {0}};

#define RECURRENT(op_name, kind, inputs, outputs, specs, more_flags)                               \
    {.name = (op_name),                                                                            \
     .first_opset = 7,                                                                             \
     .flags = TN_OP_OPTIONAL_OUTPUTS | (more_flags),                                               \
     .min_inputs = 3,                                                                              \
     .max_inputs = (inputs),                                                                       \
     .max_outputs = (outputs),                                                                     \
     .attributes = (specs),                                                                        \
     .data = &(const tn_cell_kind){kind},                                                          \
     .params_size = sizeof(tn_recurrent_params),                                                   \
     .parse = parse,                                                                               \
     .infer_types = infer_types,                                                                   \
     .infer_shapes = infer_shapes,                                                                 \
     .algorithms = tn_recurrent_algorithms}

const tn_op tn_recurrent_ops[] = {
    RECURRENT("RNN", TN_CELL_RNN, TN_RECURRENT_MEMORY, 2, gru_attributes + 1, 0),
    RECURRENT("GRU", TN_CELL_GRU, TN_RECURRENT_MEMORY, 2, gru_attributes, 0),
    RECURRENT("LSTM", TN_CELL_LSTM, TN_RECURRENT_INPUTS, 3, lstm_attributes, 0),
    RECURRENT("QuantizedLSTM", TN_CELL_LSTM, TN_RECURRENT_INPUTS + 4, 3, lstm_attributes,
              TN_OP_INTERNAL),
    {0},
};
