/* Winograd's algorithm for Conv and ConvBias, on float32 and on int8. */
#include "base/checked.h"
#include "kernels/integer_weights.h"
#include "kernels/integer_winograd.h"
#include "ops/conv_int8.h"
#include "ops/winograd_tiles.h"
#include "tensor/indexing.h"

/* Filters are transformed in pieces of this many input channels. */
#define FILTER_ROWS 8
#define MAX_PANEL_WIDTH 64

static bool is_int8(const tn_call *call) {
    return call->inputs[0].dtype == TN_I8;
}

static bool is_usable(const tn_call *call, int size) {
    const tn_tensor_desc *w = &call->inputs[1];
    if (!is_int8(call)) {
        return tn_conv_is_plain_f32(call) && tn_winograd_fits_filter(call);
    }
    return w->rank == 4 && tn_winograd_fits_filter(call) &&
           w->shape[1] <=
               tn_integer_winograd_largest_sum(size) / TN_WINOGRAD_TAPS / (INT8_MIN * INT8_MIN);
}

bool tn_conv_winograd4_usable(const tn_call *call) {
    return is_usable(call, 4);
}

bool tn_conv_winograd2_usable(const tn_call *call) {
    return is_usable(call, 2);
}

static bool is_cheapest(const tn_call *call, int size) {
    /* VNNI multiplies bytes at twice the rate of the 16-bit points. */
    const bool has_bytes = is_int8(call) && tn_cpu_isa() == TN_ISA_AVX512 && tn_cpu_has_vnni();
    const double cost = tn_winograd_cost(call, size);
    return cost * (has_bytes ? 2 : 1) < tn_winograd_cost(call, 1) &&
           (!is_usable(call, 6 - size) || cost <= tn_winograd_cost(call, 6 - size));
}

bool tn_conv_winograd4_preferred(const tn_call *call) {
    return is_cheapest(call, 4);
}

bool tn_conv_winograd2_preferred(const tn_call *call) {
    return is_cheapest(call, 2);
}

/* Packs each tap of a piece of one panel, and transforms the taps into that piece of each point's
 * matrix. */
static void transform_filter(const tn_tensor_desc *w, int size, int64_t column, float *packed) {
    const tn_tile_kernels *tile = tn_select_tile_kernels();
    int64_t depth = tn_winograd_depth(w);
    tn_pack_source source = {.columns = tn_min(tile->panel_width, w->shape[0] - column),
                             .row_stride = w->strides[1],
                             .column_stride = w->strides[0],
                             .scale = 1.0F};
    int64_t width = tn_packed_size(1, source.columns);
    float taps[TN_WINOGRAD_TAPS][FILTER_ROWS * MAX_PANEL_WIDTH];
    for (int64_t row = 0; row < depth; row += source.rows) {
        int64_t channel = row % w->shape[1];
        source.rows = tn_min(FILTER_ROWS, w->shape[1] - channel);
        for (int tap = 0; tap < TN_WINOGRAD_TAPS; tap++) {
            source.data = (const float *)w->data + column * w->strides[0] +
                          channel * w->strides[1] +
                          tn_desc_offset(w, 2, w->rank, row / w->shape[1] * TN_WINOGRAD_TAPS + tap);
            tile->pack(taps[tap], source.rows, 0, &source);
        }
        tn_select_winograd_kernels()->filter(
            size, source.rows * width, (const float *)taps, sizeof taps[0] / sizeof(float),
            packed + column * depth + row * width, tn_packed_size(depth, w->shape[0]));
    }
}

static void transform_input(const tn_call *call, const tn_winograd_tile *tile) {
    const tn_winograd_tiles *state = call->state;
    tn_select_winograd_kernels()->input(tile, call->inputs[0].data, state->padding);
}

tn_winograd_output tn_conv_winograd_output(const tn_call *call) {
    return (tn_winograd_output){call->outputs[0].data, tn_call_input_data(call, TN_CONV_BIAS),
                                tn_call_input_data(call, TN_CONV_RESIDUAL),
                                ((const tn_conv_params *)call->params)->activation};
}

static void transform_output(const tn_call *call, const tn_winograd_tile *tile) {
    const tn_winograd_output output = tn_conv_winograd_output(call);
    tn_select_winograd_kernels()->output(tile, &output);
}

static void transform_int8_input(const tn_call *call, const tn_winograd_tile *tile) {
    const tn_winograd_tiles *state = call->state;
    tn_select_integer_winograd_kernels()->input(tile, call->inputs[0].data, state->padding,
                                                tn_quantization_of(TN_I8, 1, 0));
}

static void finish_int8(const tn_call *call, const tn_winograd_tile *tile) {
    const tn_requantization how = tn_conv_int8_requantization(call);
    tn_select_integer_winograd_kernels()->output(tile, NULL);
    for (int i = 0; i < tile->size * tile->size; i++) {
        if (tile->pixels[i] >= 0) {
            tn_conv_int8_finish(call, &how, tile->pixels[i], 0,
                                (const int32_t *)tile->points + i * tile->point_stride,
                                tile->channels);
        }
    }
}

static tn_status prepare(tn_call *call, int size) {
    static const tn_winograd_kind floats = {TN_PRODUCT_FLOAT, tn_packed_size, transform_filter,
                                            transform_input, transform_output};
    static const tn_winograd_kind bytes = {TN_PRODUCT_INT16, tn_integer_packed_size,
                                           tn_transform_byte_filter, transform_int8_input,
                                           finish_int8};
    return tn_winograd_prepare(call, is_int8(call) ? &bytes : &floats, size,
                               sizeof(tn_winograd_tiles));
}

tn_status tn_conv_winograd4_prepare(tn_call *call) {
    return prepare(call, 4);
}

tn_status tn_conv_winograd2_prepare(tn_call *call) {
    return prepare(call, 2);
}
