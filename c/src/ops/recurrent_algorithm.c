/* For each direction, one product applies W to all steps; then each step adds its product with R.
 * f16 and bf16 are computed in f32. */
#include "ops/checks.h"
#include "ops/packed_weights.h"
#include "ops/recurrent.h"
#include "ops/recurrent_bytes.h"
#include "ops/staged.h"
#include "tensor/convert.h"
#include "tensor/indexing.h"

enum {
    /* The arrays [batch, size] that follow each other in the workspace. */
    HIDDEN,
    MEMORY,
    SPARE,
    STATES
};

enum {
    TILE = 2048, /* the weights that are widened at a time */
    GRAIN = 2048 /* the fewest hidden units that are worth waking a thread for */
};

typedef struct recurrent_state {
    tn_dtype dtype; /* the type that is computed in */
    int64_t steps;
    int64_t batch;
    int64_t size;
    tn_packed_input weights[2]; /* for f32 */
    tn_byte_gates *byte_gates;  /* two, in their place; or null */
    tn_staged x;
    tn_staged bias;
    tn_staged peepholes;
    size_t sums_offset; /* [steps, batch, gates * size] */
    size_t states_offset;
} recurrent_state;

static int64_t count_gates(const tn_call *call) {
    return ((const tn_recurrent_params *)call->params)->cells[0].kind;
}

/* The rows of W or R that make the first of two matrices. Only GRU's R has a second, for the
 * candidate, since the reset gate comes between. */
static int64_t count_first_rows(const tn_call *call, size_t input) {
    int64_t rows = call->inputs[input].shape[1];
    return input == TN_RECURRENT_R && count_gates(call) == TN_CELL_GRU ? rows / 3 * 2 : rows;
}

/* Where the packed matrix starts that has this row of one direction's weights as its first. */
static int64_t packed_offset(const tn_call *call, size_t input, int64_t direction, int64_t row) {
    const int64_t *shape = call->inputs[input].shape;
    int64_t first = count_first_rows(call, input);
    return direction * tn_packed_size(shape[2], shape[1] - first) +
           (direction + (row > 0)) * tn_packed_size(shape[2], first);
}

static void pack_rows(const tn_call *call, float *packed, const tn_tensor_desc *w, int64_t first,
                      int64_t count) {
    int64_t depth = w->shape[2];
    if (w->dtype == TN_F32) {
        tn_pack_source source = {(const float *)w->data + first * depth, depth, count, 1, depth, 1};
        tn_pack_matrix(call->threads, packed, depth, 0, &source);
        return;
    }
    int64_t width = tn_select_tile_kernels()->panel_width;
    for (int64_t column = 0; column < count && depth > 0; column += width) {
        for (int64_t k = 0; k < depth; k += TILE / width) {
            float tile[TILE];
            tn_pack_source source = {tile,
                                     tn_min(TILE / width, depth - k),
                                     tn_min(width, count - column),
                                     1,
                                     TILE / width,
                                     1};
            for (int64_t i = 0; i < source.columns; i++) {
                tn_convert(TN_F32, tile + i * source.column_stride, w->dtype,
                           tn_desc_element(w, (first + column + i) * depth + k), source.rows);
            }
            tn_pack_matrix(NULL, packed + tn_packed_size(depth, column), depth, k, &source);
        }
    }
}

static void fill_weights(float *packed, const tn_call *call, size_t input) {
    const tn_tensor_desc *w = &call->inputs[input];
    int64_t rows = w->shape[1];
    int64_t first = count_first_rows(call, input);
    for (int64_t direction = 0; direction < w->shape[0]; direction++) {
        pack_rows(call, packed + packed_offset(call, input, direction, 0), w, direction * rows,
                  first);
        if (first < rows) {
            pack_rows(call, packed + packed_offset(call, input, direction, first), w,
                      direction * rows + first, rows - first);
        }
    }
}

static void fill_w(void *packed, const void *call) {
    fill_weights(packed, call, TN_RECURRENT_W);
}

static void fill_r(void *packed, const void *call) {
    fill_weights(packed, call, TN_RECURRENT_R);
}

static tn_status prepare_weights(tn_call *call, size_t input, tn_packed_input *packed) {
    tn_packed_form form = {.format = "gates",
                           .variant = count_first_rows(call, input),
                           .floats = packed_offset(call, input, call->inputs[input].shape[0], 0),
                           .fill = input == TN_RECURRENT_W ? fill_w : fill_r};
    return tn_packed_input_prepare(call, input, &form, packed);
}

static tn_status pack(tn_call *call, uint32_t *replaced) {
    int directions = ((const tn_recurrent_params *)call->params)->directions;
    for (size_t input = TN_RECURRENT_W; input <= TN_RECURRENT_R; input++) {
        const tn_tensor_desc *weight = &call->inputs[input];
        if (call->constants[input] && !tn_recurrent_has_bytes(call) && weight->dtype != TN_F64 &&
            weight->rank == 3 && weight->shape[0] == directions) {
            TN_TRY(prepare_weights(call, input, &(tn_packed_input){0}));
            *replaced |= 1U << input;
        }
    }
    return TN_OK;
}

static tn_status prepare(tn_call *call) {
    bool batch_first = ((const tn_recurrent_params *)call->params)->batch_first;
    recurrent_state *state = call->state;
    tn_dtype dtype = state->dtype = call->inputs[0].dtype == TN_F64 ? TN_F64 : TN_F32;
    state->steps = call->inputs[0].shape[batch_first];
    state->batch = call->inputs[0].shape[!batch_first];
    state->size = call->inputs[TN_RECURRENT_R].shape[2];
    tn_tensor_desc sums = {.dtype = dtype,
                           .rank = 3,
                           .shape = {state->steps, state->batch, count_gates(call) * state->size}};
    TN_TRY(tn_desc_check_shape(&sums));
    state->sums_offset = tn_reserve_bytes(call, tn_desc_bytes(&sums));
    state->states_offset = tn_reserve_bytes(call, (size_t)(STATES * state->batch * state->size) *
                                                      tn_dtype_size(dtype));
    state->x = tn_stage_input(call, TN_RECURRENT_X, dtype);
    state->bias = tn_stage_input(call, TN_RECURRENT_BIAS, dtype);
    state->peepholes = tn_stage_input(call, TN_RECURRENT_PEEPHOLES, dtype);
    if (tn_recurrent_has_bytes(call)) {
        state->byte_gates = tn_region_allocate(call->region, 2, sizeof *state->byte_gates);
        TN_TRY(state->byte_gates ? TN_OK : TN_OUT_OF_MEMORY);
        TN_TRY(tn_byte_gates_prepare(call, TN_RECURRENT_W, state->steps * state->batch,
                                     state->byte_gates));
        return tn_byte_gates_prepare(call, TN_RECURRENT_R, state->batch, state->byte_gates + 1);
    }
    for (size_t i = 0; i < 2 && dtype == TN_F32; i++) {
        TN_TRY(prepare_weights(call, TN_RECURRENT_W + i, &state->weights[i]));
    }
    return TN_OK;
}

/* One direction on its way through the steps. Its pointers are to elements of the state's type. */
typedef struct pass {
    const tn_call *call;
    const recurrent_state *state;
    const char *x;
    const char *weights[2];
    const char *bias;
    const char *peepholes;
    const tn_byte_gates *byte_gates; /* in place of `weights`, if those are bytes */
    int64_t direction;
    int64_t step;
    tn_cell cell;
} pass;

static int64_t bytes_of(const pass *p, int64_t elements) {
    return elements * (int64_t)tn_dtype_size(p->state->dtype);
}

static char *state_of(const pass *p, int which, int64_t sample) {
    return (char *)p->call->workspace + p->state->states_offset +
           bytes_of(p, (which * p->state->batch + sample) * p->state->size);
}

static char *sums_of(const pass *p, int64_t step, int64_t sample) {
    return (char *)p->call->workspace + p->state->sums_offset +
           bytes_of(p, (step * p->state->batch + sample) * p->cell.kind * p->state->size);
}

/* The product of a few rows with `columns` rows of W or R, from `first` on, and their bias. */
static tn_product product_with(const pass *p, size_t input, int64_t first, int64_t columns) {
    const int64_t *shape = p->call->inputs[input].shape;
    size_t which = input - TN_RECURRENT_W;
    int64_t b = p->state->dtype == TN_F32 ? packed_offset(p->call, input, p->direction, first)
                                          : (p->direction * shape[1] + first) * shape[2];
    int64_t bias = (2 * p->direction + (int64_t)which) * shape[1] + first;
    return (tn_product){.batch = 1,
                        .rows = p->state->batch,
                        .columns = columns,
                        .a = (const float *)state_of(p, HIDDEN, 0),
                        .a_rows = tn_index_map_linear(p->state->batch, p->state->size),
                        .depth = shape[2],
                        .segments = 1,
                        .b = p->byte_gates ? NULL
                                           : (const float *)(p->weights[which] + bytes_of(p, b)),
                        .c_row_stride = shape[1],
                        .bias = p->bias ? (const float *)(p->bias + bytes_of(p, bias)) : NULL};
}

/* With f64, the product's pointers are to doubles, and b is as it was given. */
static void multiply(const pass *p, tn_product *product, char *c, bool accumulates) {
    /* Of an LSTM's two products, only that with R accumulates. */
    if (p->byte_gates) {
        tn_byte_gates_multiply(p->call, &p->byte_gates[accumulates], product->a, (float *)c,
                               accumulates);
        return;
    }
    product->c = (float *)c;
    product->residual = accumulates ? product->c : NULL;
    if (p->state->dtype == TN_F32) {
        tn_product_run(p->call->threads, product);
        return;
    }
    for (int64_t row = 0; row < product->rows; row++) {
        const double *a = (const double *)product->a + tn_index_map_offset(&product->a_rows, row);
        double *sums = (double *)c + row * product->c_row_stride;
        for (int64_t column = 0; column < product->columns; column++) {
            // NOLINTBEGIN(clang-analyzer-core.Null*): b is null only with weights in bytes
            const double *b = (const double *)product->b + column * product->depth;
            double sum = product->bias ? ((const double *)product->bias)[column] : 0;
            for (int64_t k = 0; k < product->depth; k++) {
                sum += a[k] * b[k];
            }
            // NOLINTEND(clang-analyzer-core.Null*)
            sums[column] = accumulates ? sums[column] + sum : sum;
        }
    }
}

/* Copies the hidden state and the memory from their inputs, or to their outputs. */
static void exchange_states(const pass *p, bool final) {
    const tn_call *call = p->call;
    const tn_recurrent_params *params = call->params;
    const recurrent_state *state = p->state;
    for (int which = HIDDEN; which <= MEMORY; which++) {
        for (int64_t sample = 0; sample < state->batch; sample++) {
            char *own = state_of(p, which, sample);
            size_t input = TN_RECURRENT_HIDDEN + (size_t)which;
            size_t output = 1 + (size_t)which;
            int64_t offset =
                state->size * (params->batch_first ? sample * params->directions + p->direction
                                                   : p->direction * state->batch + sample);
            if (final && tn_call_has_output(call, output)) {
                tn_convert(call->outputs[output].dtype,
                           tn_desc_element(&call->outputs[output], offset), state->dtype, own,
                           state->size);
            } else if (!final && tn_call_has_input(call, input)) {
                tn_convert(state->dtype, own, call->inputs[input].dtype,
                           tn_desc_element(&call->inputs[input], offset), state->size);
            } else if (!final) {
                memset(own, 0, (size_t)bytes_of(p, state->size));
            }
        }
    }
}

static tn_cell_rows rows_of(const pass *p, int64_t sample) {
    return (tn_cell_rows){sums_of(p, p->step, sample), state_of(p, HIDDEN, sample),
                          state_of(p, MEMORY, sample), state_of(p, SPARE, sample)};
}

static void reset_samples(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const pass *p = argument;
    for (int64_t sample = begin; sample < end; sample++) {
        tn_cell_reset(&p->cell, rows_of(p, sample));
    }
}

/* Updates the samples that have this step, and writes its part of Y, which is zero for the rest. */
static void update_samples(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const pass *p = argument;
    bool batch_first = ((const tn_recurrent_params *)p->call->params)->batch_first;
    const int32_t *lengths = tn_call_input_data(p->call, TN_RECURRENT_LENGTHS);
    const tn_tensor_desc *y = &p->call->outputs[0];
    for (int64_t sample = begin; sample < end; sample++) {
        char *row = tn_desc_element(y, p->step * y->strides[batch_first] +
                                           p->direction * y->strides[1 + batch_first] +
                                           sample * y->strides[batch_first ? 0 : 2]);
        if (lengths && p->step >= lengths[sample]) {
            memset(row, 0, (size_t)p->cell.size * tn_dtype_size(y->dtype));
        } else {
            tn_cell_update(&p->cell, rows_of(p, sample));
            tn_convert(y->dtype, row, p->cell.dtype, state_of(p, HIDDEN, sample), p->cell.size);
        }
    }
}

static void for_samples(pass *p, tn_range_function task) {
    tn_parallel_ranges(p->call->threads, p->state->batch, tn_ceil_div(GRAIN, p->cell.size), task,
                       p);
}

/* Completes the sum of GRU's candidate. */
static void apply_reset(pass *p, tn_product *candidate) {
    char *spare = state_of(p, SPARE, 0);
    if (p->cell.linear_before_reset) {
        candidate->c_row_stride = p->cell.size;
        multiply(p, candidate, spare, false);
        for_samples(p, reset_samples);
    } else {
        for_samples(p, reset_samples);
        candidate->a = (const float *)spare;
        multiply(p, candidate, sums_of(p, p->step, 0) + bytes_of(p, 2 * p->cell.size), true);
    }
}

static void run_direction(pass *p) {
    const tn_call *call = p->call;
    const tn_recurrent_params *params = call->params;
    const recurrent_state *state = p->state;
    const int64_t *x_strides = call->inputs[TN_RECURRENT_X].strides;
    int64_t columns = p->cell.kind * state->size;
    int64_t first = count_first_rows(call, TN_RECURRENT_R);

    for (size_t i = 0; state->byte_gates && i < 2; i++) {
        tn_byte_gates_begin(call, &state->byte_gates[i], p->direction,
                            product_with(p, TN_RECURRENT_W + i, 0, columns).bias);
    }
    tn_product product = product_with(p, TN_RECURRENT_W, 0, columns);
    product.a = (const float *)p->x;
    product.rows *= state->steps;
    product.a_rows = (tn_index_map){0};
    tn_index_map_append(&product.a_rows, state->steps, x_strides[params->batch_first]);
    tn_index_map_append(&product.a_rows, state->batch, x_strides[!params->batch_first]);
    if (state->steps > 0) {
        multiply(p, &product, sums_of(p, 0, 0), false);
    }

    product = product_with(p, TN_RECURRENT_R, 0, first);
    tn_product candidate = product_with(p, TN_RECURRENT_R, first, columns - first);
    exchange_states(p, false);
    for (int64_t i = 0; i < state->steps; i++) {
        p->step = params->reverse || p->direction == 1 ? state->steps - 1 - i : i;
        multiply(p, &product, sums_of(p, p->step, 0), true);
        if (p->cell.kind == TN_CELL_GRU) {
            apply_reset(p, &candidate);
        }
        for_samples(p, update_samples);
    }
    exchange_states(p, true);
}

static tn_status run(const tn_call *call) {
    const tn_recurrent_params *params = call->params;
    const recurrent_state *state = call->state;
    const int32_t *lengths = tn_call_input_data(call, TN_RECURRENT_LENGTHS);
    for (int64_t i = 0; lengths && i < state->batch; i++) {
        TN_TRY(tn_require_sequence_length(i, lengths[i], state->steps));
    }
    pass p = {.call = call,
              .state = state,
              .byte_gates = state->byte_gates,
              .x = tn_staged_input(call, TN_RECURRENT_X, state->x),
              .bias = tn_staged_input(call, TN_RECURRENT_BIAS, state->bias),
              .peepholes = tn_staged_input(call, TN_RECURRENT_PEEPHOLES, state->peepholes)};
    for (size_t i = 0; i < 2 && !p.byte_gates; i++) {
        p.weights[i] = state->dtype == TN_F32
                           ? (const char *)tn_packed_input_get(call, &state->weights[i])
                           : call->inputs[TN_RECURRENT_W + i].data;
    }
    for (; p.direction < params->directions; p.direction++) {
        p.cell = params->cells[p.direction];
        p.cell.dtype = state->dtype;
        p.cell.size = state->size;
        p.cell.peepholes =
            p.peepholes ? p.peepholes + bytes_of(&p, p.direction * 3 * state->size) : NULL;
        run_direction(&p);
    }
    return TN_OK;
}

const tn_algorithm tn_recurrent_algorithms[] = {
    {.name = "packed",
     .state_size = sizeof(recurrent_state),
     .pack = pack,
     .prepare = prepare,
     .run = run},
    {0},
};
