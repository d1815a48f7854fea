/* LayerNormalization and BatchNormalization. */
#include "support/layouts.h"

#include <math.h>

#define EPSILON 1e-5F

static double broadcast_element(const tn_tensor *tensor, const tn_tensor *like, int64_t index) {
    return get_element(tensor, broadcast_index(shape_of(tensor), shape_of(like), index));
}

/* The mean of x over some axes, or the mean square of its distance from `center`. */
static tn_tensor *moment(const tn_tensor *x, unsigned mask, const tn_tensor *center) {
    tn_tensor *y = zero_tensor(TN_F64, collapse_axes(shape_of(x), mask));
    double share = (double)element_count(y) / (double)element_count(x);
    for (int64_t i = 0; i < element_count(x); i++) {
        double value = get_element(x, i);
        double term = center ? pow(value - broadcast_element(center, x, i), 2) : value;
        ((double *)y->desc.data)[broadcast_index(shape_of(y), shape_of(x), i)] += term * share;
    }
    return y;
}

static tn_tensor *normalize(const tn_tensor *x, const tn_tensor *scale, const tn_tensor *bias,
                            const tn_tensor *mean, const tn_tensor *variance) {
    tn_tensor *y = zero_tensor(TN_F64, shape_of(x));
    for (int64_t i = 0; i < element_count(x); i++) {
        double standard = (get_element(x, i) - broadcast_element(mean, x, i)) /
                          sqrt(broadcast_element(variance, x, i) + EPSILON);
        set_element(y, i,
                    standard * broadcast_element(scale, x, i) +
                        (bias ? broadcast_element(bias, x, i) : 0));
    }
    return y;
}

static void check_layer(tn_tensor *x, int axis, test_shape scale_shape, bool biased,
                        double tolerance) {
    tn_tensor *scale = uniform_tensor(x->desc.dtype, scale_shape, 1, 2);
    tn_tensor *bias = biased ? uniform_tensor(x->desc.dtype, scale_shape, -1, 1) : NULL;
    tn_tensor *mean = moment(x, ~0U << axis, NULL);
    tn_tensor *variance = moment(x, ~0U << axis, mean);
    tn_tensor *inverse = zero_tensor(TN_F64, shape_of(mean));
    for (int64_t i = 0; i < element_count(mean); i++) {
        set_element(inverse, i, 1 / sqrt(get_element(variance, i) + EPSILON));
    }
    CHECK_ANY_LAYOUT(NODE("LayerNormalization", ATTRIBUTES(INT("axis", axis))),
                     TENSORS(x, scale, bias),
                     TENSORS(normalize(x, scale, bias, mean, variance), mean, inverse), tolerance);
    release_tensors();
}

static void test_layer(void) {
    for (int64_t length = 3; length < 70; length += 3) {
        check_layer(uniform_tensor(TN_F32, SHAPE(3, length), -1, 2), 1, SHAPE(length), length % 2,
                    1e-6);
    }
    check_layer(uniform_tensor(TN_F32, SHAPE(5, 30, 96), 0, 1), 2, SHAPE(1, 96), true, 1e-6);
    check_layer(uniform_tensor(TN_F32, SHAPE(2, 100, 101), 0, 1), 1, SHAPE(100, 101), true, 1e-6);
    check_layer(uniform_tensor(TN_F32, SHAPE(4, 4, 5), 0, 1), 1, SHAPE(4, 1, 5), true, 1e-6);
    check_layer(uniform_tensor(TN_F32, SHAPE(2, 3, 5), 0, 1), 0, SHAPE(5), false, 1e-6);
    check_layer(uniform_tensor(TN_F32, SHAPE(2, 3, 1), 0, 1), 2, SCALAR, true, 1e-6);
    check_layer(uniform_tensor(TN_F16, SHAPE(2, 300), 0, 1), 1, SHAPE(300), true, 1e-3);
    check_layer(zero_tensor(TN_F32, SHAPE(0, 4)), 1, SHAPE(4), true, 1e-6);
    /* E[x^2] - E[x]^2 would lose every digit here. The mean itself is only held to 3e-5. */
    check_layer(uniform_tensor(TN_F32, SHAPE(4, 384), 999, 1001), 1, SHAPE(384), true, 2e-4);
}

/* The same elements in the shape that BatchNormalization takes. */
static tn_tensor *reshaped(const tn_tensor *tensor, test_shape shape) {
    tn_tensor *result = zero_tensor(tensor->desc.dtype, shape);
    for (int64_t i = 0; i < element_count(result); i++) {
        set_element(result, i, get_element(tensor, i));
    }
    return result;
}

static void check_batch(test_node node, tn_tensor *x, unsigned mask, test_shape shape,
                        double tolerance) {
    test_tensors inputs = {5, {x}};
    tn_tensor *terms[4];
    for (int i = 0; i < 4; i++) {
        terms[i] = uniform_tensor(x->desc.dtype, collapse_axes(shape_of(x), mask), 0.5, 1.5);
        inputs.at[i + 1] = reshaped(terms[i], shape);
    }
    test_tensors expected = {node.output_count ? 3 : 1, {NULL}};
    if (node.output_count) {
        terms[2] = moment(x, mask, NULL);
        terms[3] = moment(x, mask, terms[2]);
    }
    expected.at[0] = normalize(x, terms[0], terms[1], terms[2], terms[3]);
    for (size_t k = 1; k < expected.count; k++) {
        expected.at[k] = zero_tensor(TN_F64, shape);
        for (int64_t i = 0; i < shape.sizes[0]; i++) {
            set_element(expected.at[k], i,
                        0.75 * get_element(inputs.at[k + 2], i) +
                            0.25 * get_element(terms[k + 1], i));
        }
    }
    CHECK_ANY_LAYOUT(node, inputs, expected, tolerance);
    release_tensors();
}

static void test_batch(void) {
    test_node plain = NODE("BatchNormalization");
    check_batch(plain, random_tensor(SHAPE(2, 21, 19, 17)), ~2U, SHAPE(21), 1e-6);
    check_batch(plain, random_tensor(SHAPE(2, 1, 5)), ~2U, SHAPE(1), 1e-6);
    check_batch(plain, random_tensor(SHAPE(3, 16)), ~2U, SHAPE(16), 1e-6);
    check_batch(plain, random_tensor(SHAPE(7)), ~2U, SHAPE(1), 1e-6);
    check_batch(plain, uniform_tensor(TN_F64, SHAPE(2, 3, 4), -1, 1), ~2U, SHAPE(3), 1e-14);
    check_batch(NODE("BatchNormalization", ATTRIBUTES(INT("spatial", 0)), .opset = 7),
                random_tensor(SHAPE(2, 3, 4)), 1, SHAPE(3, 4), 1e-6);
    check_batch(NODE("BatchNormalization",
                     ATTRIBUTES(INT("training_mode", 1), FLOAT("momentum", 0.75F)),
                     .output_count = 3),
                random_tensor(SHAPE(2, 3, 4, 5)), ~2U, SHAPE(3), 1e-6);
}

static void test_errors(void) {
    tn_tensor *x = random_tensor(SHAPE(2, 3));
    tn_tensor *three = random_tensor(SHAPE(3));
    tn_tensor *two = random_tensor(SHAPE(2));
    CHECK_STATUS(try_run_node(NODE("LayerNormalization"), TENSORS(x, two), NULL), TN_SHAPE_MISMATCH,
                 "broadcast");
    CHECK_STATUS(try_run_node(NODE("LayerNormalization", ATTRIBUTES(INT("stash_type", 7))),
                              TENSORS(x, three), NULL),
                 TN_INVALID_MODEL, "stash_type");
    CHECK_STATUS(
        try_run_node(NODE("BatchNormalization"), TENSORS(x, three, three, two, three), NULL),
        TN_SHAPE_MISMATCH, "expected f32[3]");
    CHECK_STATUS(try_run_node(NODE("BatchNormalization", .output_count = 3),
                              TENSORS(x, three, three, three, three), NULL),
                 TN_INVALID_MODEL, "training_mode");
}

int main(void) {
    test_layer();
    test_batch();
    test_errors();
    release_tensors();
    return 0;
}
