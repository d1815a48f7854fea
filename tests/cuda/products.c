#include "cuda/algorithms.h"
#include "cuda/gemm.h"
#include "graph/evaluate.h"
#include "ops/product.h"
#include "support/gpu.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

/* For one product against float64, however deep it is. */
#define PRODUCT_TOLERANCE 1e-6

static const char *algorithm_for_weights(void) {
    return open_gpu()->architecture == 90 ? "tensor cores" : "cuBLASLt";
}

static tn_tensor *widened(tn_tensor *x) {
    return run_node(NODE("Cast", ATTRIBUTES(INT("to", TN_F64))), TENSORS(x)).at[0];
}

static tn_tensor *on_gpu(const tn_tensor *x) {
    tn_tensor_desc like = x->desc;
    like.device = GPU;
    tn_tensor *copy = NULL;
    CHECK_OK(tn_tensor_create(&like, &copy));
    CHECK_OK(tn_tensor_copy_from(copy, &x->desc));
    CHECK_OK(tn_tensor_sync(copy, false));
    return pool_tensor(copy);
}

/* Calls the algorithm itself, since a model would take only the tiling that suits its sizes. */
static void check_tilings(tn_dtype dtype, tn_precision precision, double tolerance) {
    tn_cuda_device *device = open_gpu();
    int64_t depth = dtype == TN_F32 ? 1004 : 1000;
    test_tensors given = TENSORS(uniform_tensor(dtype, SHAPE(150, depth), -1, 1),
                                 uniform_tensor(dtype, SHAPE(depth, 276), -1, 1),
                                 uniform_tensor(dtype, SHAPE(276), -1, 1),
                                 uniform_tensor(dtype, SHAPE(150, 276), -1, 1));
    tn_tensor *expected = run_node(NODE("Gemm"), TENSORS(widened(given.at[0]), widened(given.at[1]),
                                                         widened(given.at[2])))
                              .at[0];
    expected = run_node(NODE("Add"), TENSORS(expected, widened(given.at[3]))).at[0];
    tn_tensor *poison = uniform_tensor(dtype, SHAPE(150, 276), 100, 200);
    tn_tensor *actual = zero_tensor(dtype, SHAPE(150, 276));
    tn_tensor *y = on_gpu(poison);
    tn_tensor_desc descs[5] = {[4] = y->desc};
    for (size_t i = 0; i < given.count; i++) {
        descs[i] = on_gpu(given.at[i])->desc;
    }
    tn_constant weights;
    tn_tensor_retain(given.at[1]);
    tn_constant_init(&weights, given.at[1]);
    tn_cuda_gemm gemm = {0};
    tn_call call = {.params = &(tn_product_params){.alpha = 1, .beta = 1},
                    .inputs = descs,
                    .input_count = 4,
                    .outputs = descs + 4,
                    .output_count = 1,
                    .constants = (tn_constant *[]){NULL, &weights, NULL, NULL},
                    .precision = precision,
                    .session = &(tn_cuda_session){.queue = {device, NULL}},
                    .state = &gemm};
    const tn_algorithm *algorithm = &tn_cuda_product_algorithms[0];
    CHECK(algorithm->usable(&call) == (device->architecture == 90));
    CHECK_OK(tn_cuda_push(device));
    CHECK_OK(algorithm->prepare(&call));
    for (size_t i = 0; i < tn_cuda_tile_count * TN_CUDA_GEMM_SPLITS && device->architecture == 90;
         i++) {
        gemm.tiling = tn_cuda_tiles[i / TN_CUDA_GEMM_SPLITS];
        gemm.tiling.splits = 1 + (int)(i % TN_CUDA_GEMM_SPLITS);
        if (tn_cuda_gemm_fits(device, &gemm)) {
            printf("tile %zu, %d splits\n", i / TN_CUDA_GEMM_SPLITS, gemm.tiling.splits);
            CHECK_OK(tn_tensor_copy_from(y, &poison->desc));
            CHECK_OK(algorithm->run(&call));
            CHECK_OK(tn_tensor_copy_to(y, &actual->desc));
            CHECK_OK(tn_tensor_sync(y, false));
            CHECK_COMPUTED(actual, expected, tolerance);
        }
    }
    CHECK_OK(tn_cuda_pop(TN_OK));
    tn_constant_destroy(&weights);
}

static void test_exact_tilings(void) {
    check_tilings(TN_F32, TN_PRECISION_EXACT, PRODUCT_TOLERANCE);
}

static void test_fast_tilings(void) {
    check_tilings(TN_F32, TN_PRECISION_FAST, TF32_TOLERANCE);
}

static void test_real_half_tilings(void) {
    check_tilings(TN_F16, TN_PRECISION_EXACT, F16_TOLERANCE / 4);
}

/* Sums of positive terms show a tensor core's truncation, which does not average out. */
static void test_accuracy(void) {
    static const double scales[] = {1, 1e-18, 1e15};
    for (size_t i = 0; i < 3; i++) {
        tn_tensor *a = uniform_tensor(TN_F32, SHAPE(40, 8192), 0, scales[i]);
        tn_tensor *b = uniform_tensor(TN_F32, SHAPE(8192, 32), 0, 1);
        tn_tensor *expected = run_node(NODE("MatMul"), TENSORS(widened(a), widened(b))).at[0];
        CHECK_GPU_NODE(NODE("MatMul", .constants = 2), TENSORS(a, b), .result = expected,
                       .tolerance = PRODUCT_TOLERANCE);
    }
}

static void test_special_values(void) {
    tn_tensor *a =
        TENSOR(TN_F32, SHAPE(5, 2), INFINITY, 1, NAN, 1, -FLT_MAX, 0, 0, -INFINITY, 1, 2);
    tn_tensor *b = TENSOR(TN_F32, SHAPE(2, 4), 0.5, -0.3, 0, INFINITY, 1, 0.7, -1, 1);
    CHECK_GPU_NODE(NODE("MatMul", .constants = 2), TENSORS(a, b), .tolerance = 1e-3);
}

static void test_weights(void) {
    static const int64_t sizes[][3] = {{1, 1, 1},     {1, 2048, 1000}, {7, 13, 5},
                                       {65, 33, 130}, {197, 96, 48},   {3000, 24, 144}};
    for (size_t i = 0; i < 2 * sizeof sizes / sizeof *sizes; i++) {
        const int64_t *size = sizes[i / 2];
        CHECK_GPU_NODE(
            NODE("Gemm", ATTRIBUTES(INT("transB", i / 2 % 2)), .constants = 6),
            TENSORS(random_tensor(SHAPE(size[0], size[1])),
                    random_tensor(i / 2 % 2 ? SHAPE(size[2], size[1]) : SHAPE(size[1], size[2])),
                    random_tensor(SHAPE(size[2]))),
            .precision = i % 2 ? TN_PRECISION_FAST : TN_PRECISION_EXACT,
            .tolerance = i % 2 ? 2 * TF32_TOLERANCE : F32_TOLERANCE,
            .algorithm = algorithm_for_weights());
    }
}

static void test_half_weights(void) {
    static const int64_t sizes[][3] = {{197, 200, 48}, {7, 13, 5}};
    for (size_t i = 0; i < 2; i++) {
        tn_dtype dtype = i ? TN_BF16 : TN_F16;
        CHECK_GPU_NODE(NODE("Gemm", .constants = 6),
                       TENSORS(uniform_tensor(dtype, SHAPE(sizes[i][0], sizes[i][1]), -1, 1),
                               uniform_tensor(dtype, SHAPE(sizes[i][1], sizes[i][2]), -1, 1),
                               uniform_tensor(dtype, SHAPE(sizes[i][2]), -1, 1)),
                       .tolerance = (i ? 8 : 1) * F16_TOLERANCE,
                       .algorithm = algorithm_for_weights());
    }
}

static void test_epilogues(void) {
    static const char *const activations[] = {"Relu", "Gelu", "HardSwish", "Tanh"};
    for (size_t i = 0; i < sizeof activations / sizeof *activations; i++) {
        test_tensors inputs =
            TENSORS(random_tensor(SHAPE(9, 3, 41)), random_tensor(SHAPE(3, 9, 24)));
        tn_value *x[2];
        tn_graph *graph = graph_over(inputs, x);
        tn_value *a = sliced(graph, transposed(graph, x[0], SHAPE(1, 0, 2)), 2, 1, 41, 1);
        tn_value *y = OP(graph, "MatMul", a, add_constant(graph, random_tensor(SHAPE(40, 24))));
        y = OP(graph, "Add", OP(graph, "Add", y, add_constant(graph, random_tensor(SHAPE(24)))),
               x[1]);
        add_output(graph, "y", OP(graph, activations[i], y));
        CHECK_GPU(graph, inputs, .tolerance = F32_TOLERANCE, .steps = 1);
    }
}

static void test_library_shapes(void) {
    const test_shape shapes[][2] = {
        {SHAPE(7), SHAPE(7)},
        {SHAPE(7), SHAPE(3, 7, 5)},
        {SHAPE(2, 3, 7), SHAPE(7)},
        {SHAPE(4, 1), SHAPE(1, 6)},
        {SHAPE(5, 1, 8), SHAPE(8, 16)},
        {SHAPE(5, 1, 8), SHAPE(5, 8, 1)},
        {SHAPE(2, 3, 17, 8), SHAPE(2, 3, 8, 9)},
        {SHAPE(17, 8), SHAPE(6, 8, 9)},
        {SHAPE(7, 1, 4, 3), SHAPE(6, 3, 5)},
        {SHAPE(3, 2, 4, 3), SHAPE(3, 1, 3, 5)},
    };
    for (size_t i = 0; i < 2 * sizeof shapes / sizeof *shapes; i++) {
        tn_dtype dtype = i % 2 ? TN_F16 : TN_F32;
        CHECK_GPU_NODE(NODE("MatMul"),
                       TENSORS(uniform_tensor(dtype, shapes[i / 2][0], 0, 1),
                               uniform_tensor(dtype, shapes[i / 2][1], 0, 1)),
                       .tolerance = i % 2 ? F16_TOLERANCE : F32_TOLERANCE, .algorithm = "cuBLASLt");
    }
}

static void test_library_gemm(void) {
    static const tn_dtype types[] = {TN_F32, TN_F16, TN_BF16, TN_F64};
    static const double tolerances[] = {F32_TOLERANCE, F16_TOLERANCE, 8 * F16_TOLERANCE, 1e-14};
    const test_shape biases[] = {SHAPE(24), SHAPE(16, 1), SCALAR, SHAPE(16, 24)};
    for (size_t i = 0; i < 16; i++) {
        tn_dtype dtype = types[i / 4];
        CHECK_GPU_NODE(
            NODE("Gemm", ATTRIBUTES(INT("transA", i % 2), INT("transB", i / 2 % 2),
                                    FLOAT("alpha", 0.5F), FLOAT("beta", i % 4 ? 2 : 1))),
            TENSORS(uniform_tensor(dtype, i % 2 ? SHAPE(40, 16) : SHAPE(16, 40), -1, 1),
                    uniform_tensor(dtype, i / 2 % 2 ? SHAPE(24, 40) : SHAPE(40, 24), -1, 1),
                    uniform_tensor(dtype, biases[i % 4], -1, 1)),
            .tolerance = tolerances[i / 4], .algorithm = "cuBLASLt");
    }
}

static void test_library_views(void) {
    for (int fast = 0; fast < 2; fast++) {
        test_tensors inputs = TENSORS(random_tensor(SHAPE(6, 40, 3, 68)));
        tn_value *x = NULL;
        tn_graph *graph = graph_over(inputs, &x);
        x = OP(graph, "Neg", x);
        tn_value *a = transposed(graph, x, SHAPE(0, 2, 1, 3));
        tn_value *b = transposed(graph, x, SHAPE(0, 2, 3, 1));
        add_output(graph, "heads", OP(graph, "MatMul", a, b));
        add_output(graph, "unaligned",
                   OP(graph, "MatMul", sliced(graph, sliced(graph, a, 0, 0, 1, 1), 3, 1, 65, 1),
                      sliced(graph, sliced(graph, b, 0, 1, 2, 1), 2, 0, 64, 1)));
        add_output(graph, "reversed", OP(graph, "MatMul", sliced(graph, a, 2, 39, 0, -2), b));
        CHECK_GPU(graph, inputs, .precision = fast ? TN_PRECISION_FAST : TN_PRECISION_EXACT,
                  .tolerance = fast ? TF32_TOLERANCE : F32_TOLERANCE);
    }
}

int main(int argc, char **argv) {
    return run_cases(argc, argv,
                     ITEMS(test_case, CASE(exact_tilings), CASE(fast_tilings), CASE(accuracy),
                           CASE(special_values), CASE(weights), CASE(half_weights),
                           CASE(real_half_tilings), CASE(epilogues), CASE(library_shapes),
                           CASE(library_gemm), CASE(library_views)));
}
