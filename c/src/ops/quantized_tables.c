#include "ops/quantized_tables.h"

#include "ops/packed_weights.h"
#include "tensor/convert.h"

#include <math.h>

/* Kernels may read this many entries past a table's last channel. */
#define TABLE_SLACK 16

enum {
    SCALES,
    BIASES,
    WEIGHT_ZEROS,
    INTEGER_BIAS,
    TABLE_COUNT
};

static int64_t table_size(const tn_call *call) {
    return tn_round_up(tn_quantized_channels(call), TABLE_SLACK) + TABLE_SLACK;
}

static void *table_of(const tn_call *call, const tn_channel_tables *tables, int64_t which) {
    float *first =
        tables->kept ? tables->kept : tn_workspace_floats(call, tables->workspace_offset);
    return first + which * table_size(call);
}

tn_status tn_channel_tables_prepare(tn_call *call, tn_channel_tables *tables) {
    const int64_t floats = TABLE_COUNT * table_size(call);
    bool constant = true;
    for (size_t i = TN_QUANTIZED_BIAS; i < TN_QUANTIZED_INPUTS; i++) {
        if (tn_call_has_input(call, i)) {
            tn_desc_set_contiguous(&call->inputs[i]);
            constant = constant && (call->constants[i] || i == TN_QUANTIZED_RESIDUAL);
        }
    }
    if (!constant) {
        tables->workspace_offset = tn_reserve_floats(call, floats);
        return TN_OK;
    }
    tables->kept = tn_region_allocate(call->region, (size_t)floats, sizeof(float));
    return tables->kept ? TN_OK : TN_OUT_OF_MEMORY;
}

/* Gives each channel an input's element, in a 32-bit type. An omitted input leaves the zeros. */
static void spread(const tn_call *call, size_t input, tn_dtype dtype, void *table) {
    if (!tn_call_has_input(call, input)) {
        return;
    }
    const tn_tensor_desc *given = &call->inputs[input];
    const int64_t channels = tn_quantized_channels(call);
    tn_convert(dtype, table, given->dtype, given->data, tn_desc_count(given));
    for (int64_t done = tn_desc_count(given); done < channels; done *= 2) {
        memcpy((int32_t *)table + done, table, (size_t)tn_min(done, channels - done) * 4);
    }
}

static const int32_t *read_weight_zeros(const tn_call *call, int32_t *zeros) {
    const int32_t shift = call->inputs[TN_QUANTIZED_W].dtype == TN_U8 ? TN_SIGN_BIT : 0;
    const int64_t channels = tn_quantized_channels(call);
    int32_t any = 0;
    spread(call, TN_QUANTIZED_W_ZERO, TN_I32, zeros);
    for (int64_t i = 0; i < channels; i++) {
        zeros[i] -= shift;
        any |= zeros[i];
    }
    return any ? zeros : NULL;
}

/* Puts what an 8-bit result is made of in steps of its scale. */
static void quantize_finish(const tn_quantized_params *params, tn_finish *finish) {
    const float step = finish->result.scale;
    const float low = (float)-finish->result.zero;
    const float high = low + UINT8_MAX;
    const tn_activation *clip = &params->activation;
    const bool clips = clip->kind == TN_ACTIVATION_CLIP;
    finish->highest = clips ? fmaxf(fminf(clip->beta / step, high), low) : high;
    const float lowest = clips ? fminf(fmaxf(clip->alpha / step, low), finish->highest) : low;
    finish->lowest = (int32_t)rintf(lowest) + finish->result.zero;
    finish->inner = params->inner;
    finish->inner.scale /= step;
    finish->addend = params->addend;
    finish->addend.scale /= step;
}

static void fill(const tn_call *call, tn_channel_tables *tables) {
    const tn_quantized_params *params = call->params;
    const tn_tensor_desc *y = &call->outputs[0];
    const int64_t channels = tn_quantized_channels(call);
    float *scales = table_of(call, tables, SCALES);
    float *biases = table_of(call, tables, BIASES);
    int32_t *integer_bias = table_of(call, tables, INTEGER_BIAS);
    const bool adds_integers = tn_quantized_has_integer_bias(call);
    memset(scales, 0, (size_t)(TABLE_COUNT * table_size(call)) * sizeof(float));
    spread(call, TN_QUANTIZED_W_SCALE, TN_F32, scales);
    spread(call, TN_QUANTIZED_BIAS, adds_integers ? TN_I32 : TN_F32,
           adds_integers ? (void *)integer_bias : biases);
    tables->integer_bias = adds_integers ? integer_bias : NULL;
    tables->weight_zeros = read_weight_zeros(call, table_of(call, tables, WEIGHT_ZEROS));
    tables->x = tn_read_quantization(call, call->inputs[TN_QUANTIZED_X].dtype, TN_QUANTIZED_X_SCALE,
                                     TN_QUANTIZED_X_ZERO);

    tn_finish *finish = &tables->finish;
    *finish = (tn_finish){
        .dtype = y->dtype,
        .row_stride = channels,
        .scales = scales,
        .biases = biases,
        .activation = params->activation,
        .result = tn_read_quantization(call, y->dtype, TN_QUANTIZED_Y_SCALE, TN_QUANTIZED_Y_ZERO)};
    const bool quantizes = tn_type_is_among(y->dtype, TN_BYTE_TYPES);
    if (quantizes) {
        quantize_finish(params, finish);
    }
    const float x_scale = tables->x.scale;
    const float step = quantizes && tn_call_has_input(call, TN_QUANTIZED_RESIDUAL)
                           ? params->inner.scale
                           : finish->result.scale;
    for (int64_t i = 0; i < channels; i++) {
        scales[i] = x_scale * scales[i] / step;
        biases[i] /= step;
    }
    finish->is_plain = y->dtype == TN_U8 && finish->lowest == 0 &&
                       finish->highest == (float)(UINT8_MAX - finish->result.zero) &&
                       finish->addend.flip == 0 &&
                       fabsf(finish->inner.scale) + fabsf(finish->addend.scale) < 0x1p20F;
    for (int64_t i = 0; finish->is_plain && i < channels; i++) {
        finish->is_plain = fabsf(scales[i]) * 0x1p31F + fabsf(biases[i]) < 0x1p30F;
    }
}

void tn_channel_tables_fill(const tn_call *call, tn_channel_tables *tables) {
    if (!tables->kept || !tables->finish.scales) {
        fill(call, tables);
    }
    tables->finish.y = call->outputs[0].data;
    tables->finish.residual = tn_call_input_data(call, TN_QUANTIZED_RESIDUAL);
}
