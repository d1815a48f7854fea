/* For each direction, one product applies W to all steps; then each step adds its product with R.
 */
#include "kernels/product.h"
#include "ops/lstm.h"
#include "ops/packed_weights.h"

#include <string.h>

typedef struct lstm_state {
    int64_t steps;
    int64_t batch;
    int64_t size;
    tn_packed_input weights[2];
    size_t sums_offset;   /* [steps, batch, 4 * size] */
    size_t states_offset; /* the hidden state and the memory, each [batch, size] */
} lstm_state;

static void fill_weights(float *packed, const tn_call *call, size_t input) {
    const tn_tensor_desc *w = &call->inputs[input];
    tn_pack_source source = {w->data, w->shape[2], w->shape[1], 1, w->shape[2], 1.0F};
    for (int64_t direction = 0; direction < w->shape[0]; direction++) {
        tn_pack_matrix(call->threads, packed, source.rows, 0, &source);
        packed += tn_packed_size(source.rows, source.columns);
        source.data += source.rows * source.columns;
    }
}

static void fill_w(void *packed, const void *call) {
    fill_weights(packed, call, TN_LSTM_W);
}

static void fill_r(void *packed, const void *call) {
    fill_weights(packed, call, TN_LSTM_R);
}

static tn_status prepare_weights(tn_call *call, size_t input, tn_packed_input *packed) {
    const int64_t *shape = call->inputs[input].shape;
    tn_packed_form form = {"gates",
                           0,
                           shape[0] * tn_packed_size(shape[2], shape[1]),
                           input == TN_LSTM_W ? fill_w : fill_r,
                           0,
                           0};
    return tn_packed_input_prepare(call, input, &form, packed);
}

static tn_status pack(tn_call *call, uint32_t *replaced) {
    int directions = ((const tn_lstm_params *)call->params)->directions;
    for (size_t input = TN_LSTM_W; input <= TN_LSTM_R; input++) {
        const tn_tensor_desc *weight = &call->inputs[input];
        if (call->constants[input] && weight->rank == 3 && weight->shape[0] == directions) {
            TN_TRY(prepare_weights(call, input, &(tn_packed_input){0}));
            *replaced |= 1U << input;
        }
    }
    return TN_OK;
}

static tn_status prepare(tn_call *call) {
    bool batch_first = ((const tn_lstm_params *)call->params)->batch_first;
    lstm_state *state = call->state;
    state->steps = call->inputs[0].shape[batch_first];
    state->batch = call->inputs[0].shape[!batch_first];
    state->size = call->inputs[TN_LSTM_R].shape[2];
    tn_tensor_desc sums = {
        .dtype = TN_F32, .rank = 3, .shape = {state->steps, state->batch, 4 * state->size}};
    TN_TRY(tn_desc_check_shape(&sums));
    state->sums_offset = tn_reserve_floats(call, tn_desc_count(&sums));
    state->states_offset = tn_reserve_floats(call, 2 * state->batch * state->size);
    TN_TRY(prepare_weights(call, TN_LSTM_W, &state->weights[0]));
    return prepare_weights(call, TN_LSTM_R, &state->weights[1]);
}

/* Where one direction has one sample, in an initial or a final state. */
static int64_t state_offset(const tn_call *call, int64_t direction, int64_t sample) {
    const tn_lstm_params *params = call->params;
    const lstm_state *state = call->state;
    return state->size * (params->batch_first ? sample * params->directions + direction
                                              : direction * state->batch + sample);
}

static void load_states(const tn_call *call, int64_t direction, float *states) {
    const lstm_state *state = call->state;
    size_t bytes = (size_t)state->size * sizeof(float);
    for (int64_t i = 0; i < 2 * state->batch; i++) {
        const float *initial =
            tn_call_input_data(call, TN_LSTM_HIDDEN + (size_t)(i / state->batch));
        if (initial) {
            memcpy(states + i * state->size,
                   initial + state_offset(call, direction, i % state->batch), bytes);
        } else {
            memset(states + i * state->size, 0, bytes);
        }
    }
}

static void store_states(const tn_call *call, int64_t direction, const float *states) {
    const lstm_state *state = call->state;
    for (int64_t i = 0; i < 2 * state->batch; i++) {
        size_t output = 1 + (size_t)(i / state->batch);
        if (tn_call_has_output(call, output)) {
            float *final = call->outputs[output].data;
            memcpy(final + state_offset(call, direction, i % state->batch),
                   states + i * state->size, (size_t)state->size * sizeof(float));
        }
    }
}

/* Updates the samples that have this step, and writes its part of Y, which is zero for the rest. */
static void finish_step(const tn_call *call, const tn_lstm_cell *cell, int64_t direction,
                        int64_t step, const float *sums, float *states) {
    const lstm_state *state = call->state;
    bool batch_first = ((const tn_lstm_params *)call->params)->batch_first;
    const int32_t *lengths = tn_call_input_data(call, TN_LSTM_LENGTHS);
    const tn_tensor_desc *y = &call->outputs[0];
    size_t bytes = (size_t)state->size * sizeof(float);
    for (int64_t sample = 0; sample < state->batch; sample++) {
        bool active = !lengths || step < lengths[sample];
        float *hidden = states + sample * state->size;
        if (active) {
            tn_select_lstm_kernels()->step(cell, sums + sample * 4 * state->size, hidden,
                                           hidden + state->batch * state->size);
        }
        if (tn_call_has_output(call, 0)) {
            float *row = (float *)y->data + step * y->strides[batch_first] +
                         direction * y->strides[1 + batch_first] +
                         sample * y->strides[batch_first ? 0 : 2];
            (void)(active ? memcpy(row, hidden, bytes) : memset(row, 0, bytes));
        }
    }
}

static void run_direction(const tn_call *call, int64_t direction, const float *w, const float *r) {
    const tn_lstm_params *params = call->params;
    const lstm_state *state = call->state;
    const tn_tensor_desc *x = &call->inputs[0];
    const float *bias = tn_call_input_data(call, TN_LSTM_BIAS);
    const float *peepholes = tn_call_input_data(call, TN_LSTM_PEEPHOLES);
    float *sums = tn_workspace_floats(call, state->sums_offset);
    float *states = tn_workspace_floats(call, state->states_offset);
    int64_t columns = 4 * state->size;
    tn_product product = {.batch = 1,
                          .rows = state->steps * state->batch,
                          .columns = columns,
                          .a = x->data,
                          .depth = x->shape[2],
                          .segments = 1,
                          .b = w + direction * tn_packed_size(x->shape[2], columns),
                          .c = sums,
                          .c_row_stride = columns,
                          .bias = bias ? bias + 2 * direction * columns : NULL};
    tn_index_map_append(&product.a_rows, state->steps, x->strides[params->batch_first]);
    tn_index_map_append(&product.a_rows, state->batch, x->strides[!params->batch_first]);
    if (state->steps > 0) {
        tn_product_run(call->threads, &product);
    }

    product.rows = state->batch;
    product.a = states;
    product.a_rows = tn_index_map_linear(state->batch, state->size);
    product.depth = state->size;
    product.b = r + direction * tn_packed_size(state->size, columns);
    product.bias = bias ? bias + (2 * direction + 1) * columns : NULL;
    tn_lstm_cell cell = params->cells[direction];
    cell.size = state->size;
    cell.peepholes = peepholes ? peepholes + direction * 3 * state->size : NULL;
    load_states(call, direction, states);
    for (int64_t i = 0; i < state->steps; i++) {
        int64_t step = params->reverse || direction == 1 ? state->steps - 1 - i : i;
        product.residual = product.c = sums + step * state->batch * columns;
        tn_product_run(call->threads, &product);
        finish_step(call, &cell, direction, step, product.c, states);
    }
    store_states(call, direction, states);
}

static tn_status run(const tn_call *call) {
    const lstm_state *state = call->state;
    const int32_t *lengths = tn_call_input_data(call, TN_LSTM_LENGTHS);
    for (int64_t i = 0; lengths && i < state->batch; i++) {
        if (lengths[i] < 0 || lengths[i] > state->steps) {
            return TN_FAIL(TN_INVALID_ARGUMENT,
                           "sequence %lld has the length %d; expected 0 to %lld", (long long)i,
                           lengths[i], (long long)state->steps);
        }
    }
    const float *w = tn_packed_input_get(call, &state->weights[0]);
    const float *r = tn_packed_input_get(call, &state->weights[1]);
    for (int direction = 0; direction < ((const tn_lstm_params *)call->params)->directions;
         direction++) {
        run_direction(call, direction, w, r);
    }
    return TN_OK;
}

const tn_algorithm tn_lstm_algorithms[] = {
    {.name = "packed",
     .state_size = sizeof(lstm_state),
     .pack = pack,
     .prepare = prepare,
     .run = run},
    {0},
};
