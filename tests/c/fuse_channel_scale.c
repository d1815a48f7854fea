/* Fusing a pointwise convolution with the scaling of its input's channels. */
#include "support/rewrites.h"

#include <math.h>

static tn_graph *g;

static void count_step(void *count, const tn_step_profile *step) {
    *(int *)count += strcmp(step->op_type, "FusedScaledConv") == 0;
}

static bool runs_fused(tn_model *model, test_tensors inputs) {
    static const char *const names[] = {"x", "scales", "residual"};
    tn_binding bindings[3];
    for (size_t i = 0; i < inputs.count; i++) {
        bindings[i] = (tn_binding){names[i], &inputs.at[i]->desc};
    }
    int count = 0;
    const tn_run_options options = {
        .size = sizeof options, .profile = count_step, .profile_user = &count};
    tn_tensor *y = NULL;
    CHECK_OK(tn_model_run(model, &options, bindings, inputs.count, NULL, 1, &y));
    tn_tensor_release(y);
    return count == 1;
}

static tn_value *scaled_input(void) {
    g = new_graph(20);
    tn_value *x = add_f32_input(g, "x", SHAPE(TN_UNKNOWN, TN_UNKNOWN, TN_UNKNOWN, TN_UNKNOWN));
    tn_value *scales = add_f32_input(g, "scales", SHAPE(TN_UNKNOWN, TN_UNKNOWN, 1, 1));
    return random_int(0, 1) ? OP(g, "Mul", x, scales) : OP(g, "Mul", scales, x);
}

/* Gives whether it ran fused. */
static bool check_conv(tn_tensor *x, tn_tensor *scales, int64_t filters, tn_precision precision) {
    const int64_t *shape = x->desc.shape;
    tn_value *scaled = scaled_input();
    tn_value *bias = random_int(0, 1) ? add_weights(g, SHAPE(filters)) : NULL;
    tn_value *y = OP(g, "Conv", scaled, add_weights(g, SHAPE(filters, shape[1], 1, 1)), bias);
    test_tensors inputs = TENSORS(x, scales);
    if (random_int(0, 1)) {
        const test_shape any = SHAPE(TN_UNKNOWN, filters, TN_UNKNOWN, TN_UNKNOWN);
        y = OP(g, "Add", y, add_f32_input(g, "residual", any));
        inputs.at[inputs.count++] = random_tensor(SHAPE(shape[0], filters, shape[2], shape[3]));
    }
    add_output(g, "y", random_int(0, 1) ? OP(g, "Relu", y) : y);
    tn_model *model = CHECK_COMPILED(g, OPTIONS(.threads = 1, .precision = precision), inputs,
                                     precision == TN_PRECISION_FAST ? 3e-4 : 1e-6);
    CHECK(count_nodes(model, "FusedScaledConv") == 1 && count_nodes(model, NULL) == 1);
    CHECK_EQUAL(run_graph(g, OPTIONS(.threads = 3, .precision = precision), inputs).at[0],
                run_model(model, inputs).at[0]);
    const bool fused = runs_fused(model, inputs);
    tn_model_release(model);
    tn_graph_release(g);
    return fused;
}

static void test_shapes(tn_precision precision) {
    for (int round = 0; round < 8; round++) {
        const int64_t images = random_int(1, 3);
        const int64_t channels = random_int(1, round % 2 ? 250 : 20);
        CHECK(check_conv(random_tensor(SHAPE(images, channels, 13, random_int(13, 16))),
                         random_tensor(SHAPE(images, channels, 1, 1)), random_int(1, 80),
                         precision));
        release_tensors();
    }
    tn_tensor *x = random_tensor(SHAPE(2, 5, 6, 6));
    CHECK(!check_conv(x, random_tensor(SHAPE(1, 5, 1, 1)), 3, precision));
    CHECK(!check_conv(x, random_tensor(SHAPE(2, 1, 1, 1)), 3, precision));
    CHECK(!check_conv(random_tensor(SHAPE(0, 5, 6, 6)), random_tensor(SHAPE(0, 5, 1, 1)), 3,
                      precision));
}

/* Rows that cannot be quantized are scaled too, and a NaN among the scales meets every pixel. */
static void test_special_values(tn_precision precision) {
    tn_tensor *x = random_tensor(SHAPE(1, 96, 12, 12));
    tn_tensor *scales = random_tensor(SHAPE(1, 96, 1, 1));
    set_element(scales, 3, 0);
    set_element(x, 7, 1e20);
    CHECK(check_conv(x, scales, 64, precision));
    set_element(scales, 5, NAN);
    CHECK(check_conv(x, scales, 64, precision));
}

static void test_near_misses(void) {
    tn_value *scaled = scaled_input();
    add_output(g, "scaled", scaled);
    CHECK_REWRITTEN(g, OP(g, "Conv", scaled, add_weights(g, SHAPE(2, 3, 1, 1))), "Mul Conv");

    scaled = scaled_input();
    CHECK_REWRITTEN(g, OP(g, "Conv", scaled, add_weights(g, SHAPE(2, 3, 1, 2))), "Mul Conv");

    scaled = scaled_input();
    tn_value *y = OP(g, "Conv", scaled, add_weights(g, SHAPE(3, 3, 1, 1)));
    CHECK_REWRITTEN(g, OP(g, "Add", y, scaled), "Mul FusedConv");
}

int main(void) {
    for (tn_precision precision = TN_PRECISION_EXACT; precision <= TN_PRECISION_FAST; precision++) {
        test_shapes(precision);
        test_special_values(precision);
    }
    test_near_misses();
    release_tensors();
    return 0;
}
