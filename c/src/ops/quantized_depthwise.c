/* QuantizedConv with one filter per channel, in one or two dimensions. */
#include "kernels/byte_depthwise.h"
#include "ops/conv_algorithms.h"
#include "ops/quantized_tables.h"
#include "ops/staged.h"

/* Results that are worth a task. */
#define GRAIN 8192

typedef struct depthwise_state {
    tn_channel_tables tables;
    tn_byte_depthwise job;
    tn_packed_input weights;
    /* How many patches there are down an image, across it, and along its channels. */
    int64_t down;
    int64_t across;
    int64_t deep;
    tn_per_thread scratch;
} depthwise_state;

#define PATCH_SUMS ((int64_t)TN_PATCH_ROWS * TN_PATCH_PIXELS * TN_PATCH_CHANNELS)

bool tn_quantized_depthwise_usable(const tn_call *call) {
    const tn_quantized_params *params = call->params;
    const tn_tensor_desc *w = &call->inputs[TN_QUANTIZED_W];
    if (!params->is_conv || w->rank > 4 || !tn_conv_is_depthwise(call) ||
        w->shape[0] < TN_BYTE_DEPTHWISE_CHANNELS) {
        return false;
    }
    for (int axis = 0; axis < w->rank - 2; axis++) {
        if (tn_max(params->conv.window.strides[axis], params->conv.window.dilations[axis]) >
            TN_BYTE_DEPTHWISE_STEP) {
            return false;
        }
    }
    return tn_desc_extent(w, 2, w->rank - 1) * tn_ceil_div(w->shape[w->rank - 1], 2) <=
           TN_BYTE_DEPTHWISE_PAIRS;
}

tn_status tn_quantized_depthwise_prepare(tn_call *call) {
    depthwise_state *state = call->state = tn_region_allocate(call->region, 1, sizeof *state);
    if (!state) {
        return TN_OUT_OF_MEMORY;
    }
    TN_TRY(tn_channel_tables_prepare(call, &state->tables));
    tn_conv_require_layouts(call);
    tn_desc_set_channels_last(&call->inputs[TN_QUANTIZED_X]);
    tn_byte_depthwise *job = &state->job;
    job->window = tn_conv_window(call);
    job->channels = tn_quantized_channels(call);
    job->weights_flip = tn_quantization_of(call->inputs[TN_QUANTIZED_W].dtype, 1, 0).flip;
    /* Threads then get the rows that they made in the step before. */
    state->down = tn_ceil_div(job->window.output[1], TN_PATCH_ROWS);
    if (state->down > 1) {
        state->down = tn_min(tn_round_up(state->down, (int64_t)call->threads->count),
                             job->window.output[1] / 2);
    }
    state->across = tn_ceil_div(job->window.output[2], TN_PATCH_PIXELS);
    state->deep = tn_ceil_div(job->channels, TN_PATCH_CHANNELS);
    const tn_pair_grid grid =
        tn_pair_grid_of(&job->window, tn_min(job->window.output[1], TN_PATCH_ROWS),
                        tn_min(job->window.output[2], TN_PATCH_PIXELS));
    state->scratch = tn_reserve_per_thread(
        call, PATCH_SUMS + grid.rows * grid.columns * tn_usable_byte_depthwise_kernels()->lanes,
        sizeof(float));
    return tn_conv_prepare_tap_major(call, &state->weights);
}

static tn_patch patch_at(const depthwise_state *state, int64_t index) {
    const tn_byte_depthwise *job = &state->job;
    const int64_t *output = job->window.output;
    const int64_t place = index / state->deep;
    const int64_t across = place % state->across;
    const int64_t down = place / state->across % state->down;
    tn_patch patch = {.image = place / state->across / state->down,
                      .top = tn_part_start(output[1], state->down, down),
                      .left = tn_part_start(output[2], state->across, across),
                      .first_channel = index % state->deep * TN_PATCH_CHANNELS};
    patch.rows = tn_part_start(output[1], state->down, down + 1) - patch.top;
    patch.pixels = tn_part_start(output[2], state->across, across + 1) - patch.left;
    /* The last patch takes channels from the one before, if it would have too few. */
    const int64_t last_start = job->channels - TN_BYTE_DEPTHWISE_CHANNELS;
    const int64_t end = patch.first_channel + TN_PATCH_CHANNELS;
    patch.first_channel = tn_min(patch.first_channel, last_start);
    patch.channels =
        (end >= job->channels ? job->channels : tn_min(end, last_start)) - patch.first_channel;
    return patch;
}

/* A patch walks down its columns, and would wait for each line that is not in this core's cache. So
 * the first of those at one place asks for all its input at once. */
static void prefetch_input(const tn_byte_depthwise *job, const tn_patch *patch) {
    const tn_window *window = &job->window;
    int64_t first[2] = {patch->top, patch->left};
    int64_t end[2] = {patch->top + patch->rows, patch->left + patch->pixels};
    for (int i = 0; i < 2; i++) {
        const int64_t reach = (window->kernel[1 + i] - 1) * window->dilations[1 + i] + 1;
        first[i] = tn_max(0, first[i] * window->strides[1 + i] - window->pads_begin[1 + i]);
        end[i] = tn_min(window->input[1 + i],
                        (end[i] - 1) * window->strides[1 + i] - window->pads_begin[1 + i] + reach);
    }
    for (int64_t y = first[0]; y < end[0]; y++) {
        const int64_t row = (patch->image * window->input[1] + y) * window->input[2];
        for (int64_t at = (row + first[1]) * job->channels; at < (row + end[1]) * job->channels;
             at += TN_ALIGNMENT) {
            __builtin_prefetch(job->x + at, 0, 2);
        }
    }
}

static void run_patches(void *argument, int64_t begin, int64_t end, size_t thread) {
    const tn_call *call = argument;
    const depthwise_state *state = call->state;
    const int64_t *output = state->job.window.output;
    float *scratch = tn_per_thread_data(call, state->scratch, thread);
    for (int64_t index = begin; index < end; index++) {
        const tn_patch patch = patch_at(state, index);
        if (index == begin || patch.first_channel == 0) {
            prefetch_input(&state->job, &patch);
        }
        tn_usable_byte_depthwise_kernels()->patch(&state->job, &patch, (int32_t *)scratch,
                                                  scratch + PATCH_SUMS);
        /* The rows of a patch that spans the image follow each other in y. */
        const int64_t together = state->across == 1 ? patch.rows : 1;
        for (int64_t row = 0; row < patch.rows; row += together) {
            const int64_t pixel =
                (patch.image * output[1] + patch.top + row) * output[2] + patch.left;
            const tn_finish_block block = {(const int32_t *)scratch +
                                               row * patch.pixels * TN_PATCH_CHANNELS,
                                           TN_PATCH_CHANNELS,
                                           together * patch.pixels,
                                           patch.channels,
                                           patch.first_channel,
                                           pixel * state->job.channels + patch.first_channel};
            tn_select_quantize_kernels()->finish(&state->tables.finish, &block);
        }
    }
}

tn_status tn_quantized_depthwise_run(const tn_call *call) {
    depthwise_state *state = call->state;
    tn_byte_depthwise *job = &state->job;
    tn_channel_tables_fill(call, &state->tables);
    job->x = call->inputs[TN_QUANTIZED_X].data;
    job->x_bytes = state->tables.x;
    job->weights = (const uint8_t *)tn_packed_input_get(call, &state->weights);
    job->weight_zeros = state->tables.weight_zeros;
    job->bias = state->tables.integer_bias;
    const tn_tensor_desc *y = &call->outputs[0];
    const int64_t patches = y->shape[0] * state->down * state->across * state->deep;
    tn_parallel_ranges(call->threads, patches,
                       tn_ceil_div(GRAIN, tn_ceil_div(tn_desc_count(y), patches)), run_patches,
                       (void *)call);
    return TN_OK;
}
