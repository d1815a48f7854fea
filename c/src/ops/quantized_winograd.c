/* QuantizedConv with constant 3 x 3 filters, by Winograd's F(4, 3). Its sums are exact. */
#include "base/checked.h"
#include "device/registry.h"
#include "kernels/integer_weights.h"
#include "kernels/integer_winograd.h"
#include "ops/quantized_tables.h"
#include "ops/winograd_tiles.h"
#include "tensor/indexing.h"

#include <stdlib.h>
#include <string.h>

#define SIZE 4
/* So many bytes are summed in 16 bits, which compilers vectorize best. */
#define SHORT_RUN 256

typedef struct winograd_state {
    tn_winograd_tiles tiles;
    tn_channel_tables tables;
} winograd_state;

/* Of `count` weights, or of their zero points, from what a signed 0 is in their type. */
static int64_t total_distance(const tn_tensor_desc *bytes, int64_t first, int64_t count) {
    const uint8_t *data = (const uint8_t *)bytes->data + first;
    const uint8_t flip = bytes->dtype == TN_U8 ? TN_SIGN_BIT : 0;
    int64_t total = 0;
    for (int64_t start = 0; start < count; start += SHORT_RUN) {
        uint16_t part = 0;
        for (int64_t i = start, end = tn_min(count, start + SHORT_RUN); i < end; i++) {
            part += (uint8_t)abs((int8_t)(data[i] ^ flip));
        }
        total += part;
    }
    return total;
}

static bool is_plain_constant(const tn_call *call, size_t input) {
    return call->constants && call->constants[input] && call->inputs[input].data &&
           tn_desc_is_contiguous(&call->inputs[input]);
}

bool tn_quantized_winograd_fits_filter(const tn_call *call) {
    const tn_tensor_desc *w = &call->inputs[TN_QUANTIZED_W];
    if (!tn_quantized_params_of(call)->is_conv || w->rank != 4 ||
        !is_plain_constant(call, TN_QUANTIZED_W) || !tn_winograd_fits_filter(call)) {
        return false;
    }
    if (!tn_call_has_input(call, TN_QUANTIZED_W_ZERO)) {
        return w->dtype == TN_I8;
    }
    const tn_tensor_desc *zeros = &call->inputs[TN_QUANTIZED_W_ZERO];
    return is_plain_constant(call, TN_QUANTIZED_W_ZERO) &&
           total_distance(zeros, 0, tn_desc_count(zeros)) == 0;
}

/* The largest magnitude that any input can give a sum. */
static void find_largest_sum(void *destination, const void *argument) {
    const tn_tensor_desc *w = argument;
    const int64_t taps = w->shape[1] * TN_WINOGRAD_TAPS;
    int64_t *largest = destination;
    *largest = 0;
    for (int64_t i = 0; i < w->shape[0]; i++) {
        *largest = tn_max(*largest, UINT8_MAX * total_distance(w, i * taps, taps));
    }
}

static tn_packing largest_sum(const tn_call *call) {
    return (tn_packing){.format = "largest sum",
                        .device = TN_HOST,
                        .bytes = sizeof(int64_t),
                        .fill = find_largest_sum,
                        .argument = &call->inputs[TN_QUANTIZED_W]};
}

// NOLINTNEXTLINE(readability-non-const-parameter): the hook's type
tn_status tn_quantized_winograd_pack(tn_call *call, uint32_t *replaced) {
    (void)replaced;
    const tn_packing packing = largest_sum(call);
    const void *found = NULL;
    return tn_quantized_winograd_fits_filter(call)
               ? tn_constant_pack(call->constants[TN_QUANTIZED_W], &packing, &found)
               : TN_OK;
}

bool tn_quantized_winograd_usable(const tn_call *call) {
    if (!tn_quantized_winograd_fits_filter(call)) {
        return false;
    }
    const tn_packing packing = largest_sum(call);
    const int64_t *largest = tn_constant_find(call->constants[TN_QUANTIZED_W], &packing);
    return largest && *largest <= tn_integer_winograd_largest_sum(SIZE);
}

bool tn_quantized_winograd_preferred(const tn_call *call) {
    /* Bytes have half the size of the points, and x86 multiplies them at twice the rate. */
    return 2 * tn_winograd_cost(call, SIZE) < tn_winograd_cost(call, 1);
}

static void transform_input(const tn_call *call, const tn_winograd_tile *tile) {
    const winograd_state *state = call->state;
    tn_select_integer_winograd_kernels()->input(tile, call->inputs[TN_QUANTIZED_X].data,
                                                state->tiles.padding, state->tables.x);
}

/* The pixels that follow each other in y are finished together. */
static void transform_output(const tn_call *call, const tn_winograd_tile *tile) {
    const tn_channel_tables *tables = &((const winograd_state *)call->state)->tables;
    tn_select_integer_winograd_kernels()->output(tile, tables->integer_bias);
    for (int64_t first = 0, end = 1; first < (int64_t)SIZE * SIZE; first = end++) {
        if (tile->pixels[first] < 0) {
            continue;
        }
        while (end < (int64_t)SIZE * SIZE &&
               tile->pixels[end] == tile->pixels[end - 1] + tile->channels) {
            end++;
        }
        const tn_finish_block block = {.sums = (const int32_t *)tile->points +
                                               first * tile->point_stride,
                                       .stride = tile->point_stride,
                                       .rows = end - first,
                                       .columns = tile->channels,
                                       .offset = tile->pixels[first]};
        tn_select_quantize_kernels()->finish(&tables->finish, &block);
    }
}

tn_status tn_quantized_winograd_prepare(tn_call *call) {
    static const tn_winograd_kind kind = {TN_PRODUCT_INT16, tn_integer_packed_size,
                                          tn_transform_byte_filter, transform_input,
                                          transform_output};
    tn_channel_tables tables = {0};
    TN_TRY(tn_channel_tables_prepare(call, &tables));
    TN_TRY(tn_winograd_prepare(call, &kind, SIZE, sizeof(winograd_state)));
    ((winograd_state *)call->state)->tables = tables;
    return TN_OK;
}

tn_status tn_quantized_winograd_run(const tn_call *call) {
    winograd_state *state = call->state;
    tn_channel_tables_fill(call, &state->tables);
    memset(state->tiles.padding, state->tables.x.zero ^ state->tables.x.flip,
           (size_t)call->inputs[TN_QUANTIZED_X].shape[1]);
    return tn_conv_winograd_run(call);
}
