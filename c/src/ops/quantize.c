/* QuantizeLinear and DequantizeLinear. `saturate` bears only on 8-bit
 * floats, so it is ignored. */
#include "ops/quantize.h"

#include "ops/registry.h"
#include "tensor/convert.h"

#include <inttypes.h>
#include <math.h>

/* Elements that are worth a task, and that the general algorithm converts at a time. */
#define GRAIN 16384
#define CHUNK 256

enum {
    REAL_TYPES = TN_TYPE(TN_F16) | TN_TYPE(TN_BF16) | TN_TYPE(TN_F32),
    STORED_TYPES = TN_BYTE_TYPES | TN_TYPE(TN_I16) | TN_TYPE(TN_U16) | TN_TYPE(TN_I32)
};

tn_quantization tn_read_quantization(const tn_call *call, tn_dtype dtype, size_t scale,
                                     size_t zero) {
    return tn_quantization_of(
        dtype, tn_call_has_input(call, scale) ? (float)tn_read_double(&call->inputs[scale]) : 1,
        tn_call_has_input(call, zero) ? (int32_t)tn_read_double(&call->inputs[zero]) : 0);
}

static bool quantizes(const tn_node *node) {
    return *(const bool *)node->op->data;
}

static tn_status read_type(const tn_node *node, const char *name, unsigned types, tn_dtype *dtype) {
    const int64_t number = tn_node_int(node, name, TN_DTYPE_UNDEFINED);
    if (number != TN_DTYPE_UNDEFINED && !tn_type_is_among(number, types)) {
        return TN_FAIL(TN_UNSUPPORTED, "'%s' is ONNX's type %" PRId64 "; expected %s", name, number,
                       types == REAL_TYPES ? "f16, bf16 or f32" : "i8, u8, i16, u16 or i32");
    }
    *dtype = (tn_dtype)number;
    return TN_OK;
}

static tn_status parse(const tn_node *node, void *given) {
    tn_quantize_params *params = given;
    params->axis = tn_node_int(node, "axis", 1);
    TN_TRY(tn_read_bounded(node, "block_size", 0, 0, INT64_MAX, &params->block_size));
    TN_TRY(read_type(node, "precision", REAL_TYPES, &params->precision));
    return read_type(node, "output_dtype", quantizes(node) ? STORED_TYPES : REAL_TYPES,
                     &params->output_dtype);
}

static tn_status check_zero_type(const tn_call *call, tn_dtype stored) {
    if (tn_call_has_input(call, TN_QUANTIZE_ZERO) &&
        call->inputs[TN_QUANTIZE_ZERO].dtype != stored) {
        return TN_FAIL(TN_TYPE_MISMATCH, "the zero point is %s; expected the integers' type, %s",
                       tn_dtype_name(call->inputs[TN_QUANTIZE_ZERO].dtype), tn_dtype_name(stored));
    }
    return TN_OK;
}

static tn_status infer_quantize_types(tn_call *call) {
    const tn_dtype asked = ((const tn_quantize_params *)call->params)->output_dtype;
    TN_TRY(tn_require_type(call, 0, REAL_TYPES | TN_TYPE(TN_I32)));
    TN_TRY(tn_require_type(call, TN_QUANTIZE_SCALE, REAL_TYPES | TN_TYPE(TN_I32)));
    TN_TRY(tn_require_type(call, TN_QUANTIZE_ZERO, STORED_TYPES));
    const tn_dtype implied =
        tn_call_has_input(call, TN_QUANTIZE_ZERO) ? call->inputs[TN_QUANTIZE_ZERO].dtype : TN_U8;
    call->outputs[0].dtype = asked ? asked : implied;
    return check_zero_type(call, call->outputs[0].dtype);
}

static tn_status infer_dequantize_types(tn_call *call) {
    const tn_dtype asked = ((const tn_quantize_params *)call->params)->output_dtype;
    TN_TRY(tn_require_type(call, 0, STORED_TYPES));
    TN_TRY(tn_require_type(call, TN_QUANTIZE_SCALE, REAL_TYPES));
    call->outputs[0].dtype = asked ? asked : call->inputs[TN_QUANTIZE_SCALE].dtype;
    return check_zero_type(call, call->inputs[0].dtype);
}

static bool may_be_single(const tn_tensor_desc *desc) {
    return desc->rank == 0 || (desc->rank == 1 && !tn_sizes_differ(desc->shape[0], 1));
}

static tn_status check_scale(const tn_call *call) {
    const tn_quantize_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    const tn_tensor_desc *scale = &call->inputs[TN_QUANTIZE_SCALE];
    int axis = 0;
    if (may_be_single(scale)) {
        return TN_OK;
    }
    TN_TRY(tn_normalize_axis(params->axis, x->rank, &axis));
    const int64_t size = x->shape[axis];
    if (params->block_size == 0) {
        if (scale->rank > 1 || tn_sizes_differ(scale->shape[0], size)) {
            return TN_FAIL(TN_SHAPE_MISMATCH,
                           "the scale is %s; with no 'block_size', expected a scalar, or a vector "
                           "with an element for each position on axis %d",
                           tn_desc_format(scale).text, axis);
        }
        return TN_OK;
    }
    tn_tensor_desc expected = *x;
    expected.dtype = scale->dtype;
    expected.shape[axis] = size == TN_UNKNOWN ? size : tn_ceil_div(size, params->block_size);
    if (tn_shapes_differ(scale, &expected)) {
        return TN_FAIL(
            TN_SHAPE_MISMATCH, "the scale is %s; expected %s, for blocks of %" PRId64 " on axis %d",
            tn_desc_format(scale).text, tn_desc_format(&expected).text, params->block_size, axis);
    }
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    const tn_tensor_desc *scale = &call->inputs[TN_QUANTIZE_SCALE];
    const tn_tensor_desc *zero = &call->inputs[TN_QUANTIZE_ZERO];
    TN_TRY(check_scale(call));
    if (tn_call_has_input(call, TN_QUANTIZE_ZERO) &&
        !(may_be_single(scale) && may_be_single(zero))) {
        TN_TRY(tn_require_shape("the zero point, which goes with the scale,", zero, scale));
    }
    return tn_infer_same_shape(call);
}

static bool vector_usable(const tn_call *call) {
    const tn_dtype precision = ((const tn_quantize_params *)call->params)->precision;
    const bool forward = quantizes(call->node);
    const tn_tensor_desc *scale = &call->inputs[TN_QUANTIZE_SCALE];
    return (forward ? call->inputs : call->outputs)->dtype == TN_F32 &&
           tn_type_is_among((forward ? call->outputs : call->inputs)->dtype, TN_BYTE_TYPES) &&
           (precision ? precision : scale->dtype) == TN_F32 && tn_desc_count(scale) == 1;
}

tn_status tn_quantize_keep_order(tn_call *call) {
    tn_desc_set_dense_like(&call->outputs[0], &call->inputs[0]);
    tn_desc_set_dense_like(&call->inputs[0], &call->outputs[0]);
    return TN_OK;
}

typedef struct vector_job {
    const tn_call *call;
    tn_quantization how;
} vector_job;

static void convert_range(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const vector_job *job = argument;
    const tn_tensor_desc *x = &job->call->inputs[0];
    void *y = job->call->outputs[0].data;
    if (x->dtype == TN_F32) {
        tn_select_quantize_kernels()->quantize((uint8_t *)y + begin, (const float *)x->data + begin,
                                               end - begin, job->how);
    } else {
        tn_select_quantize_kernels()->dequantize(
            (float *)y + begin, (const uint8_t *)x->data + begin, end - begin, job->how);
    }
}

tn_status tn_quantize_convert(const tn_call *call, tn_quantization how) {
    tn_parallel_ranges(call->threads, tn_desc_count(&call->inputs[0]), GRAIN, convert_range,
                       &(vector_job){call, how});
    return TN_OK;
}

static tn_status vector_run(const tn_call *call) {
    const tn_dtype stored = (quantizes(call->node) ? call->outputs : call->inputs)->dtype;
    return tn_quantize_convert(
        call, tn_read_quantization(call, stored, TN_QUANTIZE_SCALE, TN_QUANTIZE_ZERO));
}

/* The workspace has the scales and then the zero points, as f64. */
static tn_status general_prepare(tn_call *call) {
    call->workspace_size =
        2 * (size_t)tn_desc_count(&call->inputs[TN_QUANTIZE_SCALE]) * sizeof(double);
    return TN_OK;
}

/* Finds the scale of each of `count` elements, from `first` on. */
static void locate_scales(const tn_call *call, int64_t first, int64_t count, int64_t *positions) {
    const tn_quantize_params *params = call->params;
    const tn_tensor_desc *x = &call->inputs[0];
    if (may_be_single(&call->inputs[TN_QUANTIZE_SCALE])) {
        memset(positions, 0, (size_t)count * sizeof *positions);
        return;
    }
    const int axis = tn_valid_axis(params->axis, x->rank);
    const int64_t size = x->shape[axis];
    const int64_t inner = tn_desc_extent(x, axis + 1, x->rank);
    const int64_t block = params->block_size;
    for (int64_t done = 0; done < count;) {
        const int64_t line = (first + done) / inner;
        const int64_t within = (first + done) % inner;
        const int64_t along = line % size;
        const int64_t start =
            block ? (line / size * tn_ceil_div(size, block) + along / block) * inner : along;
        for (int64_t i = within; i < inner && done < count; i++) {
            positions[done++] = block ? start + i : start;
        }
    }
}

static void round_to(tn_dtype dtype, double *values, int64_t count) {
    float narrow[CHUNK];
    if (dtype != TN_I32) {
        tn_convert(dtype, narrow, TN_F64, values, count);
        tn_convert(TN_F64, values, dtype, narrow, count);
    }
}

static void general_range(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_call *call = argument;
    const tn_tensor_desc *x = &call->inputs[0];
    const tn_tensor_desc *y = &call->outputs[0];
    const tn_dtype asked = ((const tn_quantize_params *)call->params)->precision;
    const bool forward = quantizes(call->node);
    const tn_dtype precision = !forward ? TN_F32
                               : asked  ? asked
                                        : call->inputs[TN_QUANTIZE_SCALE].dtype;
    const double *scales = call->workspace;
    const double *zeros = scales + tn_desc_count(&call->inputs[TN_QUANTIZE_SCALE]);
    for (int64_t at = begin; at < end; at += CHUNK) {
        const int64_t count = tn_min(CHUNK, end - at);
        int64_t positions[CHUNK];
        double values[CHUNK];
        double factors[CHUNK];
        locate_scales(call, at, count, positions);
        tn_convert(TN_F64, values, x->dtype, tn_desc_element(x, at), count);
        for (int64_t i = 0; i < count; i++) {
            values[i] -= forward ? 0 : zeros[positions[i]];
            factors[i] = scales[positions[i]];
        }
        round_to(precision, values, count);
        round_to(precision, factors, count);
        for (int64_t i = 0; i < count; i++) {
            values[i] = forward ? values[i] / factors[i] : values[i] * factors[i];
        }
        round_to(precision, values, count);
        for (int64_t i = 0; forward && i < count; i++) {
            values[i] = isnan(values[i]) ? -INFINITY : rint(values[i]) + zeros[positions[i]];
        }
        tn_convert(y->dtype, tn_desc_element(y, at), TN_F64, values, count);
    }
}

static tn_status general_run(const tn_call *call) {
    const tn_tensor_desc *scale = &call->inputs[TN_QUANTIZE_SCALE];
    const int64_t count = tn_desc_count(scale);
    double *zeros = (double *)call->workspace + count;
    tn_convert(TN_F64, call->workspace, scale->dtype, scale->data, count);
    if (tn_call_has_input(call, TN_QUANTIZE_ZERO)) {
        const tn_tensor_desc *zero = &call->inputs[TN_QUANTIZE_ZERO];
        tn_convert(TN_F64, zeros, zero->dtype, zero->data, count);
    } else {
        memset(zeros, 0, (size_t)count * sizeof *zeros);
    }
    tn_parallel_ranges(call->threads, tn_desc_count(&call->inputs[0]), GRAIN, general_range,
                       (void *)call);
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "vector",
     .flags = TN_ALGORITHM_STRIDED,
     .usable = vector_usable,
     .prepare = tn_quantize_keep_order,
     .run = vector_run},
    {.name = "general",
     .flags = TN_ALGORITHM_NAIVE,
     .prepare = general_prepare,
     .run = general_run},
    {0},
};

#define AXIS(since) {.name = "axis", .type = TN_ATTRIBUTE_INT, .first_opset = (since)}
#define BLOCK_SIZE {.name = "block_size", .type = TN_ATTRIBUTE_INT, .first_opset = 21}

static const tn_attribute_spec quantize_attributes[] = {
    AXIS(13),
    BLOCK_SIZE,
    {.name = "saturate", .type = TN_ATTRIBUTE_INT, .first_opset = 19},
    {.name = "output_dtype", .type = TN_ATTRIBUTE_INT, .first_opset = 21},
    {.name = "precision", .type = TN_ATTRIBUTE_INT, .first_opset = 23},
    {0},
};

static const tn_attribute_spec dequantize_attributes[] = {
    AXIS(13),
    BLOCK_SIZE,
    {.name = "output_dtype", .type = TN_ATTRIBUTE_INT, .first_opset = 23},
    {0},
};

static const tn_attribute_spec microsoft_attributes[] = {AXIS(0), {0}};

#define LINEAR(op_name, forward, types)                                                            \
    .name = (op_name), .min_inputs = 2, .max_inputs = 3, .data = &(const bool){forward},           \
    .params_size = sizeof(tn_quantize_params), .parse = parse, .infer_types = (types),             \
    .infer_shapes = infer_shapes, .algorithms = algorithms
#define QUANTIZE LINEAR("QuantizeLinear", true, infer_quantize_types)
#define DEQUANTIZE LINEAR("DequantizeLinear", false, infer_dequantize_types)

const tn_op tn_quantize_ops[] = {
    {QUANTIZE, .first_opset = 10, .attributes = quantize_attributes},
    {DEQUANTIZE, .first_opset = 10, .attributes = dequantize_attributes},
    {QUANTIZE, .domain = "com.microsoft", .attributes = microsoft_attributes},
    {DEQUANTIZE, .domain = "com.microsoft", .attributes = microsoft_attributes},
    {0},
};
