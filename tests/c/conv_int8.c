/* The int8 algorithm of ConvBias gives exactly what the reference does. */
#include "support/operators.h"

static tn_tensor *bytes(test_shape shape, double low) {
    return uniform_tensor(TN_I8, shape, low, low < -127 ? 128 : low + 1);
}

static void check_case(tn_handle *handle, int64_t groups, int64_t depth, int64_t filters,
                       int64_t kernel, double low) {
    static const char *const activations[] = {"identity", "relu", "sigmoid", "hswish"};
    int64_t pad = random_int(0, 1);
    int64_t side = kernel + random_int(0, 6);
    int64_t out = side + 2 * pad - kernel + 1;
    test_shape y = SHAPE(2, groups * filters, out, out);
    test_node node = NODE("ConvBias", .domain = "tenon",
                          ATTRIBUTES(INT("group", groups), INT("flip", random_int(0, 1)),
                                     INTS("pads", pad, pad, pad, pad),
                                     STRING("activation", activations[random_int(0, 3)]),
                                     FLOAT("x_scale", 0.5F), FLOAT("w_scale", 1e-3F / (float)depth),
                                     FLOAT("z_scale", 0.01F), FLOAT("y_scale", 0.03125F)));
    test_shape bias = random_int(0, 1) ? y : SHAPE(groups * filters);
    test_tensors inputs = TENSORS(bytes(SHAPE(2, groups * depth, side, side), low),
                                  bytes(SHAPE(groups * filters, depth, kernel, kernel), low),
                                  uniform_tensor(TN_I32, bias, -5000, 5000), bytes(y, -128));
    inputs.count -= (size_t)random_int(0, 2);
    CHECK(CHECK_ALGORITHMS(handle, node, inputs, 0) >= 2);
    release_tensors();
}

int main(void) {
    tn_handle *handle = new_handle((tn_handle_options){.threads = 3});
    for (int i = 0; i < 30; i++) {
        check_case(handle, random_int(1, 2), random_int(1, 12), random_int(1, 20), random_int(1, 3),
                   -128);
    }
    check_case(handle, 1, 35, 300, 1, -128);
    check_case(handle, 1, 70, 17, 3, -127);
    check_case(handle, 1, 33, 40, 3, -128);
    check_case(handle, 1, 16, 16, 3, -128);
    check_case(handle, 1, 228, 16, 3, -127);
    tn_handle_release(handle);
    return 0;
}
