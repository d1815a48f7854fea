/* Each file in kernels/isa/ is compiled once per instruction set. It exports one table of function
 * pointers, whose type tn_NAME_kernels is in kernels/NAME.h:
 *
 *     const tn_NAME_kernels TN_ISA_KERNELS(NAME) = {...};
 *
 * TN_DECLARE_KERNELS(NAME) in that header declares tn_select_NAME_kernels(). */
#ifndef TN_KERNELS_DISPATCH_H
#define TN_KERNELS_DISPATCH_H

#include "base/cpu.h"

#define TN_PASTE_KERNELS(name, isa) tn_##name##_kernels_##isa
#define TN_EXPAND_KERNELS(name, isa) TN_PASTE_KERNELS(name, isa)
#define TN_ISA_KERNELS(name) TN_EXPAND_KERNELS(name, TN_ISA_NAME)

#if defined(__x86_64__) && !defined(TN_WITHOUT_AVX512)
#define TN_BEST_KERNELS(name, isa)                                                                 \
    ((isa) == TN_ISA_AVX512 ? &tn_##name##_kernels_avx512 : &tn_##name##_kernels_avx2)
#elif defined(__x86_64__) && !defined(TN_WITHOUT_AVX2)
#define TN_BEST_KERNELS(name, isa) (&tn_##name##_kernels_avx2)
#elif defined(__aarch64__) && !defined(TN_WITHOUT_NEON)
#define TN_BEST_KERNELS(name, isa) (&tn_##name##_kernels_neon)
#else
#define TN_BEST_KERNELS(name, isa) (&tn_##name##_kernels_portable)
#endif

#define TN_DECLARE_KERNELS(name)                                                                   \
    extern const tn_##name##_kernels tn_##name##_kernels_portable, tn_##name##_kernels_avx2,       \
        tn_##name##_kernels_avx512, tn_##name##_kernels_neon;                                      \
    static inline const tn_##name##_kernels *tn_select_##name##_kernels(void) {                    \
        tn_isa isa = tn_cpu_isa();                                                                 \
        return isa == TN_ISA_PORTABLE ? &tn_##name##_kernels_portable                              \
                                      : TN_BEST_KERNELS(name, isa);                                \
    }

/* The same for a file that uses integer dot products. tn_usable_NAME_kernels() gives those for AVX2
 * where AVX-512 lacks VNNI. */
#define TN_DECLARE_VNNI_KERNELS(name)                                                              \
    TN_DECLARE_KERNELS(name)                                                                       \
    static inline const tn_##name##_kernels *tn_usable_##name##_kernels(void) {                    \
        bool lacking = tn_cpu_isa() == TN_ISA_AVX512 && !tn_cpu_has_vnni();                        \
        return lacking ? TN_BEST_KERNELS(name, TN_ISA_AVX2) : tn_select_##name##_kernels();        \
    }

#endif
