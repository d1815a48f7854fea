/* Constant folding, the tracing of sizes, and the merging of equal nodes. */
#include "support/rewrites.h"

#include "passes/passes.h"

#include <stdlib.h>

static tn_value *concat(tn_graph *g, tn_value *const *inputs, size_t count) {
    return add_node(g, NODE("Concat", ATTRIBUTES(INT("axis", 0))), inputs, count);
}

static tn_value *cast(tn_graph *g, tn_value *x, tn_dtype dtype) {
    return add_node(g, NODE("Cast", ATTRIBUTES(INT("to", dtype))), VALUES(x));
}

/* One size of x as a vector, spelled as exporters do. */
static tn_value *size_of(tn_graph *g, tn_value *x, int axis) {
    tn_value *index = add_constant(g, TENSOR(TN_I64, SCALAR, axis));
    return OP(g, "Unsqueeze", OP(g, "Gather", OP(g, "Shape", x), index), ADD_INTS(g, 0));
}

static void test_constants(void) {
    tn_graph *g = new_graph(17);
    tn_value *x = add_f32_input(g, "x", SHAPE(TN_UNKNOWN, 4));
    tn_value *w = OP(g, "Exp", OP(g, "Transpose", add_weights(g, SHAPE(4, 3))));
    CHECK_REWRITTEN(g, OP(g, "Sub", x, OP(g, "Mul", w, w)), "Sub");

    /* A folded value stays for the output and for a later reader. */
    g = new_graph(17);
    x = add_f32_input(g, "x", SHAPE(200));
    w = add_weights(g, SHAPE(200));
    tn_value *negated = OP(g, "Neg", OP(g, "Identity", w));
    add_output(g, "negated", negated);
    CHECK_REWRITTEN(g, OP(g, "Sub", OP(g, "Sub", OP(g, "Abs", negated), x), w), "Sub Sub");

    g = new_graph(17);
    tn_value *halves[2];
    CHECK_OK(try_add_node(g, NODE("Split", .output_count = 2), VALUES(add_weights(g, SHAPE(6))),
                          halves));
    CHECK_REWRITTEN(g, OP(g, "Sub", halves[0], halves[1]), "");
}

static void test_nodes_that_do_nothing(void) {
    tn_graph *g = new_graph(17);
    tn_value *x = add_f32_input(g, "x", SHAPE(TN_UNKNOWN, 4));
    tn_value *same = cast(g, OP(g, "Dropout", OP(g, "Identity", x)), TN_F32);
    add_output(g, "same", same);
    CHECK_REWRITTEN(g, OP(g, "Neg", concat(g, VALUES(same))), "Neg");

    g = new_graph(17);
    x = add_f32_input(g, "x", SHAPE(5));
    CHECK_REWRITTEN(g, cast(g, cast(g, x, TN_F16), TN_F32), "Cast Cast");
}

static void test_known_sizes(void) {
    tn_graph *g = new_graph(17);
    tn_value *x = add_f32_input(g, "x", SHAPE(2, 6));
    add_output(g, "size", OP(g, "Size", x));
    tn_value *shape = concat(g, VALUES(size_of(g, x, 1), size_of(g, x, 0)));
    CHECK_REWRITTEN(g, OP(g, "Shape", OP(g, "Reshape", x, shape)), "");

    g = new_graph(17);
    x = add_f32_input(g, "x", SHAPE(TN_UNKNOWN, 6, 2));
    add_output(g, "tail", OP(g, "Slice", OP(g, "Shape", x), ADD_INTS(g, 1), ADD_INTS(g, 9)));
    add_output(g, "last", add_node(g, NODE("Shape", ATTRIBUTES(INT("start", -1))), VALUES(x)));
    CHECK_REWRITTEN(g, size_of(g, x, -2), "");

    g = new_graph(17);
    x = add_f32_input(g, "x", SHAPE(TN_UNKNOWN, 6));
    CHECK_REWRITTEN(g, size_of(g, x, 0), "Shape Gather Unsqueeze");

    /* The constant part of a computed shape is known. */
    g = new_graph(17);
    x = add_f32_input(g, "x", SHAPE(TN_UNKNOWN, 6));
    shape = concat(g, VALUES(size_of(g, x, 0), ADD_INTS(g, 2, 3)));
    CHECK_REWRITTEN(g, size_of(g, OP(g, "Reshape", x, shape), 2), "");
}

static void test_equal_sizes(void) {
    /* Every layer asks for the same two sizes. */
    tn_graph *g = new_graph(17);
    tn_value *x = add_f32_input(g, "x", SHAPE(TN_UNKNOWN, TN_UNKNOWN, 6));
    tn_value *mask = add_f32_input(g, "mask", SHAPE(TN_UNKNOWN, 1, TN_UNKNOWN, 1));
    for (int layer = 0; layer < 4; layer++) {
        tn_value *sizes = concat(g, VALUES(size_of(g, x, 0), size_of(g, x, 1)));
        tn_value *heads = OP(g, "Reshape", x, concat(g, VALUES(sizes, ADD_INTS(g, 2, 3))));
        heads = OP(g, "Add", TRANSPOSE(g, heads, 0, 2, 1, 3), mask);
        heads = TRANSPOSE(g, heads, 0, 2, 1, 3);
        x = OP(g, "Tanh", OP(g, "Reshape", heads, concat(g, VALUES(sizes, ADD_INTS(g, 6)))));
    }
    CHECK_REWRITTEN(g, x, "... Shape Gather Gather Concat Concat");

    /* A sum has the size of whichever operand is not 1. */
    for (int64_t first = 0; first < 3; first++) {
        g = new_graph(17);
        tn_value *a = add_f32_input(g, "a", SHAPE(TN_UNKNOWN));
        tn_value *b = add_f32_input(g, "b", SHAPE(TN_UNKNOWN));
        tn_value *sum = OP(g, "Add", a, b);
        tn_value *sizes =
            concat(g, VALUES(OP(g, "Shape", a), OP(g, "Shape", b), OP(g, "Shape", sum),
                             OP(g, "Shape", OP(g, "Mul", b, sum))));
        const test_tensors inputs =
            TENSORS(random_tensor(SHAPE(first)), random_tensor(SHAPE(first == 1 ? 4 : 1)));
        CHECK_REWRITTEN_ON(g, sizes, inputs, "Add Shape Shape Shape Concat");
    }

    /* A size that turns out to be 0 makes Reshape copy its input's. */
    g = new_graph(17);
    x = add_f32_input(g, "x", SHAPE(TN_UNKNOWN, 2));
    tn_value *other = add_f32_input(g, "other", SHAPE(TN_UNKNOWN));
    tn_value *size = OP(g, "Shape", other);
    tn_value *y = OP(g, "Reshape", x, concat(g, VALUES(size, ADD_INTS(g, -1))));
    CHECK_REWRITTEN_ON(g, concat(g, VALUES(size, size_of(g, y, 0))),
                       TENSORS(random_tensor(SHAPE(5, 2)), random_tensor(SHAPE(0))), "... Reshape");

    /* No constant is mistaken for a size. */
    for (int64_t i = 0; i < 3; i++) {
        g = new_graph(17);
        x = add_f32_input(g, "x", SHAPE(TN_UNKNOWN, TN_UNKNOWN));
        tn_value *list = concat(g, VALUES(OP(g, "Shape", x), ADD_INTS(g, INT64_MIN + i)));
        add_output(g, "first", OP(g, "Gather", list, ADD_INTS(g, i % 2)));
        CHECK_REWRITTEN(g, OP(g, "Gather", list, ADD_INTS(g, 2)), "...");
    }
}

static void test_merging(void) {
    tn_graph *g = new_graph(17);
    tn_value *x = add_f32_input(g, "x", SHAPE(3, 3));
    tn_value *a = OP(g, "Exp", OP(g, "Sub", x, add_scalar(g, 2)));
    tn_value *b = OP(g, "Exp", OP(g, "Sub", x, add_scalar(g, 2)));
    add_output(g, "a", a);
    CHECK_REWRITTEN(g, b, "Sub Exp");

    g = new_graph(17);
    x = add_f32_input(g, "x", SHAPE(3, 3));
    add_output(g, NULL, OP(g, "Div", x, add_scalar(g, 0.0)));
    add_output(g, NULL, OP(g, "Div", x, add_scalar(g, -0.0)));
    add_output(g, NULL, OP(g, "Div", add_scalar(g, 0.0), x));
    add_output(g, NULL, OP(g, "Div", x, add_constant(g, zero_tensor(TN_F32, SHAPE(1, 1, 1)))));
    add_output(g, NULL, add_node(g, NODE("Softmax", ATTRIBUTES(INT("axis", 0))), VALUES(x)));
    CHECK_REWRITTEN(g, add_node(g, NODE("Softmax", ATTRIBUTES(INT("axis", 1))), VALUES(x)),
                    "Div Div Div Div Softmax Softmax");
}

static tn_model *compile(tn_graph *graph) {
    tn_model *model = NULL;
    CHECK_OK(tn_model_compile(graph, NULL, &model));
    tn_graph_release(graph);
    return model;
}

static void test_failure_waits_for_the_run(void) {
    tn_graph *g = new_graph(17);
    add_output(g, "y", OP(g, "Gather", add_weights(g, SHAPE(4)), OP(g, "Neg", ADD_INTS(g, 9))));
    tn_model *model = compile(g);
    CHECK(try_run_model(model, NO_TENSORS, NULL) != TN_OK);
    CHECK(count_nodes(model, "Gather") == 1);
    tn_model_release(model);
}

static void test_limits(void) {
    tn_graph *g = new_graph(17);
    add_output(g, "y", OP(g, "ConstantOfShape", ADD_INTS(g, (int64_t)1 << 40)));
    tn_model *model = compile(g);
    CHECK(count_nodes(model, "ConstantOfShape") == 1 && tn_model_weight_bytes(model) < 1024);
    tn_model_release(model);

    /* Each step only doubles its input. */
    g = new_graph(17);
    tn_value *y = add_weights(g, SHAPE(1));
    for (int i = 0; i < 40; i++) {
        y = concat(g, VALUES(y, y));
    }
    add_output(g, "y", y);
    model = compile(g);
    CHECK(count_nodes(model, "Concat") > 0 && tn_model_weight_bytes(model) <= 32 << 20);
    tn_model_release(model);

    /* Small operands, but much arithmetic. */
    g = new_graph(17);
    y = OP(g, "ConstantOfShape", ADD_INTS(g, 500, 500));
    add_output(g, "y", OP(g, "MatMul", y, y));
    model = compile(g);
    CHECK(count_nodes(model, "MatMul") == 1);
    tn_model_release(model);
}

#define WEIGHT_BYTES 4000000

/* The live blocks that are large enough to be a weight, and the most that there have been. */
static void *weights[64];
static size_t weight_count;
static size_t most_weights;

static void *allocate_watched(size_t bytes) {
    void *memory = malloc(bytes);
    if (bytes >= WEIGHT_BYTES) {
        CHECK(weight_count < sizeof weights / sizeof *weights);
        weights[weight_count++] = memory;
        most_weights = weight_count > most_weights ? weight_count : most_weights;
    }
    return memory;
}

static void free_watched(void *memory) {
    for (size_t i = 0; i < weight_count; i++) {
        if (weights[i] == memory) {
            weights[i] = weights[--weight_count];
        }
    }
    free(memory);
}

static void test_results_do_not_pile_up(void) {
    static const tn_allocator watcher = {allocate_watched, free_watched};
    tn_graph *g = new_graph(17);
    tn_value *y = add_constant(g, zero_tensor(TN_F32, SHAPE(WEIGHT_BYTES / 4)));
    for (int i = 0; i < 8; i++) {
        y = OP(g, "Identity", OP(g, "Neg", y));
    }
    add_output(g, "y", y);
    tn_set_allocator(&watcher);
    tn_model *model = compile(g);
    tn_set_allocator(NULL);
    CHECK(count_nodes(model, NULL) == 0 && most_weights == 2);
    tn_model_release(model);
}

/* A value that a subgraph reads is neither freed by folding nor hidden by a fusion. */
static void test_captured_values(void) {
    static const tn_op holder = {.name = "Holder", .flags = TN_OP_ANY_ATTRIBUTES, .max_inputs = 1};
    tn_graph *g = new_graph(17);
    tn_graph *body = NULL;
    tn_value *w = OP(g, "Neg", add_weights(g, SHAPE(4, 4)));
    tn_value *product = OP(g, "MatMul", add_f32_input(g, "x", SHAPE(2, 4)), OP(g, "Abs", w));
    CHECK_OK(tn_graph_create_subgraph(g, "body", &body));
    add_output(body, NULL, OP(body, "MatMul", product, w));
    const tn_node_info info = {
        .inputs = VALUES(add_scalar(g, 1)), ATTRIBUTES(GRAPH("body", body)), .output_count = 1};
    tn_node *node = NULL;
    CHECK_OK(tn_graph_append(g, &holder, 1, &info, NULL, &node));
    add_output(g, "held", node->outputs[0]);
    add_output(g, "y", OP(g, "Relu", product));

    CHECK_OK(tn_run_passes(g, true, true, &(tn_threads){1, NULL}));
    CHECK(tn_graph_node_count(g) == 3 && product->producer->part_count == 0);
    CHECK(w->constant && w->constant->desc.data);
    tn_graph_release(g);
}

static tn_graph *three_negations(void) {
    tn_graph *g = new_graph(17);
    add_output(g, "y", OP(g, "Neg", OP(g, "Neg", OP(g, "Neg", add_scalar(g, 1)))));
    return g;
}

#ifdef _WIN32
#define unsetenv(name) _putenv_s(name, "")

static int setenv(const char *name, const char *value, int overwrite) {
    (void)overwrite;
    return _putenv_s(name, value);
}
#endif

static void test_rewrite_limit(void) {
    for (size_t limit = 0; limit <= 3; limit++) {
        CHECK(setenv("TENON_MAX_REWRITES", (char[]){(char)('0' + limit), 0}, 1) == 0);
        tn_model *model = compile(three_negations());
        CHECK(count_nodes(model, "Neg") == 3 - limit);
        CHECK_EQUAL(run_model(model, NO_TENSORS).at[0], F32_SCALAR(-1));
        tn_model_release(model);
    }
    CHECK(setenv("TENON_MAX_REWRITES", "-1", 1) == 0);
    tn_graph *g = three_negations();
    CHECK_STATUS(try_run_graph(g, NULL, NO_TENSORS, NULL), TN_INVALID_ARGUMENT, "MAX_REWRITES");
    tn_graph_release(g);
    CHECK(unsetenv("TENON_MAX_REWRITES") == 0);
}

int main(void) {
    test_constants();
    test_nodes_that_do_nothing();
    test_known_sizes();
    test_equal_sizes();
    test_merging();
    test_failure_waits_for_the_run();
    test_limits();
    test_results_do_not_pile_up();
    test_captured_values();
    test_rewrite_limit();
    release_tensors();
    return 0;
}
