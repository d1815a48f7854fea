/* MelWeightMatrix: for each band, a triangle over the bins of a one-sided spectrum. */
#include "ops/checks.h"
#include "tensor/convert.h"

#include <math.h>

enum {
    BANDS,
    DFT_LENGTH,
    SAMPLE_RATE,
    LOWER_EDGE,
    UPPER_EDGE,
    INPUTS
};

static tn_status parse(const tn_node *node, void *params) {
    return tn_read_type(node, "output_datatype", TN_NUMBER_TYPES, TN_F32, params);
}

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = *(const tn_dtype *)call->params;
    for (size_t i = 0; i < INPUTS; i++) {
        TN_TRY(tn_require_type(call, i, i < LOWER_EDGE ? TN_INDEX_TYPES : TN_FLOAT_TYPES));
    }
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    tn_tensor_desc *y = &call->outputs[0];
    int64_t length = 0;
    for (size_t i = SAMPLE_RATE; i < INPUTS; i++) {
        TN_TRY(tn_require_scalar(call, i));
    }
    TN_TRY(tn_read_size(call, DFT_LENGTH, "'dft_length'", 1, &length));
    y->rank = 2;
    y->shape[0] = length == TN_UNKNOWN ? TN_UNKNOWN : length / 2 + 1;
    return tn_read_size(call, BANDS, "'num_mel_bins'", 0, &y->shape[1]);
}

static double mel_of(double hertz) {
    return 2595 * log10(1 + hertz / 700);
}

static void store(const tn_tensor_desc *y, int64_t bin, int64_t band, double weight) {
    if (bin < y->shape[0] && y->dtype == TN_F32) {
        ((float *)y->data)[bin * y->shape[1] + band] = (float)weight;
    } else if (bin < y->shape[0]) {
        tn_convert(y->dtype, tn_desc_element(y, bin * y->shape[1] + band), TN_F64, &weight, 1);
    }
}

static tn_status run(const tn_call *call) {
    const tn_tensor_desc *y = &call->outputs[0];
    double points = tn_read_double(&call->inputs[DFT_LENGTH]) + 1;
    double rate = tn_read_double(&call->inputs[SAMPLE_RATE]);
    double lower = tn_read_double(&call->inputs[LOWER_EDGE]);
    double upper = tn_read_double(&call->inputs[UPPER_EDGE]);
    if (!(rate > 0 && lower >= 0 && lower <= upper &&
          points * upper / rate < (double)y->shape[0] + 1)) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "the edges are %g and %g Hz; expected them in order, from 0 to half the "
                       "sample rate of %g",
                       lower, upper, rate);
    }
    double lowest = mel_of(lower);
    double step = (mel_of(upper) - lowest) / (double)(y->shape[1] + 2);
    int64_t peak = 0;
    int64_t right = 0;
    memset(y->data, 0, tn_desc_bytes(y));
    for (int64_t band = -2; band < y->shape[1]; band++) {
        double hertz = 700 * (pow(10, ((double)(band + 2) * step + lowest) / 2595) - 1);
        int64_t left = peak;
        peak = right;
        right = (int64_t)(points * hertz / rate);
        for (int64_t bin = left; band >= 0 && bin < tn_max(right, peak + 1); bin++) {
            store(y, bin, band,
                  bin < peak   ? (double)(bin - left) / (double)(peak - left)
                  : bin > peak ? (double)(right - bin) / (double)(right - peak)
                               : 1);
        }
    }
    return TN_OK;
}

static const tn_attribute_spec attributes[] = {
    {.name = "output_datatype", .type = TN_ATTRIBUTE_INT},
    {0},
};

static const tn_algorithm algorithms[] = {
    {.name = "direct", .flags = TN_ALGORITHM_NAIVE, .run = run},
    {0},
};

const tn_op tn_mel_weights_ops[] = {
    {.name = "MelWeightMatrix",
     .first_opset = 17,
     .min_inputs = INPUTS,
     .max_inputs = INPUTS,
     .shape_inputs = 1U << BANDS | 1U << DFT_LENGTH,
     .attributes = attributes,
     .params_size = sizeof(tn_dtype),
     .parse = parse,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
