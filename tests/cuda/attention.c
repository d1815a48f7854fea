#include "support/gpu.h"

#include <float.h>
#include <math.h>

typedef struct attention {
    int64_t batch;
    int64_t heads;
    int64_t queries;
    int64_t keys;
    int64_t key_size;
    int64_t value_size;
    int64_t skipped; /* elements in front of each query, which can misalign it */
} attention;

/* The heads are views, as exporters leave them. */
static void check(tn_dtype dtype, attention sizes, tn_tensor *mask, bool nan_to_zero,
                  expectation wanted) {
    int64_t width = sizes.skipped + sizes.key_size;
    test_tensors inputs = TENSORS(
        uniform_tensor(dtype, SHAPE(sizes.batch, sizes.queries, sizes.heads, width), -2, 2),
        uniform_tensor(dtype, SHAPE(sizes.batch, sizes.keys, sizes.heads, sizes.key_size), -2, 2),
        uniform_tensor(dtype, SHAPE(sizes.batch, sizes.keys, sizes.heads, sizes.value_size), -1, 1),
        mask);
    inputs.count -= !mask;
    tn_value *x[4];
    tn_graph *graph = graph_over(inputs, x);
    tn_value *q = sliced(graph, OP(graph, "Neg", x[0]), 3, sizes.skipped, width, 1);
    tn_value *y = OP(graph, "MatMul", transposed(graph, q, SHAPE(0, 2, 1, 3)),
                     transposed(graph, x[1], SHAPE(0, 2, 3, 1)));
    y = OP(graph, "Mul", y,
           add_constant(graph, TENSOR(dtype, SCALAR, 1 / sqrt((double)sizes.key_size))));
    y = OP(graph, "Softmax", mask ? OP(graph, "Add", y, x[3]) : y);
    if (nan_to_zero) {
        y = OP(graph, "Where", OP(graph, "IsNaN", y), add_constant(graph, TENSOR(dtype, SCALAR, 0)),
               y);
    }
    add_output(graph, "y", OP(graph, "MatMul", y, transposed(graph, x[2], SHAPE(0, 2, 1, 3))));
    check_gpu(__FILE__, __LINE__, graph, inputs, wanted);
}

static const expectation fused = {
    .tolerance = F32_TOLERANCE, .steps = 2, .algorithm = "tensor cores"};

static void check_sizes(tn_dtype dtype, expectation wanted) {
    static const attention cases[] = {
        {1, 12, 197, 197, 64, 64, 0}, {1, 3, 128, 128, 32, 32, 0}, {30, 6, 35, 50, 32, 32, 0},
        {2, 2, 1, 1, 4, 8, 0},        {1, 2, 17, 700, 20, 44, 1},  {1, 1, 5, 90, 128, 128, 0},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        tn_tensor *mask = uniform_tensor(dtype, SHAPE(cases[i].batch, 1, 1, cases[i].keys), -1, 1);
        check(dtype, cases[i], i % 2 ? mask : NULL, false, wanted);
    }
}

static void test_exact(void) {
    check_sizes(TN_F32, fused);
}

/* Two products, and an exponential of the first. */
static void test_fast(void) {
    expectation wanted = fused;
    wanted.precision = TN_PRECISION_FAST;
    wanted.tolerance = 2 * TF32_TOLERANCE;
    check_sizes(TN_F32, wanted);
}

static const expectation fused_half = {
    .tolerance = F16_TOLERANCE, .steps = 2, .algorithm = "tensor cores"};

static void test_real_half(void) {
    check_sizes(TN_F16, fused_half);
}

static void test_unaligned_bfloat16(void) {
    expectation wanted = fused_half;
    wanted.tolerance *= 8;
    check(TN_BF16, (attention){1, 2, 17, 70, 16, 8, 1}, NULL, false, wanted);
}

static void test_masks(void) {
    static const double hidden[] = {-INFINITY, -FLT_MAX};
    for (int i = 0; i < 8; i++) {
        /* Causal, with nothing for the first query to see. */
        tn_tensor *mask = zero_tensor(TN_F32, SHAPE(40, 40));
        for (int64_t at = 0; at < element_count(mask); at++) {
            set_element(mask, at, at % 40 >= at / 40 ? hidden[i % 2] : 0);
        }
        check(TN_F32, (attention){i < 4 ? 1 : 100, 2, 40, 40, 16, 16, 0}, mask, i / 2 % 2, fused);
    }
}

/* As in BART's family: batch and heads share an axis, but for where the mask is added. */
static void test_stacked_heads(void) {
    test_tensors inputs =
        TENSORS(random_tensor(SHAPE(6, 40, 16)), random_tensor(SHAPE(6, 16, 40)),
                random_tensor(SHAPE(6, 40, 16)), random_tensor(SHAPE(2, 1, 40, 40)));
    tn_value *x[4];
    tn_graph *graph = graph_over(inputs, x);
    tn_value *y = OP(graph, "Reshape", OP(graph, "MatMul", x[0], x[1]),
                     add_constant(graph, I64_VECTOR(2, 3, 40, 40)));
    y = OP(graph, "Reshape", OP(graph, "Add", y, x[3]), add_constant(graph, I64_VECTOR(6, 40, 40)));
    add_output(graph, "y", OP(graph, "MatMul", OP(graph, "Softmax", y), x[2]));
    CHECK_GPU(graph, inputs, .tolerance = F32_TOLERANCE, .steps = 1);
}

static void test_odd_heads_run_as_parts(void) {
    check(TN_F32, (attention){2, 3, 9, 11, 6, 5, 0}, NULL, false,
          (expectation){.tolerance = F32_TOLERANCE, .algorithm = "cuBLASLt"});
}

int main(int argc, char **argv) {
    return run_cases(argc, argv,
                     ITEMS(test_case, CASE(exact), CASE(fast), CASE(real_half),
                           CASE(unaligned_bfloat16), CASE(masks), CASE(stacked_heads),
                           CASE(odd_heads_run_as_parts)));
}
