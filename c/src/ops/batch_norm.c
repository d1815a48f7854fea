#include "kernels/elementwise.h"
#include "kernels/normalize.h"
#include "kernels/wide.h"
#include "ops/lines.h"
#include "ops/normalization.h"
#include "tensor/convert.h"
#include "tensor/indexing.h"

#include <math.h>

/* So many results are still in the L1 cache for their activation. */
#define CACHED_FLOATS 2048

enum {
    X,
    SCALE,
    BIAS,
    MEAN,
    VARIANCE,
    INPUTS
};
enum {
    Y,
    RUNNING_MEAN,
    RUNNING_VARIANCE
};

static tn_status parse(const tn_node *node, void *params) {
    bool training = tn_node_int(node, "training_mode", 0) != 0;
    for (size_t i = RUNNING_MEAN; i < node->output_count; i++) {
        if (node->outputs[i] && node->opset < 14) {
            return TN_FAIL(TN_UNSUPPORTED, "the outputs for training need opset 14 or later");
        }
        if (node->outputs[i] && (!training || i > RUNNING_VARIANCE)) {
            return TN_FAIL(TN_INVALID_MODEL,
                           "expected one output, or up to three with training_mode");
        }
    }
    *(tn_batch_norm_params *)params = (tn_batch_norm_params){
        .epsilon = tn_node_float(node, "epsilon", 1e-5F),
        .momentum = tn_node_float(node, "momentum", 0.9F),
        .training = training,
        .per_element = tn_node_int(node, "spatial", 1) == 0,
    };
    return TN_OK;
}

static tn_status infer_types(tn_call *call) {
    for (size_t i = X; i < INPUTS; i++) {
        TN_TRY(tn_require_type(call, i, TN_FLOAT_TYPES));
    }
    TN_TRY(tn_require_same_type(call, SCALE, MEAN));
    TN_TRY(tn_require_same_type(call, MEAN, INPUTS));
    for (size_t i = Y; i < call->output_count; i++) {
        call->outputs[i].dtype = call->inputs[i == Y ? X : MEAN].dtype;
    }
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    const tn_batch_norm_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[X];
    TN_TRY(tn_require_rank(call, X, 1, TN_MAX_RANK));
    /* A vector has one channel. */
    tn_tensor_desc expected = {.rank = params->per_element && x->rank > 1 ? x->rank - 1 : 1,
                               .shape = {1}};
    for (int axis = 0; axis < expected.rank && axis + 1 < x->rank; axis++) {
        expected.shape[axis] = x->shape[axis + 1];
    }
    for (size_t i = SCALE; i < INPUTS; i++) {
        const tn_tensor_desc *input = &call->inputs[i];
        bool differs = input->rank != expected.rank;
        for (int axis = 0; !differs && axis < expected.rank; axis++) {
            differs = tn_sizes_differ(input->shape[axis], expected.shape[axis]);
        }
        if (differs) {
            expected.dtype = input->dtype;
            return TN_FAIL(TN_SHAPE_MISMATCH, "input %zu is %s, expected %s", i,
                           tn_desc_format(input).text, tn_desc_format(&expected).text);
        }
    }
    for (size_t i = Y; i < call->output_count; i++) {
        tn_copy_shape(&call->outputs[i], i == Y ? x : &expected);
    }
    return TN_OK;
}

/* A line holds one element of each channel. */
static tn_status prepare(tn_call *call) {
    const tn_batch_norm_params *params = call->params;
    tn_tensor_desc *x = &call->inputs[X];
    for (size_t i = params->per_element ? X : SCALE; i < INPUTS; i++) {
        tn_desc_set_contiguous(&call->inputs[i]);
    }
    tn_lines *lines = call->state;
    *lines = tn_lines_prepare(
        x, tn_axis_range(1, params->per_element ? x->rank : (int)tn_min(x->rank, 2)));
    tn_desc_set_dense_like(&call->outputs[Y], x);
    /* Room for a line, and for each of the other inputs. */
    call->workspace_size = INPUTS * (size_t)lines->length * sizeof(double);
    return TN_OK;
}

static bool vector_usable(const tn_call *call) {
    const tn_batch_norm_params *params = call->params;
    return !params->training && call->inputs[X].dtype == TN_F32 &&
           call->inputs[SCALE].dtype == TN_F32 && call->inputs[MEAN].dtype == TN_F32;
}

static void normalize_floats(const tn_call *call, int64_t line, int64_t offset,
                             tn_line_block block) {
    (void)line;
    const tn_formula formula = {.function = TN_FUNCTION_ACTIVATION,
                                .activation =
                                    ((const tn_batch_norm_params *)call->params)->activation};
    /* A run in memory is a line, or else one channel of all the lines. */
    const bool by_lines = block.stride == 1;
    const int64_t runs = by_lines ? block.count : block.length;
    tn_elementwise_rows rows = {.count = by_lines ? block.length : block.count,
                                .y_stride = by_lines ? block.length : block.stride};
    for (int64_t first = 0; first < runs; first += rows.rows) {
        const int64_t at = offset + first * rows.y_stride;
        const int64_t channel = by_lines ? 0 : first;
        rows.rows = tn_min(runs - first, tn_ceil_div(CACHED_FLOATS, tn_max(rows.count, 1)));
        rows.y = (float *)call->outputs[Y].data + at;
        rows.a = (tn_operand_rows){rows.y, rows.y_stride, false};
        *(by_lines ? &block.count : &block.length) = rows.rows;
        tn_select_normalize_kernels()->affine(rows.y, (const float *)call->inputs[X].data + at,
                                              block,
                                              (const float *)call->inputs[MEAN].data + channel,
                                              (const float *)call->workspace + channel,
                                              (const float *)call->inputs[BIAS].data + channel);
        if (formula.activation.kind != TN_ACTIVATION_IDENTITY) {
            tn_select_elementwise_kernels()->by_function[formula.function](&formula, &rows);
        }
    }
}

static tn_status vector_run(const tn_call *call) {
    const tn_batch_norm_params *params = call->params;
    const tn_lines *lines = call->state;
    const float *scale = call->inputs[SCALE].data;
    const float *variance = call->inputs[VARIANCE].data;
    float *factors = call->workspace;
    for (int64_t i = 0; i < lines->length; i++) {
        factors[i] = scale[i] / sqrtf(variance[i] + params->epsilon);
    }
    tn_lines_visit(call, lines, normalize_floats);
    return TN_OK;
}

/* An input's elements as doubles; for X, the line that was loaded last. */
static double *widened(const tn_call *call, size_t input) {
    return (double *)call->workspace + (int64_t)input * ((const tn_lines *)call->state)->length;
}

static double *load_line(const tn_call *call, int64_t line) {
    const tn_lines *lines = call->state;
    const tn_tensor_desc *x = &call->inputs[X];
    tn_widen(TN_F64, widened(call, X), x->dtype, tn_desc_element(x, tn_line_start(lines, line)),
             lines->inner, lines->length);
    return widened(call, X);
}

/* Puts the batch's own MEAN or VARIANCE in place of the input's, and stores the running value. */
static void measure(const tn_call *call, size_t input, size_t output) {
    double momentum = ((const tn_batch_norm_params *)call->params)->momentum;
    const tn_lines *lines = call->state;
    int64_t count = lines->outer * lines->inner;
    const double *mean = widened(call, MEAN);
    double *moment = widened(call, input);
    for (int64_t i = 0; i < lines->length; i++) {
        moment[i] = 0;
    }
    for (int64_t line = 0; line < count; line++) {
        const double *x = load_line(call, line);
        for (int64_t i = 0; i < lines->length; i++) {
            moment[i] += input == MEAN ? x[i] : (x[i] - mean[i]) * (x[i] - mean[i]);
        }
    }
    double *running = widened(call, X);
    tn_convert(TN_F64, running, call->inputs[input].dtype, call->inputs[input].data, lines->length);
    for (int64_t i = 0; i < lines->length; i++) {
        moment[i] /= (double)count;
        running[i] = running[i] * momentum + moment[i] * (1 - momentum);
    }
    if (tn_call_has_output(call, output)) {
        tn_convert(call->outputs[output].dtype, call->outputs[output].data, TN_F64, running,
                   lines->length);
    }
}

static tn_status wide_run(const tn_call *call) {
    const tn_batch_norm_params *params = call->params;
    const tn_lines *lines = call->state;
    for (size_t i = SCALE; i < INPUTS; i++) {
        tn_convert(TN_F64, widened(call, i), call->inputs[i].dtype, call->inputs[i].data,
                   lines->length);
    }
    if (params->training) {
        measure(call, MEAN, RUNNING_MEAN);
        measure(call, VARIANCE, RUNNING_VARIANCE);
    }
    double *scale = widened(call, SCALE);
    const double *mean = widened(call, MEAN);
    const double *bias = widened(call, BIAS);
    for (int64_t i = 0; i < lines->length; i++) {
        scale[i] /= sqrt(widened(call, VARIANCE)[i] + params->epsilon);
    }
    const tn_tensor_desc *y = &call->outputs[Y];
    for (int64_t line = 0; line < lines->outer * lines->inner; line++) {
        double *values = load_line(call, line);
        for (int64_t i = 0; i < lines->length; i++) {
            values[i] = (values[i] - mean[i]) * scale[i] + bias[i];
        }
        tn_narrow(y->dtype, tn_desc_element(y, tn_line_start(lines, line)), lines->inner, TN_F64,
                  values, lines->length);
    }
    return TN_OK;
}

#define VECTOR                                                                                     \
    {.name = "vector",                                                                             \
     .flags = TN_ALGORITHM_STRIDED,                                                                \
     .state_size = sizeof(tn_lines),                                                               \
     .usable = vector_usable,                                                                      \
     .prepare = prepare,                                                                           \
     .run = vector_run}

static const tn_algorithm fused_algorithms[] = {VECTOR, {0}};

static const tn_algorithm algorithms[] = {
    VECTOR,
    {.name = "naive",
     .flags = TN_ALGORITHM_STRIDED | TN_ALGORITHM_NAIVE,
     .state_size = sizeof(tn_lines),
     .prepare = prepare,
     .run = wide_run},
    {0},
};

static const tn_attribute_spec attributes[] = {
    {"epsilon", TN_ATTRIBUTE_FLOAT, false, 0, 0},
    {"momentum", TN_ATTRIBUTE_FLOAT, false, 0, 0},
    {"spatial", TN_ATTRIBUTE_INT, false, 0, 8},
    {"training_mode", TN_ATTRIBUTE_INT, false, 14, 0},
    {0},
};

const tn_op tn_batch_norm_ops[] = {
    {.name = "BatchNormalization",
     .first_opset = 7, /* before it, training was the default */

     .min_inputs = INPUTS,
     .max_inputs = INPUTS,
     .max_outputs = 5,
     .attributes = attributes,
     .params_size = sizeof(tn_batch_norm_params),
     .parse = parse,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {.name = "FusedBatchNormalization",
     .domain = "tenon",
     .flags = TN_OP_INTERNAL,
     .min_inputs = INPUTS,
     .max_inputs = INPUTS,
     .params_size = sizeof(tn_batch_norm_params),
     .infer_shapes = infer_shapes,
     .algorithms = fused_algorithms},
    {0},
};

const tn_op *const tn_fused_batch_norm_op = &tn_batch_norm_ops[1];
