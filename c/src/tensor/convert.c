/* Integers reach each other through int64_t, and all else goes through double. The pairs for which
 * that is slow, or rounds twice, have loops of their own. */
#include "tensor/convert.h"

#include "base/checked.h"
#include "base/cpu.h"
#include "base/half.h"
#include "tensor/indexing.h"
#include "tensor/iterate.h"
#include "tensor/relayout.h"

#include <math.h>
#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

enum {
    BLOCK = 256,
    GRAIN = 16384
};

/* Stores `expression` of each x in `source`, and returns. */
#define MAP(from_type, to_type, expression)                                                        \
    for (int64_t i = 0; i < count; i++) {                                                          \
        from_type x = ((const from_type *)source)[i];                                              \
        ((to_type *)destination)[i] = (to_type)(expression);                                       \
    }                                                                                              \
    return

static void widen_to_integer(tn_dtype from, void *restrict destination, const void *restrict source,
                             int64_t count) {
    switch (from) {
    case TN_BOOL:
        MAP(uint8_t, int64_t, x != 0);
    case TN_U8:
        MAP(uint8_t, int64_t, x);
    case TN_I8:
        MAP(int8_t, int64_t, x);
    case TN_U16:
        MAP(uint16_t, int64_t, x);
    case TN_I16:
        MAP(int16_t, int64_t, x);
    case TN_U32:
        MAP(uint32_t, int64_t, x);
    case TN_I32:
        MAP(int32_t, int64_t, x);
    default:
        MAP(int64_t, int64_t, x);
    }
}

static void narrow_from_integer(tn_dtype to, void *restrict destination,
                                const void *restrict source, int64_t count) {
    switch (to) {
    case TN_BOOL:
        MAP(int64_t, uint8_t, x != 0);
    case TN_U8:
    case TN_I8:
        MAP(int64_t, uint8_t, x);
    case TN_U16:
    case TN_I16:
        MAP(int64_t, uint16_t, x);
    case TN_U32:
    case TN_I32:
        MAP(int64_t, uint32_t, x);
    default:
        MAP(int64_t, int64_t, x);
    }
}

static void widen_to_double(tn_dtype from, void *restrict destination, const void *restrict source,
                            int64_t count) {
    switch (from) {
    case TN_BOOL:
        MAP(uint8_t, double, x != 0);
    case TN_U8:
        MAP(uint8_t, double, x);
    case TN_I8:
        MAP(int8_t, double, x);
    case TN_U16:
        MAP(uint16_t, double, x);
    case TN_I16:
        MAP(int16_t, double, x);
    case TN_U32:
        MAP(uint32_t, double, x);
    case TN_I32:
        MAP(int32_t, double, x);
    case TN_U64:
        MAP(uint64_t, double, x);
    case TN_I64:
        MAP(int64_t, double, x);
    case TN_F16:
        MAP(uint16_t, double, tn_f16_to_f32(x));
    case TN_BF16:
        MAP(uint16_t, double, tn_bf16_to_f32(x));
    case TN_F32:
        MAP(float, double, x);
    default:
        MAP(double, double, x);
    }
}

static inline double saturate(double x, double lowest, double highest) {
    x = x < lowest ? lowest : x;
    x = x > highest ? highest : x;
    return isnan(x) ? 0 : x;
}

static inline int64_t saturate_to_i64(double x) {
    if (__builtin_expect(fabs(x) < 0x1p63, 1)) {
        return (int64_t)x;
    }
    return isnan(x) ? 0 : x < 0 ? INT64_MIN : INT64_MAX;
}

/* Of the two floats around x, the odd one: it rounds to any shorter format as x itself does. */
static inline float round_to_odd(double x) {
    tn_float_bits nearest = {.value = (float)x};
    if (nearest.value != x && !isnan(x)) {
        nearest.bits = (nearest.bits - (fabsf(nearest.value) > fabs(x))) | 1U;
    }
    return nearest.value;
}

static void narrow_from_double(tn_dtype to, void *restrict destination, const void *restrict source,
                               int64_t count) {
    switch (to) {
    case TN_BOOL:
        MAP(double, uint8_t, x != 0);
    case TN_U8:
        MAP(double, uint8_t, saturate(x, 0, UINT8_MAX));
    case TN_I8:
        MAP(double, int8_t, saturate(x, INT8_MIN, INT8_MAX));
    case TN_U16:
        MAP(double, uint16_t, saturate(x, 0, UINT16_MAX));
    case TN_I16:
        MAP(double, int16_t, saturate(x, INT16_MIN, INT16_MAX));
    case TN_U32:
        MAP(double, uint32_t, saturate(x, 0, UINT32_MAX));
    case TN_I32:
        MAP(double, int32_t, saturate(x, INT32_MIN, INT32_MAX));
    case TN_U64:
        MAP(double, uint64_t, x >= 0x1p64 ? UINT64_MAX : (uint64_t)saturate(x, 0, 0x1p64));
    case TN_I64:
        MAP(double, int64_t, saturate_to_i64(x));
    case TN_F16:
        MAP(double, uint16_t, tn_f32_to_f16(round_to_odd(x)));
    case TN_BF16:
        MAP(double, uint16_t, tn_f32_to_bf16(round_to_odd(x)));
    case TN_F32:
        MAP(double, float, x);
    default:
        MAP(double, double, x);
    }
}

static void to_float(tn_dtype from, void *restrict destination, const void *restrict source,
                     int64_t count) {
    switch (from) {
    case TN_BOOL:
        MAP(uint8_t, float, (int)(x != 0));
    case TN_U8:
        MAP(uint8_t, float, x);
    case TN_I8:
        MAP(int8_t, float, x);
    case TN_U16:
        MAP(uint16_t, float, x);
    case TN_I16:
        MAP(int16_t, float, x);
    case TN_U32:
        MAP(uint32_t, float, x);
    case TN_I32:
        MAP(int32_t, float, x);
    case TN_F16:
        MAP(uint16_t, float, tn_f16_to_f32(x));
    case TN_BF16:
        MAP(uint16_t, float, tn_bf16_to_f32(x));
    case TN_U64:
        MAP(uint64_t, float, x);
    default:
        /* This loop is scalar, and so short that its branch would set the pace. */
        _Pragma("GCC unroll 4") MAP(int64_t, float, x);
    }
}

/* Works on the bits, since the compiler makes no vectors of floats that are chosen and then
 * converted. */
static inline int32_t saturate_float(float x, int32_t lowest, int32_t highest) {
    int32_t bits = (int32_t)tn_f32_to_bits(x);
    int32_t magnitude = bits & INT32_MAX;
    int32_t fits = -(int32_t)(magnitude < 0x4F000000); /* below 2^31 */
    int32_t is_number = -(int32_t)(magnitude <= 0x7F800000);
    int32_t limit = (bits < 0 ? INT32_MIN : INT32_MAX) & is_number & ~fits;
    int32_t value = (int32_t)tn_f32_from_bits((uint32_t)(bits & fits)) | limit;
    value = value < lowest ? lowest : value;
    return value > highest ? highest : value;
}

/* To any type but u32, u64 and f64. */
static void from_float(tn_dtype to, void *restrict destination, const void *restrict source,
                       int64_t count) {
    switch (to) {
    case TN_BOOL:
        MAP(float, uint8_t, x != 0);
    case TN_U8:
        MAP(float, uint8_t, saturate_float(x, 0, UINT8_MAX));
    case TN_I8:
        MAP(float, int8_t, saturate_float(x, INT8_MIN, INT8_MAX));
    case TN_U16:
        MAP(float, uint16_t, saturate_float(x, 0, UINT16_MAX));
    case TN_I16:
        MAP(float, int16_t, saturate_float(x, INT16_MIN, INT16_MAX));
    case TN_I32:
        MAP(float, int32_t, saturate_float(x, INT32_MIN, INT32_MAX));
    case TN_I64:
        MAP(float, int64_t, saturate_to_i64(x));
    case TN_F16:
        MAP(float, uint16_t, tn_f32_to_f16(x));
    default:
        MAP(float, uint16_t, tn_f32_to_bf16(x));
    }
}

/* From a narrower integer. */
static void to_i32(tn_dtype from, void *restrict destination, const void *restrict source,
                   int64_t count) {
    switch (from) {
    case TN_BOOL:
        MAP(uint8_t, int32_t, x != 0);
    case TN_U8:
        MAP(uint8_t, int32_t, x);
    case TN_I8:
        MAP(int8_t, int32_t, x);
    case TN_U16:
        MAP(uint16_t, int32_t, x);
    default:
        MAP(int16_t, int32_t, x);
    }
}

static void convert_through_wide(tn_dtype to, char *destination, tn_dtype from, const char *source,
                                 int64_t count) {
    bool integers = !tn_dtype_is_float(from) && !tn_dtype_is_float(to);
    bool to_wide = integers ? tn_dtype_size(to) == sizeof(int64_t) : to == TN_F64;
    bool from_wide =
        !to_wide && (integers ? tn_dtype_size(from) == sizeof(int64_t) : from == TN_F64);
    int64_t piece = to_wide || from_wide ? count : BLOCK;
    union {
        int64_t integers[BLOCK];
        double floats[BLOCK];
    } block;
    for (int64_t done = 0; done < count; done += piece) {
        int64_t length = tn_min(piece, count - done);
        const void *x = source + (size_t)done * tn_dtype_size(from);
        void *y = destination + (size_t)done * tn_dtype_size(to);
        void *wide = to_wide ? y : &block;
        if (!from_wide && integers) {
            widen_to_integer(from, wide, x, length);
        } else if (!from_wide) {
            widen_to_double(from, wide, x, length);
        }
        if (!to_wide && integers) {
            narrow_from_integer(to, y, from_wide ? x : wide, length);
        } else if (!to_wide) {
            narrow_from_double(to, y, from_wide ? x : wide, length);
        }
    }
}

static void convert(tn_dtype to, void *destination, tn_dtype from, const void *source,
                    int64_t count) {
    if (to == TN_F32 && from != TN_F64) {
        to_float(from, destination, source, count);
    } else if (from == TN_F32 && to != TN_U32 && to != TN_U64 && to != TN_F64) {
        from_float(to, destination, source, count);
    } else if (to == TN_I32 && tn_dtype_size(from) < sizeof(int32_t) && !tn_dtype_is_float(from)) {
        to_i32(from, destination, source, count);
    } else {
        convert_through_wide(to, destination, from, source, count);
    }
}

#if defined(__x86_64__)
/* The same loops on wider vectors, and the CPU's own instructions for f16. */
__attribute__((target("avx2,f16c"), flatten)) static void
convert_with_avx2(tn_dtype to, char *destination, tn_dtype from, const char *source,
                  int64_t count) {
    for (; to == TN_F32 && from == TN_F16 && count >= 8;
         count -= 8, source += 16, destination += 32) {
        _mm256_storeu_ps((float *)destination,
                         _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)source)));
    }
    for (; to == TN_F16 && from == TN_F32 && count >= 8;
         count -= 8, source += 32, destination += 16) {
        _mm_storeu_si128(
            (__m128i *)destination,
            _mm256_cvtps_ph(_mm256_loadu_ps((const float *)source), _MM_FROUND_TO_NEAREST_INT));
    }
    convert(to, destination, from, source, count);
}
#endif

void tn_convert(tn_dtype to, void *destination, tn_dtype from, const void *source, int64_t count) {
    if (count == 0) {
        return;
    }
    if (to == from) {
        memcpy(destination, source, (size_t)count * tn_dtype_size(to));
        return;
    }
#if defined(__x86_64__)
    if (count >= 8 && tn_cpu_isa() != TN_ISA_PORTABLE) {
        convert_with_avx2(to, destination, from, source, count);
        return;
    }
#endif
    convert(to, destination, from, source, count);
}

enum {
    DESTINATION,
    SOURCE
};

/* Goes through buffers on the sides that have gaps or repeats. */
static void convert_run(void *argument, char *const *data, const int64_t *steps, int64_t length) {
    const tn_dtype *types = argument;
    size_t to_size = tn_dtype_size(types[DESTINATION]);
    size_t from_size = tn_dtype_size(types[SOURCE]);
    bool scatter = steps[DESTINATION] != (int64_t)to_size;
    bool gather = steps[SOURCE] != (int64_t)from_size;
    if (!scatter && !gather) {
        tn_convert(types[DESTINATION], data[DESTINATION], types[SOURCE], data[SOURCE], length);
        return;
    }
    tn_scalar buffers[2][BLOCK];
    if (scatter) {
        /* Static analysis cannot tell that a conversion fills it. */
        memset(buffers[DESTINATION], 0, (size_t)tn_min(BLOCK, length) * to_size);
    }
    for (int64_t done = 0; done < length; done += BLOCK) {
        int64_t count = tn_min(BLOCK, length - done);
        char *destination = data[DESTINATION] + done * steps[DESTINATION];
        char *source = data[SOURCE] + done * steps[SOURCE];
        char *to = scatter ? (char *)buffers[DESTINATION] : destination;
        char *from = gather ? (char *)buffers[SOURCE] : source;
        for (int64_t i = 0; gather && i < count; i++) {
            tn_copy_block(from + (size_t)i * from_size, source + i * steps[SOURCE], from_size);
        }
        tn_convert(types[DESTINATION], to, types[SOURCE], from, count);
        for (int64_t i = 0; scatter && i < count; i++) {
            tn_copy_block(destination + i * steps[DESTINATION], to + (size_t)i * to_size, to_size);
        }
    }
}

void tn_convert_tensor(const tn_threads *threads, const tn_tensor_desc *destination,
                       const tn_tensor_desc *source) {
    if (destination->dtype == source->dtype) {
        tn_relayout(threads, destination, source);
        return;
    }
    tn_dtype types[] = {destination->dtype, source->dtype};
    tn_iteration iteration;
    tn_iteration_init(&iteration, (const tn_tensor_desc *[]){destination, source}, 2);
    tn_iterate(threads, &iteration, (void *[]){destination->data, source->data}, GRAIN, convert_run,
               types);
}
