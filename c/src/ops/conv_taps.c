/* Convolution with a dilation so large that many taps fall in the padding. Each tap is a product of
 * its own, over the outputs for which it lies inside the image. One that serves all outputs comes
 * last, and adds the sums of the others in its epilogue. */
#include "ops/winograd_tiles.h"
#include "tensor/indexing.h"

#include <math.h>
#include <string.h>

#define MIN_CHANNELS 16
#define MAX_TAPS 49
/* The time of adding a tap's result to the others', in multiplications. */
#define ADDITION 16
#define GRAIN 16384

/* The outputs that a tap serves, along the height and the width. */
typedef struct reach {
    int64_t first[2];
    int64_t count[2];
    int64_t source[2]; /* in the input, of the first */
} reach;

typedef struct taps_state {
    tn_window window;
    int64_t whole_tap;
    tn_packed_input weights;
    tn_product product;
    size_t sums_offset;
    reach current;
} taps_state;

static reach reach_of(const tn_window *window, int64_t tap) {
    const int64_t place[] = {tap / window->kernel[2], tap % window->kernel[2]};
    reach r;
    for (int i = 0; i < 2; i++) {
        const int64_t shift = place[i] * window->dilations[1 + i] - window->pads_begin[1 + i];
        r.first[i] = tn_max(-shift, 0);
        r.count[i] =
            tn_max(tn_min(window->output[1 + i], window->input[1 + i] - shift) - r.first[i], 0);
        r.source[i] = r.first[i] + shift;
    }
    return r;
}

/* Or -1. */
static int64_t find_whole_tap(const tn_window *window) {
    for (int64_t tap = 0; tap < tn_window_volume(window->kernel); tap++) {
        const reach r = reach_of(window, tap);
        if (r.count[0] == window->output[1] && r.count[1] == window->output[2]) {
            return tap;
        }
    }
    return -1;
}

bool tn_conv_taps_fits_filter(const tn_call *call) {
    const tn_conv_params *params = call->params;
    const tn_tensor_desc *w = &call->inputs[1];
    return tn_conv_is_plain_f32(call) && w->rank == 4 && params->group == 1 &&
           tn_min(w->shape[0], w->shape[1]) >= MIN_CHANNELS &&
           tn_desc_extent(w, 2, 4) <= MAX_TAPS && params->window.strides[0] == 1 &&
           params->window.strides[1] == 1 &&
           tn_max(params->window.dilations[0], params->window.dilations[1]) > 1;
}

bool tn_conv_taps_usable(const tn_call *call) {
    if (!tn_conv_taps_fits_filter(call) || tn_desc_count(&call->inputs[0]) == 0) {
        return false;
    }
    const tn_window window = tn_conv_window(call);
    return find_whole_tap(&window) >= 0;
}

bool tn_conv_taps_preferred(const tn_call *call) {
    const tn_window window = tn_conv_window(call);
    const int64_t taps = tn_window_volume(window.kernel);
    const double images = (double)call->outputs[0].shape[0];
    double cost = 0;
    for (int64_t tap = 0; tap < taps; tap++) {
        const reach r = reach_of(&window, tap);
        const double rows = images * (double)r.count[0] * (double)r.count[1];
        if (rows > 0) {
            cost +=
                tn_conv_cost_per_weight(rows) + rows * ADDITION / (double)call->inputs[1].shape[1];
        }
    }
    if (tn_winograd_fits_filter(call) &&
        cost >= fmin(tn_winograd_cost(call, 2), tn_winograd_cost(call, 4))) {
        return false;
    }
    return cost <
           (double)taps * tn_conv_cost_per_weight(images * (double)tn_window_volume(window.output));
}

/* One matrix per tap. */
static void fill_weights(void *destination, const void *argument) {
    const tn_call *call = argument;
    const tn_tensor_desc w = tn_conv_filter(call);
    tn_pack_source source = {NULL, w.shape[1], w.shape[0], w.strides[1], w.strides[0], 1.0F};
    for (int64_t tap = 0; tap < tn_desc_extent(&w, 2, 4); tap++) {
        source.data = (const float *)w.data + tn_desc_offset(&w, 2, 4, tap);
        tn_pack_matrix(call->threads,
                       (float *)destination + tap * tn_packed_size(source.rows, source.columns),
                       source.rows, 0, &source);
    }
}

tn_status tn_conv_taps_prepare(tn_call *call) {
    taps_state *state = call->state = tn_region_allocate(call->region, 1, sizeof *state);
    if (!state) {
        return TN_OUT_OF_MEMORY;
    }
    const int64_t *w = call->inputs[1].shape;
    const int64_t outputs = tn_desc_count(&call->outputs[0]);
    tn_conv_require_layouts(call);
    tn_desc_set_channels_last(&call->inputs[0]);
    state->window = tn_conv_window(call);
    state->whole_tap = find_whole_tap(&state->window);
    state->sums_offset = tn_reserve_floats(call, outputs);
    const int64_t taps = w[2] * w[3];
    const int64_t matrix = tn_packed_size(w[1], w[0]);
    state->product = (tn_product){.batch = 1,
                                  .rows = outputs / w[0],
                                  .columns = w[0],
                                  .depth = w[1],
                                  .segments = 1,
                                  .b_batch = tn_index_map_linear(taps, matrix),
                                  .c_row_stride = w[0]};
    const tn_packed_form form = {"matrix of each tap",
                                 tn_conv_filter_variant(call, 0),
                                 taps * matrix,
                                 fill_weights,
                                 w[1],
                                 w[0]};
    TN_TRY(tn_packed_input_prepare(call, 1, &form, &state->weights));
    tn_packed_input_adapt(call, &state->weights, &state->product);
    return TN_OK;
}

/* Gives the product for one tap, but for its result and its epilogue. */
static tn_product product_of(const tn_call *call, int64_t tap, const reach *r) {
    const tn_tensor_desc *x = &call->inputs[0];
    tn_product product = ((const taps_state *)call->state)->product;
    product.a =
        (const float *)x->data + r->source[0] * x->strides[2] + r->source[1] * x->strides[3];
    tn_index_map_append(&product.a_rows, x->shape[0], x->strides[0]);
    tn_index_map_append(&product.a_rows, r->count[0], x->strides[2]);
    tn_index_map_append(&product.a_rows, r->count[1], x->strides[3]);
    product.rows = x->shape[0] * r->count[0] * r->count[1];
    product.b += tn_index_map_offset(&product.b_batch, tap);
    return product;
}

/* Its rows are counted through the images. */
static void add_rows(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const tn_call *call = argument;
    const taps_state *state = call->state;
    const reach *r = &state->current;
    const int64_t *shape = call->outputs[0].shape;
    const int64_t length = r->count[1] * shape[1];
    for (int64_t row = begin; row < end; row++) {
        const int64_t line = row / r->count[0] * shape[2] + r->first[0] + row % r->count[0];
        float *restrict y =
            (float *)call->outputs[0].data + (line * shape[3] + r->first[1]) * shape[1];
        const float *sums = tn_workspace_floats(call, state->sums_offset) + row * length;
        for (int64_t i = 0; i < length; i++) {
            y[i] += sums[i];
        }
    }
}

tn_status tn_conv_taps_run(const tn_call *call) {
    taps_state *state = call->state;
    const tn_tensor_desc *y = &call->outputs[0];
    reach *r = &state->current;
    tn_packed_input_bind(call, &state->weights, &state->product);
    if (tn_call_has_input(call, TN_CONV_RESIDUAL)) {
        memcpy(y->data, call->inputs[TN_CONV_RESIDUAL].data, tn_desc_bytes(y));
    } else {
        memset(y->data, 0, tn_desc_bytes(y));
    }
    for (int64_t tap = 0; tap < tn_window_volume(state->window.kernel); tap++) {
        *r = reach_of(&state->window, tap);
        if (tap != state->whole_tap && r->count[0] > 0 && r->count[1] > 0) {
            tn_product product = product_of(call, tap, r);
            product.c = tn_workspace_floats(call, state->sums_offset);
            tn_product_run(call->threads, &product);
            tn_parallel_ranges(call->threads, y->shape[0] * r->count[0],
                               GRAIN / (r->count[1] * y->shape[1]), add_rows, (void *)call);
        }
    }
    *r = reach_of(&state->window, state->whole_tap);
    tn_product product = product_of(call, state->whole_tap, r);
    product.residual = product.c = y->data;
    product.bias = tn_call_input_data(call, TN_CONV_BIAS);
    product.activation = ((const tn_conv_params *)call->params)->activation;
    tn_product_run(call->threads, &product);
    return TN_OK;
}
