/* Fusing a BatchNormalization with the activation after it. */
#include "support/rewrites.h"

static tn_graph *g;

static tn_value *normalized(test_shape shape, bool channels_last, bool training) {
    g = new_graph(20);
    tn_value *x = add_f32_input(g, "x", shape);
    const test_shape each = SHAPE(shape.sizes[channels_last ? 3 : 1]);
    return add_node(g, NODE("BatchNormalization", ATTRIBUTES(INT("training_mode", training))),
                    VALUES(channels_last ? TRANSPOSE(g, x, 0, 3, 1, 2) : x, add_weights(g, each),
                           add_weights(g, each), add_weights(g, each),
                           OP(g, "Exp", add_weights(g, each))));
}

int main(void) {
    /* The later ones are cut into pieces, and shared among threads. */
    for (int round = 0; round < 12; round++) {
        const int64_t most = 3 + 4 * round;
        const bool channels_last = round % 2;
        tn_value *y =
            normalized(SHAPE(random_int(1, 2), random_int(1, most), random_int(1, most), most),
                       channels_last, false);
        CHECK_REWRITTEN(g, OP(g, round % 3 ? "Relu" : "HardSwish", y),
                        "... FusedBatchNormalization -BatchNormalization");
    }
    tn_value *y = normalized(SHAPE(2, 3, 0, 4), false, false);
    CHECK_REWRITTEN(g, OP(g, "Relu", y), "FusedBatchNormalization");

    y = normalized(SHAPE(2, 3, 4, 4), false, true);
    CHECK_REWRITTEN(g, OP(g, "Relu", y), "BatchNormalization Relu");

    y = normalized(SHAPE(2, 3, 4, 4), false, false);
    add_output(g, "normalized", y);
    CHECK_REWRITTEN(g, OP(g, "Relu", y), "BatchNormalization Relu");
    release_tensors();
    return 0;
}
