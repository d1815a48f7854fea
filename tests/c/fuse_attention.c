/* Recognizing attention. */
#include "support/rewrites.h"

#include <math.h>
#include <string.h>

#define FUSED "FusedAttention"
#define UNFUSED "... -FusedAttention"

static tn_graph *g;
static tn_value *q;
static tn_value *keys;
static tn_value *v;

/* The scores are [2, 2, 5, 5], so that Softmax can take any axis. */
static void begin_declared(int opset, test_shape declared) {
    g = new_graph(opset);
    q = add_f32_input(g, "q", declared);
    keys = add_f32_input(g, "keys", declared);
    v = add_f32_input(g, "v", declared);
}

static void begin(int opset) {
    begin_declared(opset, SHAPE(TN_UNKNOWN, 2, TN_UNKNOWN, TN_UNKNOWN));
}

/* `extra` is a fourth input, or null. */
static void check_with(tn_value *y, tn_tensor *extra, const char *nodes) {
    test_tensors inputs =
        TENSORS(random_tensor(SHAPE(2, 2, 5, 4)), random_tensor(SHAPE(2, 2, 4, 5)),
                random_tensor(SHAPE(2, 2, 5, 3)), extra);
    inputs.count -= !extra;
    CHECK_REWRITTEN_ON(g, y, inputs, nodes);
}

static void check(tn_value *y, const char *nodes) {
    check_with(y, NULL, nodes);
}

static tn_value *scores(void) {
    return OP(g, "MatMul", q, keys);
}

static tn_value *attend(tn_value *logits) {
    return OP(g, "MatMul", OP(g, "Softmax", logits), v);
}

static tn_value *root_of_depth(void) {
    tn_value *depth = OP(g, "Slice", OP(g, "Shape", q), ADD_INTS(g, -1), ADD_INTS(g, 4));
    return OP(g, "Sqrt", add_node(g, NODE("Cast", ATTRIBUTES(INT("to", TN_F32))), VALUES(depth)));
}

static void test_scales(void) {
    begin(14);
    check(attend(scores()), FUSED);
    begin(14);
    check(attend(OP(g, "Div", scores(), add_scalar(g, 8))), FUSED);
    begin(14);
    q = OP(g, "Mul", add_scalar(g, 3), OP(g, "Div", q, add_scalar(g, -2)));
    keys = OP(g, "Mul", keys, add_constant(g, TENSOR(TN_F32, SHAPE(1), 0.7)));
    check(attend(OP(g, "Mul", add_scalar(g, 1.5), scores())), FUSED);

    begin(14);
    tn_value *factor = OP(g, "Sqrt", OP(g, "Div", add_scalar(g, 1), root_of_depth()));
    q = OP(g, "Mul", q, factor);
    keys = OP(g, "Mul", factor, keys);
    check(attend(scores()), "... -Mul " FUSED);
    begin(14);
    check(attend(OP(g, "Div", scores(), root_of_depth())), "... -Div " FUSED);

    /* These are not scales that the fused node can take. */
    begin(14);
    check(attend(OP(g, "Div", add_scalar(g, 0.01), scores())), UNFUSED);
    begin(14);
    check(attend(OP(g, "Mul", scores(), add_weights(g, SHAPE(5)))), UNFUSED);
    begin(14);
    check(attend(OP(g, "Mul", scores(), add_weights(g, SHAPE(1, 1, 1, 1, 1)))), UNFUSED);
    begin(14);
    q = OP(g, "Mul", q, add_f32_input(g, "scale", SCALAR));
    check_with(attend(scores()), F32_SCALAR(2), "Mul " FUSED);
}

static void test_masks(void) {
    const test_shape shapes[] = {SHAPE(2, 1, 1, 5), SHAPE(5, 5), SHAPE(2, 2, 5, 5),
                                 SHAPE(5, 1),       SCALAR,      SHAPE(3, 1, 1, 1, 5)};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        begin(14);
        tn_value *mask = add_f32_input(g, "mask", ANY_SHAPE);
        tn_value *scaled = OP(g, "Div", scores(), root_of_depth());
        check_with(attend(i % 2 ? OP(g, "Add", mask, scaled) : OP(g, "Add", scaled, mask)),
                   random_tensor(shapes[i]), "... -Add " FUSED);
    }

    begin(14);
    tn_value *biased = OP(g, "Add", add_weights(g, SHAPE(2, 5, 5)), scores());
    check_with(attend(OP(g, "Add", biased, add_f32_input(g, "mask", ANY_SHAPE))),
               random_tensor(SHAPE(2, 1, 1, 5)), "Add " FUSED);

    /* The scale applies to the mask too. */
    begin(14);
    check(attend(OP(g, "Mul", OP(g, "Add", scores(), add_weights(g, SHAPE(5))), add_scalar(g, 2))),
          UNFUSED);
}

/* The second row is all masked. A fill of NaN stands for no Where. */
static void check_masked_row(double fill, const char *nodes) {
    begin(14);
    tn_value *mask = add_constant(g, TENSOR(TN_F32, SHAPE(5, 1), 0, -INFINITY, 0, 0, 0));
    tn_value *p = OP(g, "Softmax", OP(g, "Add", scores(), mask));
    if (!isnan(fill)) {
        p = OP(g, "Where", OP(g, "IsNaN", p), add_scalar(g, fill), p);
    }
    check(OP(g, "MatMul", p, v), nodes);
}

static void test_softmax(void) {
    for (int opset = 11; opset <= 13; opset += 2) {
        for (int axis = -2; axis < 4; axis++) {
            begin(opset);
            tn_value *p =
                add_node(g, NODE("Softmax", ATTRIBUTES(INT("axis", axis))), VALUES(scores()));
            check(OP(g, "MatMul", p, v), axis == -1 || axis == 3 ? FUSED : UNFUSED);
        }
    }
    begin(11);
    check(attend(scores()), UNFUSED);

    check_masked_row(0, FUSED);
    check_masked_row(NAN, FUSED);
    check_masked_row(1, UNFUSED);
}

static void test_other_readers(void) {
    begin(14);
    tn_value *p = OP(g, "Softmax", scores());
    add_output(g, "probabilities", p);
    check(OP(g, "MatMul", p, v), FUSED);
    begin(14);
    p = OP(g, "Softmax", scores());
    tn_value *y = OP(g, "MatMul", p, v);
    check(OP(g, "MatMul", p, y), FUSED " MatMul");

    /* The values depend on the probabilities. */
    begin(14);
    p = OP(g, "Softmax", scores());
    check(OP(g, "MatMul", p, OP(g, "Neg", p)), UNFUSED);

    /* The mask depends on the shape of the scores. */
    begin(14);
    tn_value *logits = scores();
    tn_value *mask = OP(g, "Expand", add_weights(g, SHAPE(5)), OP(g, "Shape", logits));
    check(attend(OP(g, "Add", logits, mask)), UNFUSED);

    begin(14);
    q = OP(g, "Mul", q, add_scalar(g, 2));
    add_output(g, "scaled", q);
    check(attend(scores()), "Mul " FUSED);

    /* One attention's last product is the next one's first. */
    begin(14);
    tn_value *next = OP(g, "Softmax", attend(scores()));
    check(OP(g, "MatMul", next, TRANSPOSE(g, v, 0, 1, 3, 2)), "... Softmax " FUSED);
}

/* Shapes that only a run tells, which the parts must take over. */
static void test_other_shapes(void) {
    const test_shape shapes[][3] = {
        {SHAPE(2, 5, 4), SHAPE(2, 4, 5), SHAPE(2, 5, 3)},
        {SHAPE(2, 2, 5, 4), SHAPE(1, 1, 4, 5), SHAPE(2, 1, 5, 3)},
        {SHAPE(1, 1, 5, 4), SHAPE(1, 1, 4, 5), SHAPE(2, 2, 5, 3)},
        {SHAPE(2, 2, 5, 4), SHAPE(2, 2, 4, 5), SHAPE(5)},
        {SHAPE(2, 2, 5, 4), SHAPE(2, 2, 4, 0), SHAPE(2, 2, 0, 3)},
    };
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        begin_declared(14, ANY_SHAPE);
        const test_tensors inputs = TENSORS(
            random_tensor(shapes[i][0]), random_tensor(shapes[i][1]), random_tensor(shapes[i][2]));
        CHECK_REWRITTEN_ON(g, attend(OP(g, "Mul", scores(), add_scalar(g, 2))), inputs, FUSED);
    }

    g = new_graph(14);
    q = keys = v = add_input(g, "x", TN_F64, SHAPE(2, 2, 3, 3));
    CHECK_REWRITTEN(g, attend(scores()), UNFUSED);
}

/* Six heads on one axis, with scores of [6, 4, 4]. The mask is added in the shape `stack`. */
static void check_stacked(tn_value *stack, tn_value *back, test_shape mask, bool shown) {
    tn_value *sum = OP(g, "Add", OP(g, "Reshape", scores(), stack), add_weights(g, mask));
    tn_value *p = add_node(g, NODE("Softmax", ATTRIBUTES(INT("axis", 2))),
                           VALUES(OP(g, "Reshape", sum, back)));
    tn_value *view = OP(g, "Reshape", p, ADD_INTS(g, 3, 2, 4, 4));
    if (shown) {
        add_output(g, "probabilities", view);
    }
    const test_tensors inputs =
        TENSORS(random_tensor(SHAPE(6, 4, 5)), random_tensor(SHAPE(6, 5, 4)),
                random_tensor(SHAPE(6, 4, 3)));
    CHECK_REWRITTEN_ON(g, OP(g, "MatMul", OP(g, "Reshape", view, back), v), inputs, FUSED);
}

static void test_stacked_heads(void) {
    const test_shape declared = SHAPE(TN_UNKNOWN, TN_UNKNOWN, TN_UNKNOWN);
    for (int shown = 0; shown < 2; shown++) {
        begin_declared(11, declared);
        check_stacked(ADD_INTS(g, 2, 3, 4, 4), ADD_INTS(g, 6, 4, 4), SHAPE(2, 1, 4, 4), shown);
    }
    /* The parts take over where the matrices change, or a shape is not spelled out. */
    begin_declared(11, declared);
    check_stacked(ADD_INTS(g, 2, 6, 2, 4), ADD_INTS(g, 6, 4, 4), SHAPE(2, 1, 2, 4), false);
    begin_declared(11, declared);
    check_stacked(ADD_INTS(g, 0, -1, 4, 4), ADD_INTS(g, 6, 4, 4), SHAPE(6, 1, 1, 4), false);
    begin_declared(11, declared);
    check_stacked(ADD_INTS(g, 2, 3, 4, 4), ADD_INTS(g, 1, 6, 4, 4), SHAPE(4), false);
}

/* The keys lie as in a cache, each with its elements together. */
static void test_few_queries(void) {
    for (int64_t queries = 1; queries <= 5; queries++) {
        const int64_t length = 9 * queries - 8;
        begin(14);
        keys = TRANSPOSE(g, keys, 0, 1, 3, 2);
        tn_value *scaled = OP(g, "Div", scores(), add_scalar(g, 3));
        const test_tensors inputs =
            TENSORS(random_tensor(SHAPE(2, 2, queries, 19)), random_tensor(SHAPE(2, 2, length, 19)),
                    random_tensor(SHAPE(2, 2, length, 17 * queries)));
        tn_value *y = attend(OP(g, "Add", scaled, add_weights(g, SHAPE(queries, length))));
        CHECK_REWRITTEN_ON(g, y, inputs, "Transpose " FUSED);
    }
}

static void count_softmax(void *user, const tn_step_profile *step) {
    *(size_t *)user += strcmp(step->op_type, "Softmax") == 0;
}

static void test_probabilities_cost_only_when_requested(void) {
    begin(14);
    tn_value *p = OP(g, "Softmax", scores());
    add_output(g, "y", OP(g, "MatMul", p, v));
    add_output(g, "p", p);
    tn_model *model = NULL;
    CHECK_OK(tn_model_compile(g, NULL, &model));
    const tn_tensor *x = random_tensor(SHAPE(1, 2, 5, 5));
    const tn_binding bindings[] = {{"q", &x->desc}, {"keys", &x->desc}, {"v", &x->desc}};
    tn_tensor *outputs[3] = {NULL};
    for (size_t count = 1; count <= 2; count++) {
        size_t steps = 0;
        tn_run_options options = {sizeof options, .profile = count_softmax, .profile_user = &steps};
        CHECK_OK(tn_model_run(model, &options, bindings, 3, (const char *[]){"y", "p"}, count,
                              outputs + count - 1));
        CHECK(steps == count - 1);
    }
    for (size_t i = 0; i < 3; i++) {
        pool_tensor(outputs[i]);
    }
    CHECK_CLOSE(outputs[0], outputs[1], 1e-6);
    tn_model_release(model);
    tn_graph_release(g);
    release_tensors();
}

int main(void) {
    test_scales();
    test_masks();
    test_softmax();
    test_other_readers();
    test_other_shapes();
    test_stacked_heads();
    test_few_queries();
    test_probabilities_cost_only_when_requested();
    return 0;
}
