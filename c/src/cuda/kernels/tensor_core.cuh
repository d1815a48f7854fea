/* Bringing float32 operands to tensor cores.
 *
 * `fast` multiplies operands that are rounded to TF32. `exact` also multiplies what that rounding
 * lost: a * b = rounded(a) * rounded(b) + lost(a) * b + a * lost(b). The last two terms are 2^-11
 * of the first, so bfloat16 is enough for them, and a pair of bfloat16 takes the place of one TF32
 * number: one more instruction on operands of the same layout adds both. */
#pragma once

#include "cuda/kernels/common.cuh"

/* Writes zeros, and reads nothing, unless `inside`. */
template <int FLOATS> inline void copy_async(u32 destination, const f32 *source, bool inside) {
    if (FLOATS == 4) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(destination),
                     "l"(source), "r"(inside ? 16 : 0)
                     : "memory");
    } else {
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(destination), "l"(source),
                     "r"(inside ? 4 : 0)
                     : "memory");
    }
}

inline void copies_commit() {
    asm volatile("cp.async.commit_group;" ::: "memory");
}

/* Waits for all of the warp's groups of copies but the last PENDING. */
template <int PENDING> inline void copies_wait() {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
    __syncwarp();
}

inline u32 round_to_tf32(f32 value) {
    u32 rounded;
#if __CUDA_ARCH__ >= 900
    asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(value));
#else
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(value));
#endif
    return rounded;
}

enum side {
    LEFT,
    RIGHT
};

/* The registers of one thread for one instruction. */
template <side SIDE> struct fragment {
    static constexpr int SIZE = SIDE == LEFT ? 4 : 2;
    u32 rounded[SIZE];
    u32 correction[SIZE];

    /* An infinity, or a number that rounds to one, gives a correction that is not finite. */
    void set(int index, f32 value) {
        rounded[index] = round_to_tf32(value);
        if (EXACT) {
            const f32 lost = value - __uint_as_float(rounded[index]);
            asm("cvt.rn.bf16x2.f32 %0, %1, %2;"
                : "=r"(correction[index])
                : "f"(SIDE == LEFT ? value : lost), "f"(SIDE == LEFT ? lost : value));
        }
    }

    /* Two neighbours along the depth, in an upper and a lower row. */
    void set_rows(const pack<f32, 4> &upper, const pack<f32, 4> &lower, int first) {
        set(0, upper[first]);
        set(1, lower[first]);
        set(2, upper[first + 1]);
        set(3, lower[first + 1]);
    }
};
