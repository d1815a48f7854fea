/* Fusing a pointwise convolution with the depthwise one after it. */
#include "support/rewrites.h"

static tn_graph *g;

static tn_value *begin(int64_t channels) {
    g = new_graph(20);
    return add_f32_input(g, "x", SHAPE(TN_UNKNOWN, channels, TN_UNKNOWN, TN_UNKNOWN));
}

static tn_value *maybe_bias(int64_t channels) {
    return random_int(0, 1) ? add_weights(g, SHAPE(channels)) : NULL;
}

static tn_value *maybe_activation(tn_value *x) {
    const int64_t choice = random_int(0, 2);
    return choice ? OP(g, choice == 1 ? "Relu" : "HardSwish", x) : x;
}

static tn_value *random_depthwise(tn_value *x, int64_t channels) {
    const test_shape filter =
        SHAPE(channels, 1, random_int(1, 5), random_int(0, 1) ? 3 : random_int(1, 5));
    const test_node node =
        NODE("Conv",
             ATTRIBUTES(INT("group", channels), INTS("strides", random_int(1, 3), random_int(1, 2)),
                        INTS("dilations", random_int(1, 2), 1),
                        INTS("pads", random_int(0, 4), random_int(0, 2), random_int(0, 4),
                             random_int(0, 2))));
    return add_node(g, node, VALUES(x, add_weights(g, filter), maybe_bias(channels)));
}

static void check_chain(test_shape shape, int64_t wide, tn_precision precision) {
    const int64_t channels = shape.sizes[1];
    tn_value *x = begin(channels);
    x = maybe_activation(
        OP(g, "Conv", x, add_weights(g, SHAPE(wide, channels, 1, 1)), maybe_bias(wide)));
    add_output(g, "y", maybe_activation(random_depthwise(x, wide)));
    const test_tensors inputs = TENSORS(random_tensor(shape));
    tn_model *model = CHECK_COMPILED(g, OPTIONS(.threads = 1, .precision = precision), inputs,
                                     precision == TN_PRECISION_FAST ? 3e-4 : 1e-6);
    CHECK(count_nodes(model, "FusedConvChain") == 1 && count_nodes(model, NULL) == 1);
    const size_t threads = (size_t)random_int(2, 4);
    CHECK_EQUAL(run_graph(g, OPTIONS(.threads = threads, .precision = precision), inputs).at[0],
                run_model(model, inputs).at[0]);
    tn_model_release(model);
    tn_graph_release(g);
    release_tensors();
}

static void test_near_misses(void) {
    const test_node depthwise = NODE("Conv", ATTRIBUTES(INT("group", 4)));
    const test_node firsts[] = {NODE("Conv", ATTRIBUTES(INTS("strides", 1, 2))),
                                NODE("Conv", ATTRIBUTES(INTS("pads", 0, 0, 0, 1))), NODE("Conv"),
                                NODE("Conv")};
    for (int i = 0; i < 4; i++) {
        tn_value *x = begin(4);
        tn_value *wide = add_node(g, firsts[i], VALUES(x, add_weights(g, SHAPE(4, 4, 1, 1))));
        if (i == 2) {
            add_output(g, "wide", wide);
        }
        tn_value *y =
            add_node(g, depthwise, VALUES(wide, add_weights(g, SHAPE(i == 3 ? 8 : 4, 1, 2, 2))));
        CHECK_REWRITTEN(g, y, "Conv Conv");
    }
}

int main(void) {
    for (int round = 0; round < 24; round++) {
        check_chain(
            SHAPE(random_int(0, 3), random_int(1, 20), random_int(9, 20), random_int(5, 16)),
            random_int(2, 70), TN_PRECISION_EXACT);
    }
    /* These are cut into slabs of channels, and go round their rings. */
    for (int round = 0; round < 4; round++) {
        check_chain(SHAPE(1, 2, random_int(20, 40), random_int(100, 300)), random_int(30, 80),
                    TN_PRECISION_EXACT);
    }
    check_chain(SHAPE(1, 64, 9, 9), 150, TN_PRECISION_FAST);
    test_near_misses();
    release_tensors();
    return 0;
}
