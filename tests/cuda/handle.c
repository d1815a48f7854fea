/* The operator handle on a GPU: each algorithm that it lists against the naive handle, and tuning.
 */
#include "base/file.h"
#include "base/memory.h"
#include "support/device_suite.h"
#include "support/gpu.h"
#include "support/operator_suite.h"
#include "support/operators.h"
#include "tensor/layout.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OURS(...) NODE(__VA_ARGS__, .domain = "tenon")

static tn_handle *gpu_handle(tn_handle_options options) {
    open_gpu();
    tn_context *context = NULL;
    tn_handle *handle = NULL;
    options.size = sizeof options;
    CHECK_OK(tn_context_create(GPU, NULL, &context));
    CHECK_OK(tn_handle_create(context, &options, &handle));
    tn_context_release(context);
    return handle;
}

/* Gives the number of algorithms. */
static size_t check(test_node node, test_tensors inputs, tn_precision precision) {
    tn_dtype dtype = inputs.at[0]->desc.dtype;
    double tolerance = precision == TN_PRECISION_FAST ? TF32_TOLERANCE : F32_TOLERANCE;
    tolerance = dtype == TN_F32 ? tolerance : F16_TOLERANCE;
    printf("%s of %s\n", node.op_type, tn_desc_format(&inputs.at[0]->desc).text);
    tn_handle *handle = gpu_handle((tn_handle_options){.precision = precision});
    size_t count = CHECK_ALGORITHMS(handle, node, inputs, simulator ? NOT_COMPARED : tolerance);
    tn_handle_release(handle);
    return count;
}

static size_t check_exact(test_node node, test_tensors inputs) {
    return check(node, inputs, TN_PRECISION_EXACT);
}

static tn_tensor *random_of(tn_dtype dtype, test_shape shape) {
    return uniform_tensor(dtype, shape, -1, 1);
}

static cudnnStatus_t (*real_execute)(cudnnHandle_t, cudnnBackendDescriptor_t,
                                     cudnnBackendDescriptor_t);
static int cudnn_runs;

static cudnnStatus_t count_execute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                   cudnnBackendDescriptor_t pack) {
    cudnn_runs++;
    return real_execute(handle, plan, pack);
}

/* Sizes that cuDNN must have engines for, and that fill more than one tile and split of ours. */
static void check_shared_filter(tn_dtype dtype, tn_precision precision) {
    open_gpu();
    CHECK_OK(tn_cuda_load(TN_CUDA_CUDNN));
    real_execute = tn_cuda.cudnnBackendExecute;
    tn_cuda.cudnnBackendExecute = count_execute;
    tn_tensor *x = random_of(dtype, SHAPE(2, 24, 17, 19));
    tn_tensor *w = random_of(dtype, SHAPE(72, 24, 3, 3));
    tn_tensor *y = random_of(dtype, SHAPE(2, 72, 9, 10));
    for (int flip = 0; flip < 2; flip++) {
        test_node node = OURS("ConvBias", ATTRIBUTES(INTS("strides", 2, 2),
                                                     INTS("pads", 1, 1, 1, 1), INT("flip", flip)));
        cudnn_runs = 0;
        CHECK(check(node, TENSORS(x, w, y, y), precision) == 3);
        node.op_type = "ConvBackwardData";
        CHECK(check(node, TENSORS(w, y, I64_VECTOR(2, 24, 17, 19)), precision) == 4);
        node.op_type = "ConvBackwardFilter";
        CHECK(check(node, TENSORS(x, y, I64_VECTOR(72, 24, 3, 3)), precision) == 4);
        CHECK(simulator || cudnn_runs == 5);
    }
    tn_cuda.cudnnBackendExecute = real_execute;
}

static void test_exact(void) {
    check_shared_filter(TN_F32, TN_PRECISION_EXACT);
}

static void test_real_fast(void) {
    check_shared_filter(TN_F32, TN_PRECISION_FAST);
}

static void test_half(void) {
    check_shared_filter(TN_F16, TN_PRECISION_EXACT);
}

static void test_unshared_filters(void) {
    tn_tensor *x = random_tensor(SHAPE(5, 40, 8, 9));
    tn_tensor *w = random_tensor(SHAPE(2, 2, 3, 20, 3, 3, 9));
    tn_tensor *y = random_tensor(SHAPE(5, 18, 8, 9));
    test_node node = OURS("LocalShare", ATTRIBUTES(INTS("pads", 1, 1, 1, 1), INT("flip", 1)));
    CHECK(check_exact(node, TENSORS(x, w)) == 2);
    node.op_type = "LocalShareBackwardData";
    CHECK(check_exact(node, TENSORS(w, y, I64_VECTOR(5, 40, 8, 9))) == 1);
    node.op_type = "LocalShareBackwardFilter";
    CHECK(check_exact(node, TENSORS(x, y, I64_VECTOR(2, 2, 3, 20, 3, 3, 9))) == 2);
    node.op_type = "BatchConvBias";
    CHECK(check_exact(node, TENSORS(x, random_tensor(SHAPE(5, 18, 40, 3, 3)), NULL, y)) == 2);
}

static void test_int8(void) {
    tn_tensor *x = uniform_tensor(TN_I8, SHAPE(2, 16, 9, 9), -128, 128);
    tn_tensor *w = uniform_tensor(TN_I8, SHAPE(16, 16, 3, 3), -128, 128);
    tn_tensor *bias = uniform_tensor(TN_I32, SHAPE(16), -9999, 9999);
    CHECK(
        check_exact(OURS("ConvBias", ATTRIBUTES(INTS("pads", 1, 1, 1, 1), FLOAT("x_scale", 0x1p-5F),
                                                FLOAT("w_scale", 0x1p-4F), FLOAT("y_scale", 2))),
                    TENSORS(x, w, bias, x)) == 2);
    /* Its sum is past the range of int32. */
    tn_tensor *deep = uniform_tensor(TN_I8, SHAPE(1, 140000, 1, 1), -128, -127);
    check_exact(OURS("ConvBias", ATTRIBUTES(FLOAT("y_scale", 0x1p25F))), TENSORS(deep, deep));
}

/* Sums of nothing, and a ConvTranspose whose output reaches past every window. */
static void test_edges(void) {
    test_node node = OURS("ConvBias");
    CHECK(check_exact(node, TENSORS(random_tensor(SHAPE(2, 0, 4, 4)),
                                    random_tensor(SHAPE(3, 0, 2, 2)), random_tensor(SHAPE(3)))) ==
          2);
    node.op_type = "ConvBackwardFilter";
    CHECK(check_exact(node, TENSORS(random_tensor(SHAPE(0, 2, 4, 4)),
                                    random_tensor(SHAPE(0, 3, 3, 3)), I64_VECTOR(3, 2, 2, 2))) ==
          2);
    CHECK(check_exact(NODE("ConvTranspose",
                           ATTRIBUTES(INTS("strides", 4), STRING("auto_pad", "SAME_UPPER"))),
                      TENSORS(random_tensor(SHAPE(2, 3, 5)), random_tensor(SHAPE(3, 4, 1)),
                              random_tensor(SHAPE(4)))) == 2);
}

/* cuDNN has an engine for this, and it is wrong. */
static void test_uneven_pads(void) {
    test_node node =
        OURS("ConvBackwardFilter",
             ATTRIBUTES(INTS("strides", 1, 3), INTS("pads", 0, 1, 1, 0), INT("flip", 1)));
    CHECK(check_exact(node, TENSORS(random_tensor(SHAPE(3, 6, 3, 3)),
                                    random_tensor(SHAPE(3, 71, 2, 1)), I64_VECTOR(71, 6, 3, 2))) ==
          2);
}

static void test_pooling_gradients(void) {
    for (int half = 0; half < 2; half++) {
        tn_dtype dtype = half ? TN_F16 : TN_F32;
        tn_tensor *x = random_of(dtype, SHAPE(2, 5, 9, 11));
        for (int64_t i = 0; i < element_count(x); i++) {
            set_element(x, i, i % 7 == 0 ? NAN : i % 5 < 2 ? -INFINITY : floor(get_element(x, i)));
        }
        test_tensors inputs = TENSORS(x, random_of(dtype, SHAPE(2, 5, 5, 6)));
        test_node node =
            OURS("MaxPoolBackward", ATTRIBUTES(INTS("kernel_shape", 3, 3), INTS("strides", 2, 2),
                                               INTS("pads", 1, 1, 1, 1)));
        CHECK(check_exact(node, inputs) == 1);
        node.op_type = "AveragePoolBackward";
        CHECK(check_exact(node, inputs) == 1);
    }
}

/* The property suite, in parts that can run side by side. */
static void check_properties(const char *const *op_types, size_t count) {
    tn_handle *handle = gpu_handle((tn_handle_options){0});
    for (size_t i = 0; i < count; i++) {
        check_operator(handle, op_types[i], TN_F32, 40);
        check_operator(handle, op_types[i], TN_F16, 12);
        if (strstr(op_types[i], "Bias")) {
            check_operator(handle, op_types[i], TN_I8, 20);
        }
    }
    tn_handle_release(handle);
}

#define CHECK_PROPERTIES(...) check_properties(ITEMS(const char *const, __VA_ARGS__))

static void test_real_conv(void) {
    CHECK_PROPERTIES("Conv");
}

static void test_real_conv_bias(void) {
    CHECK_PROPERTIES("ConvBias");
}

static void test_real_conv_transpose(void) {
    CHECK_PROPERTIES("ConvTranspose");
}

static void test_real_data_gradient(void) {
    CHECK_PROPERTIES("ConvBackwardData");
}

static void test_real_filter_gradient(void) {
    CHECK_PROPERTIES("ConvBackwardFilter");
}

static void test_real_batch_conv(void) {
    CHECK_PROPERTIES("BatchConvBias");
}

static void test_real_local_share(void) {
    CHECK_PROPERTIES("LocalShare", "LocalShareBackwardData", "LocalShareBackwardFilter");
}

static void test_real_pooling(void) {
    CHECK_PROPERTIES("MaxPool", "AveragePool", "MaxPoolBackward", "AveragePoolBackward");
}

static void test_real_products(void) {
    CHECK_PROPERTIES("MatMul", "Gemm");
}

static void test_real_adjoints(void) {
    tn_handle *handle = gpu_handle((tn_handle_options){0});
    check_adjoints(handle);
    tn_handle_release(handle);
}

static void test_real_copies(void) {
    tn_handle *handle = gpu_handle((tn_handle_options){0});
    CHECK(strcmp(tn_handle_vendor(handle), "nvidia") == 0);
    check_handle_copies(handle, GPU);
    tn_handle_release(handle);
}

static size_t file_size(const char *path) {
    void *bytes = NULL;
    size_t size = 0;
    CHECK_OK(tn_file_read(path, 1000, &bytes, &size));
    tn_free(bytes);
    return size;
}

static const char *tuned_choice(const char *path, test_tensors inputs) {
    tn_handle *handle = gpu_handle((tn_handle_options){.tuning_cache = path});
    tn_operator *op = new_operator(handle, NODE("Conv"));
    tn_tensor_desc descs[] = {inputs.at[0]->desc, inputs.at[1]->desc};
    tn_algorithm_info choice;
    CHECK_OK(tn_operator_choice(op, &(tn_operands){descs, 2, NULL}, &choice));
    tn_operator_release(op);
    tn_handle_release(handle);
    return choice.name;
}

/* The cache gains one winner for the handle and one for the model, and only the first time. */
static void test_tuning(void) {
    char path[] = "/tmp/tenon-tuning-XXXXXX";
    CHECK(close(mkstemp(path)) == 0);
    test_tensors inputs =
        TENSORS(random_tensor(SHAPE(2, 16, 12, 12)), random_tensor(SHAPE(16, 16, 3, 3)));
    test_node node = NODE("Conv", .constants = 2);
    tn_tensor *expected = run_node(node, inputs).at[0];
    node.options = OPTIONS(.device = GPU, .tuning_cache = path);
    const char *winner = tuned_choice(path, inputs);
    size_t size = file_size(path);
    CHECK(size > 0);
    for (int round = 0; round < 2; round++) {
        tn_tensor *result = run_node(node, inputs).at[0];
        CHECK_COMPUTED(result, expected, F32_TOLERANCE);
        CHECK(strcmp(tuned_choice(path, inputs), winner) == 0);
        CHECK(file_size(path) == size + 2 * sizeof(uint64_t));
    }
    CHECK(remove(path) == 0);
}

int main(int argc, char **argv) {
    return run_cases(argc, argv,
                     ITEMS(test_case, CASE(exact), CASE(real_fast), CASE(half),
                           CASE(unshared_filters), CASE(int8), CASE(edges), CASE(uneven_pads),
                           CASE(pooling_gradients), CASE(real_conv), CASE(real_conv_bias),
                           CASE(real_conv_transpose), CASE(real_data_gradient),
                           CASE(real_filter_gradient), CASE(real_batch_conv),
                           CASE(real_local_share), CASE(real_pooling), CASE(real_products),
                           CASE(real_adjoints), CASE(real_copies), CASE(tuning)));
}
