/* The wide tensor between the two convolutions is never stored whole. A task makes a few rows of
 * some of its channels at a time, in a ring that stays in its thread's cache. */
#include "ops/conv_chain.h"

#include "base/checked.h"
#include "ops/conv_algorithms.h"
#include "ops/registry.h"
#include "ops/staged.h"

enum {
    RING_FLOATS = 49152,
    /* A product has this many pixels where it can, so that they share the fetching of its filter.
     */
    PRODUCT_PIXELS = 256,
    /* Threads that split an image by rows make some rows twice. If they split its channels, each
     * value crosses between cores, which costs about this many multiplications. */
    CROSSING_COST = 40,
    /* Less work than this, in multiplications, is not worth a second thread. */
    MIN_SHARED_WORK = 1 << 18
};

/* The two convolutions as calls of their own. It points into itself. */
typedef struct links {
    tn_call pointwise;
    tn_call depthwise;
    tn_tensor_desc inputs[2][3];
    tn_constant *constants[2][3];
} links;

static void unchain(const tn_call *call, links *l) {
    const tn_conv_chain_params *params = call->params;
    *l = (links){.pointwise = *call, .depthwise = *call, .inputs = {{call->inputs[0]}}};
    for (size_t i = 1; i < call->input_count; i++) {
        l->inputs[(i - 1) / 2][2 - i % 2] = call->inputs[i];
        l->constants[(i - 1) / 2][2 - i % 2] = call->constants ? call->constants[i] : NULL;
    }
    tn_call *calls[] = {&l->pointwise, &l->depthwise};
    for (int i = 0; i < 2; i++) {
        calls[i]->inputs = l->inputs[i];
        calls[i]->input_count = 3;
        calls[i]->constants = l->constants[i];
    }
    l->pointwise.params = &params->pointwise;
    l->depthwise.params = &params->depthwise;
    l->pointwise.outputs = &l->inputs[1][0];
    l->inputs[1][0] = call->inputs[0];
    l->inputs[1][0].shape[1] = call->inputs[1].shape[0];
}

static tn_status infer_shapes(tn_call *call) {
    links l;
    unchain(call, &l);
    TN_TRY(tn_conv_infer_shapes(&l.pointwise));
    return tn_conv_infer_shapes(&l.depthwise);
}

/* The parts report shapes that do not fit, and see to empty ones. */
static bool accepts(const tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    if (x->rank != 4 || tn_desc_count(x) == 0) {
        return false;
    }
    tn_tensor_desc y = {.dtype = TN_F32};
    tn_call trial = *call;
    trial.outputs = &y;
    return infer_shapes(&trial) == TN_OK;
}

static tn_status pack(tn_call *call, uint32_t *replaced) {
    links l;
    unchain(call, &l);
    return tn_conv_direct_pack(&l.pointwise, replaced);
}

typedef struct chain_state {
    tn_product product; /* the largest that a task runs */
    tn_depthwise depthwise;
    tn_packed_input filters[2];
    int64_t bands; /* of rows, in each image */
    int64_t slabs; /* of channels */
    int64_t step;  /* the output rows that a full ring gives */
    /* A thread's memory is its ring, the product's scratch memory and the window's pointers. */
    tn_per_thread memory;
    int64_t ring_floats;
    int64_t scratch_floats;
    bool is_shared;
} chain_state;

static int64_t window_rows(const tn_window *window) {
    return (window->kernel[1] - 1) * window->dilations[1] + 1;
}

static void cut(const tn_call *call, chain_state *state) {
    const tn_window *window = &state->depthwise.window;
    const int64_t panel = tn_select_tile_kernels()->panel_width;
    const int64_t panels = tn_ceil_div(state->depthwise.channels, panel);
    const int64_t height = window->input[1];
    const int64_t width = window->input[2];
    const int64_t stride = window->strides[1];
    state->is_shared =
        (double)tn_desc_count(&call->inputs[0]) * (double)(panels * panel) >= MIN_SHARED_WORK;
    const int64_t threads = state->is_shared ? (int64_t)call->threads->count : 1;
    const int64_t images = call->inputs[0].shape[0];
    const int64_t per_image = images % threads == 0 || images >= 4 * threads ? 1 : threads;

    const int64_t repeated = tn_min(height, tn_max(window_rows(window) - stride, 0));
    state->bands = tn_min(per_image, window->output[1]);
    while (state->bands > 1 &&
           (per_image % state->bands != 0 ||
            height / state->bands * CROSSING_COST < repeated * state->product.depth)) {
        state->bands--;
    }
    const int64_t rows =
        tn_min(height, repeated + tn_max(4 * tn_min(stride, height), PRODUCT_PIXELS / width));
    const int64_t slabs = tn_ceil_div(panels, tn_max(1, RING_FLOATS / panel / rows / width));
    state->slabs = tn_min(panels, tn_round_up(slabs, per_image / state->bands));
    state->product.columns = tn_ceil_div(panels, state->slabs) * panel;

    const int64_t ring_rows = tn_min(height, tn_max(tn_max(rows, window_rows(window)),
                                                    RING_FLOATS / state->product.columns / width));
    state->depthwise.ring_rows = ring_rows;
    state->step =
        ring_rows == height ? window->output[1] : (ring_rows - window_rows(window)) / stride + 1;
    state->product.rows = ring_rows * width;
    state->ring_floats = tn_round_up(state->product.rows * state->product.columns, 16);
}

static tn_status prepare(tn_call *call) {
    chain_state *state = call->state;
    tn_desc_set_channels_last(&call->inputs[0]);
    tn_desc_set_channels_last(&call->outputs[0]);
    links l;
    unchain(call, &l);
    TN_TRY(tn_desc_check_shape(l.pointwise.outputs));
    TN_TRY(tn_conv_direct_prepare_filter(&l.pointwise, &state->filters[0]));
    TN_TRY(tn_conv_depthwise_prepare_job(&l.depthwise, &state->depthwise, &state->filters[1]));
    state->product =
        (tn_product){.kind = state->filters[0].quantized ? TN_PRODUCT_QUANTIZED : TN_PRODUCT_FLOAT,
                     .batch = 1,
                     .depth = call->inputs[0].shape[1],
                     .segments = 1,
                     .b = state->filters[0].weights,
                     .activation = ((const tn_conv_params *)l.pointwise.params)->activation};
    state->depthwise.weights = state->filters[1].weights;

    cut(call, state);
    state->product.a_rows = tn_index_map_linear(state->product.rows, state->product.depth);

    state->scratch_floats = tn_product_scratch_size(NULL, &state->product);
    state->memory = tn_reserve_per_thread(call,
                                          state->ring_floats + state->scratch_floats +
                                              tn_depthwise_scratch_size(&state->depthwise),
                                          sizeof(float));
    return TN_OK;
}

static const float *bias_from(const tn_call *call, size_t input, int64_t channel) {
    const float *bias = tn_call_input_data(call, input);
    return bias ? bias + channel : NULL;
}

static void run_task(void *argument, size_t index, size_t thread) {
    const tn_call *call = argument;
    const chain_state *state = call->state;
    tn_depthwise job = state->depthwise;
    tn_product product = state->product;
    const tn_window *window = &job.window;
    const int64_t slab = (int64_t)index % state->slabs;
    const int64_t band = (int64_t)index / state->slabs % state->bands;
    const int64_t image = (int64_t)index / state->slabs / state->bands;
    const int64_t panel = tn_select_tile_kernels()->panel_width;
    const int64_t panels = tn_ceil_div(job.channels, panel);
    const int64_t first = tn_part_start(panels, state->slabs, slab) * panel;
    const int64_t width = window->input[2];
    float *ring = tn_per_thread_data(call, state->memory, thread);
    product.scratch = ring + state->ring_floats;
    const float **pointers = (const float **)(product.scratch + state->scratch_floats);

    job.channels =
        tn_min(job.channels, tn_part_start(panels, state->slabs, slab + 1) * panel) - first;
    job.x_channels = job.channels;
    job.x = ring;
    job.weights += first * tn_window_volume(window->kernel);
    job.bias = bias_from(call, 4, first);
    job.y = (float *)call->outputs[0].data +
            image * tn_window_volume(window->output) * job.y_pixel + first;
    product.columns = product.c_row_stride = job.channels;
    product.b_first_column = first;
    product.bias = bias_from(call, 2, first);

    const int64_t end = tn_part_start(window->output[1], state->bands, band + 1);
    int64_t made = 0; /* the next row of the wide tensor */
    for (int64_t row = tn_part_start(window->output[1], state->bands, band); row < end;
         row += state->step) {
        const int64_t next = tn_min(end, row + state->step);
        const int64_t needed =
            tn_min(window->input[1],
                   (next - 1) * window->strides[1] - window->pads_begin[1] + window_rows(window));
        made = tn_max(made, row * window->strides[1] - window->pads_begin[1]);
        while (made < needed) {
            const int64_t place = made % job.ring_rows;
            const int64_t count = tn_min(needed - made, job.ring_rows - place);
            product.a = (const float *)call->inputs[0].data +
                        (image * window->input[1] + made) * width * product.depth;
            product.rows = count * width;
            product.c = ring + place * width * job.channels;
            tn_product_run(NULL, &product);
            made += count;
        }
        tn_select_depthwise_kernels()->rows(&job, row, next, pointers);
    }
}

static tn_status run(const tn_call *call) {
    const chain_state *state = call->state;
    tn_parallel_for(state->is_shared ? call->threads : NULL,
                    (size_t)(call->inputs[0].shape[0] * state->bands * state->slabs), run_task,
                    (void *)call);
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "ring",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(chain_state),
     .pack = pack,
     .prepare = prepare,
     .run = run},
    {0},
};

const tn_op tn_conv_chain_ops[] = {
    {.name = "FusedConvChain",
     .domain = "tenon",
     .flags = TN_OP_INTERNAL,
     .min_inputs = 2,
     .max_inputs = 5,
     .params_size = sizeof(tn_conv_chain_params),
     .infer_shapes = infer_shapes,
     .accepts = accepts,
     .algorithms = algorithms},
    {0},
};

const tn_op *const tn_conv_chain_op = &tn_conv_chain_ops[0];
