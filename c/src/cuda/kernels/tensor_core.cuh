/* Bringing operands to tensor cores.
 *
 * `fast` multiplies operands that are rounded to TF32. `exact` also multiplies what that rounding
 * lost: a * b = rounded(a) * rounded(b) + lost(a) * b + a * lost(b). The last two terms are 2^-11
 * of the first, so bfloat16 is enough for them, and a pair of bfloat16 takes the place of one TF32
 * number: one more instruction on operands of the same layout adds both. */
#pragma once

#include "cuda/kernels/common.cuh"

/* Writes zeros, and reads nothing, unless `inside`. There is no such instruction for two bytes. */
template <int COUNT, typename T>
inline void copy_async(u32 destination, const T *source, bool inside) {
    constexpr int BYTES = COUNT * sizeof(T);
    if constexpr (BYTES == 16) {
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(destination),
                     "l"(source), "r"(inside ? 16 : 0)
                     : "memory");
    } else if constexpr (BYTES > 2) {
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(destination),
                     "l"(source), "n"(BYTES), "r"(inside ? BYTES : 0)
                     : "memory");
    } else {
        *static_cast<u16 *>(__cvta_shared_to_generic(destination)) = inside ? source->bits : 0;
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

    /* Two neighbours along the depth, in an upper and a lower row. With PAIRS, each is the bits of
     * two 16-bit elements. */
    template <bool PAIRS = false>
    void set_rows(const pack<f32, 4> &upper, const pack<f32, 4> &lower, int first) {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const f32 value = i % 2 ? lower[first + i / 2] : upper[first + i / 2];
            if (PAIRS) {
                rounded[i] = __float_as_uint(value);
            } else {
                set(i, value);
            }
        }
    }
};
