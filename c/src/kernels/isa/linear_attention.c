#include "kernels/linear_attention.h"

#include "base/checked.h"
#include "simd/simd.h"

#define VECTORS (TN_STRIP_COLUMNS / TN_LANES)

static inline int64_t lanes_in_use(const tn_strip_step *s, int64_t vector) {
    return tn_max(0, tn_min(TN_LANES, s->columns - vector * TN_LANES));
}

/* The sum of the strip's rows, each times its weight and, if `decays`, its decay. If there is an
 * `update`, each row first decays and takes its key times that. */
TN_ALWAYS_INLINE void read_strip(const tn_strip_step *s, const float *weights, bool decays,
                                 const tn_vf *update, tn_vf *sums) {
    for (int64_t v = 0; v < VECTORS; v++) {
        sums[v] = tn_vf_zero();
    }
    float *row = s->strip;
    const float *keys = s->key;
    const float *factor = s->decay;
    int64_t decay_step = s->decay_step;
    for (int64_t i = 0, depth = s->depth; i < depth; i++) {
        tn_vf weight = tn_vf_splat(decays ? weights[i] * *factor : weights[i]);
        tn_vf decay = tn_vf_splat(*factor);
        tn_vf key = tn_vf_splat(keys[i]);
        TN_UNROLL(8)
        for (int64_t v = 0; v < VECTORS; v++) {
            tn_vf state = tn_vf_load(row + v * TN_LANES);
            if (update) {
                state = tn_vf_fma(key, update[v], tn_vf_mul(state, decay));
                tn_vf_store(row + v * TN_LANES, state);
            }
            sums[v] = tn_vf_fma(weight, state, sums[v]);
        }
        row += TN_STRIP_COLUMNS;
        factor += decay_step;
    }
}

static void step(const tn_strip_step *s) {
    tn_vf update[VECTORS];
    tn_vf sums[VECTORS];
    for (int64_t v = 0; v < VECTORS; v++) {
        update[v] =
            tn_vf_load_partial(s->value + tn_min(v * TN_LANES, s->columns), lanes_in_use(s, v));
    }
    if (s->beta) {
        read_strip(s, s->key, true, NULL, sums);
        for (int64_t v = 0; v < VECTORS; v++) {
            update[v] = tn_vf_mul(tn_vf_sub(update[v], sums[v]), tn_vf_splat(*s->beta));
        }
    }
    for (int64_t query = 0; query < s->queries; query++) {
        if (query == 0) {
            read_strip(s, s->query, false, update, sums);
        } else {
            read_strip(s, s->query + query * s->depth, false, NULL, sums);
        }
        float *y = s->y + query * s->y_stride;
        for (int64_t v = 0; v < VECTORS; v++) {
            tn_vf_store_partial(y + tn_min(v * TN_LANES, s->columns),
                                tn_vf_mul(sums[v], tn_vf_splat(s->scale)), lanes_in_use(s, v));
        }
    }
}

const tn_linear_attention_kernels TN_ISA_KERNELS(linear_attention) = {step};
