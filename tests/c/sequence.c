/* The memory of sequences, and saving graphs that have them. */
#include "base/memory.h"
#include "support/allocation.h"
#include "support/onnx_bytes.h"

#include <stdlib.h>

#define NAMED(field, name) MESSAGE((field), text_field(1, (name)))
#define BODY(...) ATTRIBUTE_FIELD("body", 5, MESSAGE(6, __VA_ARGS__))

/* A function that appends -x[0] to a sequence n times, making a sequence of all of x each time. */
static tn_tensor *appending_model(void) {
    tn_tensor *negate =
        BODY(NAMED(11, "row"), NODE_FIELD("Neg", FROM("row"), TO("negated")), NAMED(12, "negated"));
    tn_tensor *body = BODY(NAMED(11, "i"), NAMED(11, "c"), NAMED(11, "old"),
                           NODE_FIELD("SplitToSequence", FROM("x"), TO("rows")),
                           NODE_FIELD("SequenceMap", FROM("rows"), TO("mapped"), negate),
                           NODE_FIELD("Sub", FROM("i"), FROM("i"), TO("zero")),
                           NODE_FIELD("SequenceAt", FROM("mapped"), FROM("zero"), TO("first")),
                           NODE_FIELD("SequenceInsert", FROM("old"), FROM("first"), TO("new")),
                           NAMED(12, "c"), NAMED(12, "new"));
    tn_tensor *function = MESSAGE(
        25, text_field(1, "Repeat"), text_field(4, "x"), text_field(4, "n"), text_field(5, "s"),
        MESSAGE(7, text_field(4, "SequenceEmpty"), TO("empty")),
        MESSAGE(7, text_field(4, "Loop"), FROM("n"), FROM(""), FROM("empty"), TO("s"), body));
    return JOIN(MODEL(input_field("x", TN_F32, SHAPE(-1, 1)), input_field("n", TN_I64, SCALAR),
                      NODE_FIELD("Repeat", FROM("x"), FROM("n"), TO("s")),
                      NODE_FIELD("ConcatFromSequence", FROM("s"), TO("y"),
                                 ATTRIBUTE_FIELD("axis", 2, integer_field(3, 0))),
                      output_field("y", TN_F32, ANY_SHAPE)),
                function);
}

static void test_little_memory(void) {
    tn_tensor *bytes = appending_model();
    tn_binding inputs[] = {{"x", &TENSOR(TN_F32, SHAPE(2, 1), 3, 4)->desc},
                           {"n", &TENSOR(TN_I64, SCALAR, 2)->desc}};
    tn_tensor *y = NULL;
    tn_status status = TN_OUT_OF_MEMORY;
    for (long allowed = 0; status == TN_OUT_OF_MEMORY; allowed++) {
        tn_model *model = NULL;
        ration_allocations(allowed);
        status =
            tn_model_load_memory(bytes->desc.data, bytes->byte_size, OPTIONS(.threads = 1), &model);
        status = status == TN_OK ? tn_model_run(model, NULL, inputs, 2, NULL, 1, &y) : status;
        end_rationing();
        tn_model_release(model);
    }
    CHECK_OK(status);
    CHECK_EQUAL(pool_tensor(y), TENSOR(TN_F32, SHAPE(2, 1), -3, -3));
}

static long live_blocks;
static long most_blocks;
static size_t total_bytes;

static void *count_allocation(size_t bytes) {
    most_blocks = ++live_blocks > most_blocks ? live_blocks : most_blocks;
    total_bytes += bytes;
    return malloc(bytes);
}

static void count_free(void *memory) {
    live_blocks--;
    free(memory);
}

static void measure(tn_model *model, int rows, int trips) {
    static const tn_allocator counter = {count_allocation, count_free};
    test_tensors inputs = TENSORS(random_tensor(SHAPE(rows, 1)), TENSOR(TN_I64, SCALAR, trips));
    most_blocks = live_blocks = 0;
    total_bytes = 0;
    tn_set_allocator(&counter);
    CHECK(element_count(run_model(model, inputs).at[0]) == trips);
    tn_set_allocator(NULL);
}

static void test_loops_hold_and_copy_no_more_than_they_need(void) {
    tn_model *model = NULL;
    CHECK_OK(load_bytes(appending_model(), &model));
    measure(model, 20, 50);
    CHECK(most_blocks < 20L * 50);
    measure(model, 1, 500);
    size_t bytes = total_bytes;
    measure(model, 1, 2000);
    CHECK(total_bytes < 4.2 * (double)bytes);
    tn_model_release(model);
}

static void test_saving(void) {
    tn_graph *graph = new_graph(18);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(2));
    tn_value *condition = add_input(graph, "c", TN_BOOL, SCALAR);
    tn_graph *some = NULL;
    tn_graph *none = NULL;
    CHECK_OK(tn_graph_create_subgraph(graph, NULL, &some));
    CHECK_OK(tn_graph_create_subgraph(graph, NULL, &none));
    add_output(some, NULL, OP(some, "Optional", x));
    add_output(none, NULL,
               add_node(none, NODE("Optional", ATTRIBUTES(INT("type", TN_F32))), NULL, 0));
    tn_value *maybe = add_node(
        graph, NODE("If", ATTRIBUTES(GRAPH("then_branch", some), GRAPH("else_branch", none))),
        VALUES(condition));
    add_output(graph, "y", OP(graph, "OptionalHasElement", maybe));
    tn_tensor *bytes = NULL;
    CHECK_OK(tn_graph_serialize(graph, &bytes));
    pool_tensor(bytes);
    for (int flag = 0; flag < 2; flag++) {
        tn_tensor *given = TENSOR(TN_BOOL, SCALAR, flag);
        CHECK_EQUAL(run_bytes(bytes, TENSORS(random_tensor(SHAPE(2)), given)).at[0], given);
    }
    tn_graph_release(graph);
}

int main(void) {
    test_little_memory();
    test_loops_hold_and_copy_no_more_than_they_need();
    test_saving();
    release_tensors();
    return 0;
}
