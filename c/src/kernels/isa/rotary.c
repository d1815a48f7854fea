#include "kernels/rotary.h"

#include "simd/simd.h"

static void rotate(float *head, const tn_rotation *rotation) {
    const int64_t pairs = rotation->pairs;
    int64_t i = 0;
    for (; !rotation->interleaved && i + TN_LANES <= pairs; i += TN_LANES) {
        tn_vf cosine = tn_vf_load(rotation->cosines + i);
        tn_vf sine = tn_vf_load(rotation->sines + i);
        tn_vf x = tn_vf_load(head + i);
        tn_vf y = tn_vf_load(head + pairs + i);
        tn_vf_store(head + i, tn_vf_sub(tn_vf_mul(x, cosine), tn_vf_mul(y, sine)));
        tn_vf_store(head + pairs + i, tn_vf_add(tn_vf_mul(x, sine), tn_vf_mul(y, cosine)));
    }
    for (; i < pairs; i++) {
        float *first = head + (rotation->interleaved ? 2 * i : i);
        float *second = first + (rotation->interleaved ? 1 : pairs);
        float x = *first;
        *first = x * rotation->cosines[i] - *second * rotation->sines[i];
        *second = x * rotation->sines[i] + *second * rotation->cosines[i];
    }
}

const tn_rotary_kernels TN_ISA_KERNELS(rotary) = {rotate};
