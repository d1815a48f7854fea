/* Products before a Gather or a Slice of one token. Each Slice that is left stands for an operand
 * that has been narrowed. */
#include "support/rewrites.h"

#define WIDTH 8

static tn_value *linear(tn_graph *graph, tn_value *x) {
    return OP(graph, "Add", OP(graph, "MatMul", x, add_weights(graph, SHAPE(WIDTH, WIDTH))),
              add_weights(graph, SHAPE(WIDTH)));
}

static tn_value *normalize(tn_graph *graph, tn_value *x, int64_t axis) {
    return add_node(graph, NODE("LayerNormalization", ATTRIBUTES(INT("axis", axis))),
                    VALUES(x, add_weights(graph, SHAPE(WIDTH))));
}

static tn_value *gather(tn_graph *graph, tn_value *x, int64_t axis, int64_t index) {
    return add_node(graph, NODE("Gather", ATTRIBUTES(INT("axis", axis))),
                    VALUES(x, ADD_INTS(graph, index)));
}

static tn_value *tokens(tn_graph *graph, const char *name, int64_t count) {
    return OP(graph, "Neg", add_f32_input(graph, name, SHAPE(2, count, WIDTH)));
}

/* The end of a transformer's block. */
static tn_value *block(tn_graph *graph, int64_t count) {
    tn_value *x = tokens(graph, "x", count);
    tn_value *sum = OP(graph, "Add", linear(graph, OP(graph, "Abs", x)), x);
    tn_value *hidden = OP(graph, "Gelu", linear(graph, normalize(graph, sum, -1)));
    return normalize(graph, OP(graph, "Add", linear(graph, hidden), sum), 2);
}

static void test_picks(int64_t count) {
    static const struct {
        int64_t axis;
        int64_t index;
        const char *nodes;
    } gathers[] = {{1, 0, "... Slice Slice FusedMatMul FusedMatMul FusedMatMul -Add"},
                   {-2, -1, "... Slice Slice"},
                   {0, -1, "... Slice Slice"},
                   {1, 1, "... -Slice"},
                   {1, -2, "... -Slice"},
                   {2, 0, "... -Slice"}};
    for (size_t i = 0; i < sizeof gathers / sizeof *gathers; i++) {
        tn_graph *graph = new_graph(TEST_OPSET);
        CHECK_REWRITTEN(graph,
                        gather(graph, block(graph, count), gathers[i].axis, gathers[i].index),
                        gathers[i].nodes);
    }
    static const struct {
        int64_t start;
        int64_t end;
        int64_t step;
        const char *nodes;
    } slices[] = {{0, 1, 1, "... Slice Slice Slice"},
                  {-1, INT64_MAX, 1, "... Slice Slice Slice"},
                  {0, 2, 1, "... Slice"},
                  {-1, 2, 1, "... Slice"},
                  {-1, INT64_MIN, -1, "... Slice"}};
    for (size_t i = 0; i < sizeof slices / sizeof *slices; i++) {
        tn_graph *graph = new_graph(TEST_OPSET);
        tn_value *y =
            OP(graph, "Slice", block(graph, count), ADD_INTS(graph, slices[i].start),
               ADD_INTS(graph, slices[i].end), ADD_INTS(graph, 1), ADD_INTS(graph, slices[i].step));
        CHECK_REWRITTEN(graph, y, slices[i].nodes);
    }
}

static void test_other_readers(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *all = block(graph, 5);
    add_output(graph, "all", all);
    CHECK_REWRITTEN(graph, gather(graph, all, 1, 0), "... -Slice");

    graph = new_graph(TEST_OPSET);
    all = block(graph, 5);
    CHECK_REWRITTEN(graph, OP(graph, "Sub", gather(graph, all, 1, 0), gather(graph, all, 1, -1)),
                    "... -Slice");

    graph = new_graph(TEST_OPSET);
    all = normalize(graph, linear(graph, tokens(graph, "x", 5)), 1);
    CHECK_REWRITTEN(graph, gather(graph, all, 1, 0), "... -Slice");
}

/* Either operand turns out to have one row. */
static void test_broadcasting(int64_t first, int64_t second) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = linear(graph, tokens(graph, "x", TN_UNKNOWN));
    tn_value *y = gather(graph, OP(graph, "Mul", x, tokens(graph, "z", TN_UNKNOWN)), 1, -1);
    CHECK_REWRITTEN_ON(
        graph, y,
        TENSORS(random_tensor(SHAPE(2, first, WIDTH)), random_tensor(SHAPE(2, second, WIDTH))),
        "... Slice Slice");
}

static void test_sizes_are_still_checked(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *sum = OP(graph, "Add", linear(graph, tokens(graph, "x", TN_UNKNOWN)),
                       add_weights(graph, SHAPE(5, WIDTH)));
    add_output(graph, "y", gather(graph, sum, 1, 0));
    CHECK(try_run_graph(graph, NULL, TENSORS(random_tensor(SHAPE(2, 4, WIDTH))), NULL) != TN_OK);
    tn_graph_release(graph);

    graph = new_graph(TEST_OPSET);
    add_output(graph, "y", gather(graph, block(graph, TN_UNKNOWN), 1, 0));
    CHECK(try_run_graph(graph, NULL, TENSORS(random_tensor(SHAPE(2, 0, WIDTH))), NULL) != TN_OK);
    tn_graph_release(graph);
}

int main(void) {
    test_picks(5);
    test_picks(TN_UNKNOWN);
    test_other_readers();
    test_broadcasting(1, 4);
    test_broadcasting(4, 1);
    test_sizes_are_still_checked();
    release_tensors();
    return 0;
}
