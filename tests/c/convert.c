/* Conversions between types, and Cast. */
#include "tensor/convert.h"
#include "support/graphs.h"

#include <math.h>

static const tn_dtype all_types[] = {TN_BOOL, TN_U8,  TN_I8,  TN_U16,  TN_I16, TN_U32, TN_I32,
                                     TN_U64,  TN_I64, TN_F16, TN_BF16, TN_F32, TN_F64};
enum {
    TYPE_COUNT = sizeof all_types / sizeof *all_types
};

#define CONVERTS(from, from_type, value, to, to_type, expected)                                    \
    do {                                                                                           \
        to_type result = 1;                                                                        \
        tn_convert(to, &result, from, &(from_type){value}, 1);                                     \
        CHECK(result == (expected));                                                               \
    } while (0)

/* The value of a positive 16-bit float, by the definition in IEEE 754. */
static double decode(unsigned bits, int fraction_bits) {
    int bias = (1 << (14 - fraction_bits)) - 1;
    int exponent = (int)(bits >> fraction_bits);
    double fraction = ldexp(bits & ((1U << fraction_bits) - 1), -fraction_bits);
    return exponent ? ldexp(1 + fraction, exponent - bias) : ldexp(fraction, 1 - bias);
}

static void test_every_half(tn_dtype dtype, int fraction_bits) {
    uint16_t infinity = (uint16_t)(0x7FFFU >> fraction_bits << fraction_bits);
    for (uint16_t bits = 0; bits < infinity; bits++) {
        double value = decode(bits, fraction_bits);
        double tie = (value + decode(bits + 1U, fraction_bits)) / 2;
        CONVERTS(dtype, uint16_t, bits, TN_F32, float, value);
        CONVERTS(dtype, uint16_t, bits | 0x8000U, TN_F64, double, -value);
        CONVERTS(TN_F32, float, (float)-value, dtype, uint16_t, bits | 0x8000U);
        CONVERTS(TN_F32, float, (float)tie, dtype, uint16_t, bits + (bits & 1));
        CONVERTS(TN_F32, float, nextafterf((float)tie, 0), dtype, uint16_t, bits);
        /* Rounding to f32 first would land on the tie. */
        CONVERTS(TN_F64, double, nextafter(tie, 0), dtype, uint16_t, bits);
        CONVERTS(TN_F64, double, nextafter(tie, INFINITY), dtype, uint16_t, bits + 1);
    }
    CONVERTS(dtype, uint16_t, infinity, TN_F32, float, INFINITY);
    CONVERTS(TN_F64, double, 1e300, dtype, uint16_t, infinity);
    CONVERTS(TN_F32, float, INFINITY, dtype, uint16_t, infinity);
    uint16_t half = 0;
    float back = 0;
    tn_convert(dtype, &half, TN_F32, &(uint32_t){0x7F800001}, 1);
    tn_convert(TN_F32, &back, dtype, &half, 1);
    CHECK(isnan(back));
}

static void test_floats_saturate(void) {
    CONVERTS(TN_F32, float, 300.0F, TN_U8, uint8_t, 255);
    CONVERTS(TN_F32, float, -3.0F, TN_U8, uint8_t, 0);
    CONVERTS(TN_F32, float, -2.9F, TN_I8, int8_t, -2);
    CONVERTS(TN_F32, float, -INFINITY, TN_I16, int16_t, INT16_MIN);
    CONVERTS(TN_F32, float, 0x1p31F, TN_I32, int32_t, INT32_MAX);
    CONVERTS(TN_F64, double, 1e30, TN_U32, uint32_t, UINT32_MAX);
    CONVERTS(TN_F64, double, 0x1p63, TN_I64, int64_t, INT64_MAX);
    CONVERTS(TN_F64, double, -1e30, TN_I64, int64_t, INT64_MIN);
    CONVERTS(TN_F64, double, 0x1p63, TN_U64, uint64_t, 1ULL << 63);
    CONVERTS(TN_F64, double, INFINITY, TN_U64, uint64_t, UINT64_MAX);
    CONVERTS(TN_F32, float, NAN, TN_I32, int32_t, 0);
    CONVERTS(TN_F32, float, NAN, TN_U64, uint64_t, 0);
    CONVERTS(TN_F32, float, NAN, TN_BOOL, uint8_t, 1);
    CONVERTS(TN_F32, float, -0.0F, TN_BOOL, uint8_t, 0);
}

/* Long arrays take vector loops, and f32 has loops of its own. */
static void test_floats_convert_as_single_doubles_do(void) {
    static const float edges[] = {
        NAN,   INFINITY, 3e38F,  0x1p63F,        0x1p32F, 0x1p31F, 0x1p31F - 128, 65520, 65519,
        32768, 256,      127.9F, 1.00048828125F, 0.9F,    6e-8F,   2.9e-8F,       0};
    enum {
        COUNT = 2 * sizeof edges / sizeof *edges
    };
    float values[COUNT];
    for (int i = 0; i < COUNT; i++) {
        values[i] = i % 2 ? -edges[i / 2] : edges[i / 2];
    }
    for (int to = 0; to < TYPE_COUNT; to++) {
        tn_scalar results[COUNT];
        size_t size = tn_dtype_bits(all_types[to]) / 8;
        tn_convert(all_types[to], results, TN_F32, values, COUNT);
        for (size_t i = 0; i < COUNT; i++) {
            tn_scalar expected;
            tn_convert(all_types[to], &expected, TN_F64, &(double){values[i]}, 1);
            CHECK(memcmp((char *)results + i * size, &expected, size) == 0);
        }
    }
}

static void test_integers_wrap(void) {
    CONVERTS(TN_I16, int16_t, 200, TN_I8, int8_t, -56);
    CONVERTS(TN_I8, int8_t, -1, TN_U64, uint64_t, UINT64_MAX);
    CONVERTS(TN_I64, int64_t, 256, TN_BOOL, uint8_t, 1);
    CONVERTS(TN_I64, int64_t, INT64_MAX, TN_U64, uint64_t, INT64_MAX);
    CONVERTS(TN_U64, uint64_t, UINT64_MAX, TN_F64, double, 0x1p64);
    CONVERTS(TN_I64, int64_t, (1LL << 60) + (1LL << 36) + 1, TN_F32, float, 0x1p60F + 0x1p37F);
}

static void test_every_pair_with_strides(void) {
    for (int from = 0; from < TYPE_COUNT; from++) {
        for (int to = 0; to < TYPE_COUNT; to++) {
            tn_tensor *x = zero_tensor(all_types[from], SHAPE(2, 600));
            tn_tensor *y = zero_tensor(all_types[to], SHAPE(2, 600));
            for (int64_t i = 0; i < element_count(x); i++) {
                set_element(x, i, (double)random_int(0, all_types[from] == TN_BOOL ? 1 : 127));
            }
            /* Every other element, to every other element. */
            tn_tensor_desc source = x->desc;
            tn_tensor_desc destination = y->desc;
            source.shape[1] = destination.shape[1] = 300;
            source.strides[1] = destination.strides[1] = 2;
            tn_convert_tensor(NULL, &destination, &source);
            tn_tensor *whole =
                run_node(NODE("Cast", ATTRIBUTES(INT("to", all_types[to]))), TENSORS(x)).at[0];
            for (int64_t i = 0; i < element_count(x); i++) {
                double expected =
                    all_types[to] == TN_BOOL ? get_element(x, i) != 0 : get_element(x, i);
                CHECK(get_element(whole, i) == expected);
                CHECK(get_element(y, i) == (i % 2 ? 0 : expected));
            }
            release_tensors();
        }
    }
}

static void test_cast(void) {
    CHECK_EQUAL(
        run_node(NODE("CastLike"), TENSORS(F32_SCALAR(-7.5), zero_tensor(TN_I16, SHAPE(0)))).at[0],
        TENSOR(TN_I16, SCALAR, -7));
    CHECK_EQUAL(run_node(NODE("Cast", ATTRIBUTES(INT("to", TN_U8)), .opset = 7),
                         TENSORS(random_tensor(SHAPE(2, 0))))
                    .at[0],
                zero_tensor(TN_U8, SHAPE(2, 0)));
    const int64_t refused[] = {-1, 0, 8, 17, (1LL << 32) + TN_F32};
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
        CHECK_STATUS(try_run_node(NODE("Cast", ATTRIBUTES(INT("to", refused[i]))),
                                  TENSORS(F32_SCALAR(1)), NULL),
                     TN_UNSUPPORTED, "'to' is ONNX's type");
    }
}

int main(void) {
    test_every_half(TN_F16, 10);
    test_every_half(TN_BF16, 7);
    test_floats_saturate();
    test_floats_convert_as_single_doubles_do();
    test_integers_wrap();
    test_every_pair_with_strides();
    test_cast();
    release_tensors();
    return 0;
}
