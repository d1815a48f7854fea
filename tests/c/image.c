/* The vector loops of resizing, sampling, pooling regions and normalizing, against the same
 * operators on f64, and coordinates that lead far outside the image. */
#include "support/layouts.h"

#include <math.h>

static void check_against_doubles(test_node node, test_tensors inputs, unsigned float_inputs) {
    test_tensors wide = inputs;
    for (size_t i = 0; i < inputs.count; i++) {
        if (float_inputs >> i & 1U) {
            wide.at[i] =
                run_node(NODE("Cast", ATTRIBUTES(INT("to", TN_F64))), TENSORS(inputs.at[i])).at[0];
        }
    }
    CHECK_ANY_LAYOUT(node, inputs, TENSORS(run_node(node, wide).at[0]), 1e-5);
}

static void test_resize(tn_tensor *x) {
    const char *const modes[] = {"nearest", "linear", "cubic"};
    tn_tensor *whole = TENSOR(TN_F32, SHAPE(4), 0, 0, 1, 1);
    tn_tensor *beyond = TENSOR(TN_F32, SHAPE(4), 1.5, -1e13, -0.25, 1e13);
    for (int i = 0; i < 6; i++) {
        test_node node =
            NODE("Resize", ATTRIBUTES(STRING("mode", modes[i % 3]), INTS("axes", 2, 3),
                                      INT("antialias", i % 3 > 0),
                                      STRING("coordinate_transformation_mode",
                                             i < 3 ? "half_pixel" : "tf_crop_and_resize")));
        check_against_doubles(
            node, TENSORS(x, i < 3 ? whole : beyond, TENSOR(TN_F32, SHAPE(2), 0.5, 2)), 1);
    }
}

static void test_grid_sample(tn_tensor *x) {
    const char *const modes[] = {"nearest", "linear", "cubic"};
    const char *const paddings[] = {"zeros", "border", "reflection"};
    const double far[] = {NAN, INFINITY, -INFINITY, 3e38, -3e38};
    tn_tensor *grid = uniform_tensor(TN_F32, SHAPE(1, 3, 4, 2), -2, 2);
    for (int i = 0; i < 5; i++) {
        set_element(grid, 3 * (int64_t)i, far[i]);
    }
    for (int i = 0; i < 9; i++) {
        check_against_doubles(NODE("GridSample", ATTRIBUTES(STRING("mode", modes[i % 3]),
                                                            STRING("padding_mode", paddings[i / 3]),
                                                            INT("align_corners", i % 2))),
                              TENSORS(x, grid), 1);
    }
}

static void test_regions(tn_tensor *x) {
    tn_tensor *corners = TENSOR(TN_F32, SHAPE(4, 4), 0.25, 1, 4.5, 3, -40, -9, 40, 8, NAN, 0,
                                INFINITY, 1, 4, 3, 0, 0);
    for (int i = 0; i < 4; i++) {
        check_against_doubles(
            NODE("RoiAlign",
                 ATTRIBUTES(STRING("mode", i % 2 ? "max" : "avg"), INT("sampling_ratio", i & 2),
                            INT("output_height", 2), INT("output_width", 4))),
            TENSORS(x, corners, I64_VECTOR(0, 0, 0, 0)), 3);
    }
    check_against_doubles(NODE("MaxRoiPool", ATTRIBUTES(INTS("pooled_shape", 2, 4))),
                          TENSORS(x, TENSOR(TN_F32, SHAPE(3, 5), 0, 1, 0, 3, 3, 0, -40, -9, 40, 8,
                                            0, NAN, -INFINITY, INFINITY, 3e38)),
                          3);
}

static void test_normalizations(tn_tensor *x) {
    tn_tensor *scale = random_tensor(SHAPE(x->desc.shape[1]));
    check_against_doubles(NODE("InstanceNormalization"), TENSORS(x, scale, scale), 7);
    check_against_doubles(NODE("GroupNormalization", ATTRIBUTES(INT("num_groups", 3))),
                          TENSORS(x, scale, scale), 7);
    check_against_doubles(NODE("LRN", ATTRIBUTES(INT("size", 4), FLOAT("alpha", 2))), TENSORS(x),
                          1);
    check_against_doubles(NODE("LpPool", ATTRIBUTES(INTS("kernel_shape", 2, 3))), TENSORS(x), 1);
}

static void test_deform_conv(tn_tensor *x) {
    tn_tensor *offsets = uniform_tensor(TN_F32, SHAPE(1, 4, 4, 4), -3, 3);
    set_element(offsets, 5, 3e38);
    check_against_doubles(NODE("DeformConv"),
                          TENSORS(x, random_tensor(SHAPE(2, x->desc.shape[1], 1, 2)), offsets), 7);
}

static void test_top_k(void) {
    tn_tensor *x = random_tensor(SHAPE(2, 150));
    for (int64_t k = 3; k <= 150; k *= 7) {
        check_against_doubles(NODE("TopK"), TENSORS(x, I64_VECTOR(k)), 1);
    }
}

int main(void) {
    /* Less than any vector, and more than four of the widest. */
    const int64_t channels[] = {3, 69};
    for (size_t i = 0; i < 2; i++) {
        tn_tensor *x = random_tensor(SHAPE(1, channels[i], 4, 5));
        test_resize(x);
        test_grid_sample(x);
        test_regions(x);
        test_normalizations(x);
        test_deform_conv(x);
    }
    test_top_k();
    release_tensors();
    return 0;
}
