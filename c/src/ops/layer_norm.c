/* LayerNormalization, and RMSNormalization under its own name and ONNX Runtime's. */
#include "kernels/normalize.h"
#include "kernels/wide.h"
#include "ops/lines.h"
#include "ops/normalization.h"
#include "tensor/convert.h"
#include "tensor/indexing.h"

#include <inttypes.h>
#include <math.h>

enum {
    X,
    SCALE,
    BIAS
};
enum {
    Y,
    MEAN,
    INVERSE_DEVIATION
};

/* How much goes to the kernel at once. */
#define MOST_ROWS 16
#define CACHED_ELEMENTS 2048

static tn_status parse(const tn_node *node, void *params) {
    int64_t stash_type = tn_node_int(node, "stash_type", TN_F32);
    if (stash_type != TN_F32 && stash_type != TN_BF16 && stash_type != TN_F64) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "stash_type is %" PRId64 ", expected 1 (f32), 11 (f64) or 16 (bf16)",
                       stash_type);
    }
    *(tn_layer_norm_params *)params = (tn_layer_norm_params){
        .axis = tn_node_int(node, "axis", -1),
        .epsilon = tn_node_float(node, "epsilon", 1e-5F),
        .stash_type = (tn_dtype)stash_type,
    };
    return TN_OK;
}

static tn_status parse_uncentered(const tn_node *node, void *params) {
    TN_TRY(parse(node, params));
    ((tn_layer_norm_params *)params)->uncentered = true;
    return TN_OK;
}

static tn_status infer_types(tn_call *call) {
    const tn_layer_norm_params *params = call->params;
    tn_dtype stash_type = params->stash_type;
    TN_TRY(tn_require_type(call, X, TN_FLOAT_TYPES));
    TN_TRY(tn_require_type(call, SCALE, TN_FLOAT_TYPES));
    TN_TRY(tn_require_same_type(call, params->uncentered ? SCALE : X, TN_VARIADIC));
    call->outputs[Y].dtype = call->inputs[SCALE].dtype;
    for (size_t i = MEAN; i < call->output_count; i++) {
        call->outputs[i].dtype = stash_type == TN_DTYPE_UNDEFINED ? TN_F32 : stash_type;
    }
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    const tn_layer_norm_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[X];
    int axis = 0;
    TN_TRY(tn_normalize_axis(params->axis, x->rank, &axis));
    for (size_t i = SCALE; tn_call_has_input(call, i); i++) {
        TN_TRY(tn_require_broadcast(&call->inputs[i], x));
    }
    tn_copy_shape(&call->outputs[Y], x);
    for (size_t i = MEAN; i < call->output_count; i++) {
        tn_lines_result_shape(&call->outputs[i], x, tn_axis_range(axis, x->rank), true);
    }
    return TN_OK;
}

/* For a call whose shapes have been inferred. */
static int first_axis(const tn_call *call) {
    int64_t axis = ((const tn_layer_norm_params *)call->params)->axis;
    return tn_valid_axis(axis, call->inputs[X].rank);
}

static void store_moments(const tn_call *call, int64_t row, double mean, double inverse_deviation) {
    bool has_mean = !((const tn_layer_norm_params *)call->params)->uncentered;
    for (size_t i = MEAN; i < call->output_count; i++) {
        const tn_tensor_desc *output = &call->outputs[i];
        if (tn_call_has_output(call, i)) {
            tn_convert(output->dtype, tn_desc_element(output, row), TN_F64,
                       i == MEAN && has_mean ? &mean : &inverse_deviation, 1);
        }
    }
}

/* Float32 with one scale and one bias for each position in a row. */
static bool vector_usable(const tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[X];
    int axis = first_axis(call);
    int64_t length = tn_desc_extent(x, axis, x->rank);
    for (size_t i = SCALE; tn_call_has_input(call, i); i++) {
        const tn_tensor_desc *input = &call->inputs[i];
        int leading = (int)tn_max(input->rank - (x->rank - axis), 0);
        if (tn_desc_count(input) != length || tn_desc_extent(input, 0, leading) != 1) {
            return false;
        }
    }
    return x->dtype == TN_F32 && call->inputs[SCALE].dtype == TN_F32 && length > 0;
}

static tn_status vector_prepare(tn_call *call) {
    tn_tensor_desc *x = &call->inputs[X];
    int axis = first_axis(call);
    /* The rows may come in any order, as long as each is contiguous. */
    bool usable = tn_desc_is_dense(x);
    int64_t length = 1;
    for (int i = x->rank - 1; i >= axis; i--) {
        usable = usable && (x->shape[i] == 1 || x->strides[i] == length);
        length *= x->shape[i];
    }
    for (size_t i = usable ? SCALE : X; tn_call_has_input(call, i); i++) {
        tn_desc_set_contiguous(&call->inputs[i]);
    }
    for (size_t i = Y; i < call->output_count; i++) {
        if (tn_call_has_output(call, i)) {
            tn_desc_set_dense_like(&call->outputs[i], x);
        }
    }
    *(tn_lines *)call->state = (tn_lines){tn_desc_extent(x, 0, axis), length, 1};
    return TN_OK;
}

static void normalize_floats(const tn_call *call, int64_t line, int64_t offset,
                             tn_line_block block) {
    const tn_layer_norm_params *params = call->params;
    const tn_normalize_kernels *kernels = tn_select_normalize_kernels();
    const float *x = (const float *)call->inputs[X].data + offset;
    const float *bias = tn_call_has_input(call, BIAS) ? call->inputs[BIAS].data : NULL;
    float *y = (float *)call->outputs[Y].data + offset;
    int64_t batch = tn_min(MOST_ROWS, tn_ceil_div(CACHED_ELEMENTS, block.length));
    for (int64_t done = 0; done < block.count; done += batch) {
        tn_moments moments[MOST_ROWS];
        tn_line_block rows = {tn_min(batch, block.count - done), block.length, 1};
        kernels->layer(params->uncentered, y + done * block.length, x + done * block.length, rows,
                       call->inputs[SCALE].data, bias, params->epsilon, moments);
        for (int64_t i = 0; call->output_count > 1 && i < rows.count; i++) {
            store_moments(call, line + done + i, moments[i].mean, moments[i].inverse_deviation);
        }
    }
}

static tn_status vector_run(const tn_call *call) {
    tn_lines_visit(call, call->state, normalize_floats);
    return TN_OK;
}

static tn_status wide_prepare(tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[X];
    call->workspace_size =
        2 * (size_t)tn_desc_extent(x, first_axis(call), x->rank) * sizeof(double);
    return TN_OK;
}

/* Reads the elements of an input that broadcast to one row of x. */
static void load_row(const tn_call *call, size_t input, int64_t row, double *values) {
    int axis = first_axis(call);
    tn_tensor_desc source = tn_desc_broadcast(&call->inputs[input], &call->inputs[X]);
    source.data = tn_desc_element(&source, tn_desc_offset(&source, 0, axis, row));
    for (int i = 0; i < axis; i++) {
        source.shape[i] = 1;
    }
    tn_tensor_desc destination = source;
    destination.dtype = TN_F64;
    destination.data = values;
    tn_desc_set_contiguous(&destination);
    tn_convert_tensor(NULL, &destination, &source);
}

static void normalize_wide(const tn_call *call, int64_t row, int64_t length) {
    const tn_layer_norm_params *params = call->params;
    double *values = call->workspace;
    double *operand = values + length;
    load_row(call, X, row, values);
    double mean = 0;
    double variance = 0;
    for (int64_t i = 0; i < length && !params->uncentered; i++) {
        mean += values[i];
    }
    mean /= (double)length;
    for (int64_t i = 0; i < length; i++) {
        variance += (values[i] - mean) * (values[i] - mean);
    }
    double inverse_deviation = 1 / sqrt(variance / (double)length + params->epsilon);
    store_moments(call, row, mean, inverse_deviation);
    load_row(call, SCALE, row, operand);
    for (int64_t i = 0; i < length; i++) {
        values[i] = (values[i] - mean) * inverse_deviation * operand[i];
    }
    if (tn_call_has_input(call, BIAS)) {
        load_row(call, BIAS, row, operand);
        tn_wide_apply(&(tn_formula){.function = TN_FUNCTION_ADD}, TN_F64, values, values, operand,
                      length);
    }
    const tn_tensor_desc *y = &call->outputs[Y];
    tn_convert(y->dtype, tn_desc_element(y, row * length), TN_F64, values, length);
}

static tn_status wide_run(const tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[X];
    int64_t rows = tn_desc_extent(x, 0, first_axis(call));
    int64_t length = tn_desc_extent(x, first_axis(call), x->rank);
    for (int64_t row = 0; row < rows; row++) {
        if (length == 0) {
            store_moments(call, row, NAN, NAN);
        } else {
            normalize_wide(call, row, length);
        }
    }
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "vector",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(tn_lines),
     .usable = vector_usable,
     .prepare = vector_prepare,
     .run = vector_run},
    {.name = "naive",
     .flags = TN_ALGORITHM_STRIDED | TN_ALGORITHM_NAIVE,
     .prepare = wide_prepare,
     .run = wide_run},
    {0},
};

static const tn_attribute_spec attributes[] = {
    {"axis", TN_ATTRIBUTE_INT, false, 0, 0},
    {"epsilon", TN_ATTRIBUTE_FLOAT, false, 0, 0},
    {"stash_type", TN_ATTRIBUTE_INT, false, 0, 0},
    {0},
};

#define NORMALIZATION                                                                              \
    .min_inputs = 2, .attributes = attributes, .params_size = sizeof(tn_layer_norm_params),        \
    .infer_types = infer_types, .infer_shapes = infer_shapes, .algorithms = algorithms

const tn_op tn_layer_norm_ops[] = {
    /* ONNX has it from opset 17, but ONNX Runtime's optimizers write it into files of any. */
    {.name = "LayerNormalization",
     .max_inputs = 3,
     .max_outputs = 3,
     .parse = parse,
     NORMALIZATION},
    {.name = "RMSNormalization",
     .first_opset = 23,
     .max_inputs = 2,
     .parse = parse_uncentered,
     NORMALIZATION},
    /* Not ONNX's, but exporters write it in that domain. */
    {.name = "SimplifiedLayerNormalization",
     .max_inputs = 2,
     .max_outputs = 2,
     .parse = parse_uncentered,
     NORMALIZATION},
    {0},
};
