/* Prints one core's peak, in operations per second, on float32 and on pairs of 16-bit integers. */
#include "base/cpu.h"
#include "base/system.h"
#include "simd/integer.h"

#include <stdbool.h>
#include <stdio.h>

#define SUMS 12
#define STEPS 2000000
#define TRIALS 20

static volatile float sink;

TN_ALWAYS_INLINE double peak(bool integers) {
    uint64_t best = UINT64_MAX;
    for (int trial = 0; trial < TRIALS; trial++) {
        tn_vf sums[SUMS];
        for (int i = 0; i < SUMS; i++) {
            sums[i] = tn_vf_splat(sink);
        }
        tn_vf b[2] = {tn_vf_splat(sink), tn_vf_splat(sink)};
        float rows[SUMS / 2] = {0};
        uint64_t start = tn_now_ns();
        for (int step = 0; step < STEPS; step++) {
            /* As far as the compiler knows the rows change, so it cannot share the products. */
            __asm__ volatile("" : "+m"(rows));
            TN_UNROLL(12)
            for (int i = 0; i < SUMS; i++) {
                tn_vf a = tn_vf_splat(rows[i / 2]);
                sums[i] =
                    integers ? tn_vf_dot(a, b[i % 2], sums[i]) : tn_vf_fma(a, b[i % 2], sums[i]);
            }
        }
        uint64_t elapsed = tn_now_ns() - start;
        best = elapsed < best ? elapsed : best;
        for (int i = 0; i < SUMS; i++) {
            sink = tn_vf_sum(sums[i]);
        }
    }
    return (integers ? 4e9 : 2e9) * TN_LANES * SUMS * STEPS / (double)best;
}

int main(void) {
    bool has_dot = tn_cpu_isa() != TN_ISA_AVX512 || tn_cpu_has_vnni();
    printf("%.4g %.4g\n", peak(false), has_dot ? peak(true) : 0);
    return 0;
}
