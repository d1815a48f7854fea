/* What the CPU offers. */
#ifndef TN_BASE_CPU_H
#define TN_BASE_CPU_H

#include "base/error.h"

typedef enum tn_isa {
    TN_ISA_PORTABLE,
    TN_ISA_AVX2,   /* with FMA and F16C */
    TN_ISA_AVX512, /* F, BW, DQ and VL */
    TN_ISA_NEON
} tn_isa;

/* The best instruction set that the CPU has, capped by TENON_ISA. Cheap after the first call. */
tn_isa tn_cpu_isa(void);

/* Whether the CPU has AVX-512 VNNI. */
bool tn_cpu_has_vnni(void);

/* Fails if TENON_ISA is set to something that is not an instruction set. */
tn_status tn_cpu_check_environment(void);

/* "amd", "intel", "arm" or "other". */
const char *tn_cpu_vendor(void);

#define TN_DEVICE_NAME_SIZE 64

/* The name of the processor's model where it tells, and otherwise its vendor. */
void tn_cpu_name(char name[TN_DEVICE_NAME_SIZE]);

/* The calling thread's rounding mode and treatment of denormals. Parallel loops carry it over to
 * the threads that help. */
uint64_t tn_float_mode(void);
void tn_set_float_mode(uint64_t mode);

/* Makes results that would be denormal zero, since some CPUs take a hundred times as long over
 * them. Gives the mode to go back to. No code of the user's may run before that. */
uint64_t tn_flush_denormals(void);

#endif
