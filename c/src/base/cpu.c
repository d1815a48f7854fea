#include "base/cpu.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>
#include <xmmintrin.h>

/* The low bits of MXCSR record exceptions, and are no part of the mode. */
#define MXCSR_FLAGS 0x3FU

static __attribute__((target("xsave"))) uint64_t saved_registers(void) {
    return (uint64_t)__builtin_ia32_xgetbv(0);
}
#endif

#define ISA_COUNT 4

#if defined(TN_WITHOUT_AVX2) || defined(TN_WITHOUT_NEON)
#define WIDEST_BUILT TN_ISA_PORTABLE
#elif defined(TN_WITHOUT_AVX512)
#define WIDEST_BUILT TN_ISA_AVX2
#else
#define WIDEST_BUILT (-1)
#endif

static const char *const isa_names[ISA_COUNT] = {"portable", "avx2", "avx512", "neon"};

static tn_isa detect_isa(void) {
#if defined(__x86_64__)
    const unsigned basic = bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C;
    const unsigned wide = bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL;
    const unsigned ymm_state = 0x06;
    const unsigned zmm_state = 0xE6;
    unsigned a;
    unsigned b;
    unsigned c;
    unsigned d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basic) != basic ||
        !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(b & bit_AVX2)) {
        return TN_ISA_PORTABLE;
    }
    /* The operating system must also save the registers. */
    uint64_t saved = saved_registers();
    if ((b & wide) == wide && (saved & zmm_state) == zmm_state) {
        return TN_ISA_AVX512;
    }
    return (saved & ymm_state) == ymm_state ? TN_ISA_AVX2 : TN_ISA_PORTABLE;
#elif defined(__aarch64__)
    return TN_ISA_NEON;
#else
    return TN_ISA_PORTABLE;
#endif
}

/* The instruction set of that name, or -1. */
static int find_isa(const char *name) {
    for (int isa = 0; name && isa < ISA_COUNT; isa++) {
        if (strcmp(name, isa_names[isa]) == 0) {
            return isa;
        }
    }
    return -1;
}

static tn_isa cap_isa(tn_isa best, int cap) {
    bool lower = cap == TN_ISA_PORTABLE || (cap == TN_ISA_AVX2 && best == TN_ISA_AVX512);
    return lower ? (tn_isa)cap : best;
}

static tn_isa choose_isa(void) {
    return cap_isa(cap_isa(detect_isa(), WIDEST_BUILT), find_isa(getenv("TENON_ISA")));
}

tn_isa tn_cpu_isa(void) {
    static atomic_int chosen = -1;
    int isa = atomic_load_explicit(&chosen, memory_order_relaxed);
    if (isa < 0) {
        isa = (int)choose_isa();
        atomic_store_explicit(&chosen, isa, memory_order_relaxed);
    }
    return (tn_isa)isa;
}

bool tn_cpu_has_vnni(void) {
    static atomic_int known = -1;
    int found = atomic_load_explicit(&known, memory_order_relaxed);
    if (found < 0) {
#if defined(__x86_64__)
        unsigned words[4] = {0};
        __get_cpuid_count(7, 0, &words[0], &words[1], &words[2], &words[3]);
        found = (words[2] & bit_AVX512VNNI) != 0;
#else
        found = 0;
#endif
        atomic_store_explicit(&known, found, memory_order_relaxed);
    }
    return found;
}

const char *tn_instruction_set(void) {
    return isa_names[tn_cpu_isa()];
}

tn_status tn_cpu_check_environment(void) {
    const char *name = getenv("TENON_ISA");
    if (name && *name && find_isa(name) < 0) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "TENON_ISA is '%s'; expected portable, avx2, avx512 or neon", name);
    }
    return TN_OK;
}

static const char *detect_vendor(void) {
#if defined(__x86_64__)
    unsigned words[4] = {0};
    __get_cpuid(0, &words[0], &words[1], &words[2], &words[3]);
    if (words[1] == signature_AMD_ebx) {
        return "amd";
    }
    return words[1] == signature_INTEL_ebx ? "intel" : "other";
#elif defined(__aarch64__)
    return "arm";
#else
    return "other";
#endif
}

const char *tn_cpu_vendor(void) {
    static _Atomic(const char *) known;
    const char *vendor = atomic_load_explicit(&known, memory_order_relaxed);
    if (!vendor) {
        vendor = detect_vendor();
        atomic_store_explicit(&known, vendor, memory_order_relaxed);
    }
    return vendor;
}

void tn_cpu_name(char name[TN_DEVICE_NAME_SIZE]) {
#if defined(__x86_64__)
    /* Virtual machines often hide the brand, so the family and the model come first. */
    unsigned words[4][4] = {{0}};
    for (unsigned i = 0; i < 4; i++) {
        __get_cpuid(i ? 0x80000001 + i : 1, &words[i][0], &words[i][1], &words[i][2], &words[i][3]);
    }
    (void)snprintf(name, TN_DEVICE_NAME_SIZE, "%08x %.48s", words[0][0], (const char *)words + 16);
#else
    (void)snprintf(name, TN_DEVICE_NAME_SIZE, "%s", tn_cpu_vendor());
#endif
}

#define FPCR_FLUSH_TO_ZERO (1U << 24)

uint64_t tn_float_mode(void) {
    uint64_t mode = 0;
#if defined(__x86_64__)
    mode = _mm_getcsr() & ~MXCSR_FLAGS;
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
#endif
    return mode;
}

void tn_set_float_mode(uint64_t mode) {
#if defined(__x86_64__)
    _mm_setcsr((unsigned)mode | (_mm_getcsr() & MXCSR_FLAGS));
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
#else
    (void)mode;
#endif
}

uint64_t tn_flush_denormals(void) {
    const uint64_t mode = tn_float_mode();
#if defined(__x86_64__)
    tn_set_float_mode(mode | _MM_FLUSH_ZERO_ON);
#elif defined(__aarch64__)
    tn_set_float_mode(mode | FPCR_FLUSH_TO_ZERO);
#endif
    return mode;
}
