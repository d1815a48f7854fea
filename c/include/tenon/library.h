/* The library's version, and the macros that every other header uses. */
#ifndef TENON_LIBRARY_H
#define TENON_LIBRARY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TN_BEGIN_DECLS extern "C" {
#define TN_END_DECLS }
#else
#define TN_BEGIN_DECLS
#define TN_END_DECLS
#endif

#if defined(__GNUC__) && !defined(_WIN32)
#define TN_API __attribute__((visibility("default")))
#else
#define TN_API
#endif

/* Tells GCC that a pointer argument is only stored, and so may be to uninitialized memory. */
#if defined(__GNUC__) && __GNUC__ >= 11
#define TN_NOT_READ(argument) __attribute__((access(none, argument)))
#else
#define TN_NOT_READ(argument)
#endif

#define TN_VERSION "0.1.0"

/* Changes only when a public struct changes in a way that its size field cannot express. */
#define TN_ABI_VERSION 1u

TN_BEGIN_DECLS

/* The TN_VERSION that the library was built with. */
TN_API const char *tn_version(void);

/* The TN_ABI_VERSION that the library was built with. */
TN_API uint32_t tn_abi_version(void);

/* The instruction set that CPU kernels use: "portable", "avx2", "avx512" or "neon". It is the best
 * that the CPU has, capped by the environment variable TENON_ISA, and is chosen once. */
TN_API const char *tn_instruction_set(void);

TN_END_DECLS

#endif
