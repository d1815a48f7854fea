#include "kernels/lstm.h"

#include "base/checked.h"
#include "kernels/isa/activate.h"

enum {
    INPUT,
    OUTPUT,
    FORGET,
    CANDIDATE
};

static tn_vf activate(tn_vf x, const tn_activation *activation) {
    return tn_vf_activate(x, *activation);
}

static inline tn_vf gate(const tn_lstm_cell *cell, const float *sums, int64_t which, int64_t at,
                         int64_t lanes, tn_vf memory) {
    at += which * cell->size;
    tn_vf sum = tn_vf_load_partial(sums + at, lanes);
    if (cell->peepholes && which != CANDIDATE) {
        sum = tn_vf_fma(tn_vf_load_partial(cell->peepholes + at, lanes), memory, sum);
    }
    return activate(tn_vf_clamp(sum, -cell->clip, cell->clip),
                    &cell->activations[which == CANDIDATE]);
}

static void step(const tn_lstm_cell *cell, const float *sums, float *hidden, float *memory) {
    for (int64_t at = 0; at < cell->size; at += TN_LANES) {
        int64_t lanes = tn_min(TN_LANES, cell->size - at);
        tn_vf c = tn_vf_load_partial(memory + at, lanes);
        tn_vf input = gate(cell, sums, INPUT, at, lanes, c);
        tn_vf forget = cell->input_forget ? tn_vf_sub(tn_vf_splat(1.0F), input)
                                          : gate(cell, sums, FORGET, at, lanes, c);
        c = tn_vf_fma(forget, c, tn_vf_mul(input, gate(cell, sums, CANDIDATE, at, lanes, c)));
        tn_vf h =
            tn_vf_mul(gate(cell, sums, OUTPUT, at, lanes, c), activate(c, &cell->activations[2]));
        tn_vf_store_partial(memory + at, c, lanes);
        tn_vf_store_partial(hidden + at, h, lanes);
    }
}

const tn_lstm_kernels TN_ISA_KERNELS(lstm) = {step};
