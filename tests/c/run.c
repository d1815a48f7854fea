/* Planning and running: changing shapes, layouts of inputs and outputs, and failures. */
#include "base/parallel.h"
#include "support/allocation.h"
#include "support/graphs.h"

#include <string.h>

/* y = relu(x) + x and rows = the first size of x, for x [?, 3]. */
static tn_model *two_output_model(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(TN_UNKNOWN, 3));
    add_output(graph, "y", OP(graph, "Add", OP(graph, "Relu", x), x));
    add_output(graph, "rows", add_node(graph, NODE("Shape", ATTRIBUTES(INT("end", 1))), VALUES(x)));
    tn_model *model = NULL;
    CHECK_OK(tn_model_compile(graph, NULL, &model));
    tn_graph_release(graph);
    return model;
}

static void test_changing_shapes(tn_model *model) {
    for (int i = 0; i < 200; i++) {
        int64_t rows = random_int(0, 40);
        tn_tensor *x = random_tensor(SHAPE(rows, 3));
        test_tensors outputs = run_model(model, TENSORS(x));
        for (int64_t k = 0; k < rows * 3; k++) {
            double value = get_element(x, k);
            CHECK(get_element(outputs.at[0], k) == (value > 0 ? 2 * value : value));
        }
        CHECK_EQUAL(outputs.at[1], I64_VECTOR(rows));
        release_tensors();
    }
}

static void test_strided_and_unaligned_memory(tn_model *model) {
    const float columns[] = {1, 4, -2, 5, 3, -6};
    _Alignas(float) char bytes[1 + sizeof columns];
    memcpy(bytes + 1, columns, sizeof columns);
    tn_tensor_desc x;
    CHECK_OK(tn_tensor_desc_init(&x, TN_F32, 2, (int64_t[]){2, 3}, bytes + 1));
    x.strides[0] = 1;
    x.strides[1] = 2;
    float y[8] = {0};
    tn_tensor_desc buffer = x;
    buffer.data = y + 4;
    buffer.strides[0] = -4;
    buffer.strides[1] = 1;
    CHECK_OK(
        tn_model_run_into(model, NULL, &(tn_binding){"x", &x}, 1, &(tn_binding){"y", &buffer}, 1));
    const float expected[] = {8, 10, -6, 0, 2, -2, 6, 0};
    for (int i = 0; i < 8; i++) {
        CHECK(y[i] == expected[i]);
    }
}

static void test_bad_arguments(tn_model *model) {
    tn_tensor *x = random_tensor(SHAPE(2, 3));
    tn_binding inputs[] = {{"x", &x->desc}, {"x", &x->desc}};
    tn_tensor *y[2];
    CHECK_STATUS(tn_model_run(model, NULL, NULL, 0, NULL, 2, y), TN_INVALID_ARGUMENT,
                 "input 'x' is missing; the model expects f32[?, 3]");
    CHECK_STATUS(tn_model_run(model, NULL, &(tn_binding){"z", &x->desc}, 1, NULL, 2, y),
                 TN_INVALID_ARGUMENT, "no input 'z'; it has 'x'");
    CHECK_STATUS(tn_model_run(model, NULL, inputs, 2, NULL, 2, y), TN_INVALID_ARGUMENT, "twice");
    CHECK_STATUS(tn_model_run(model, NULL, inputs, 1, (const char *[]){"y", "y"}, 2, y),
                 TN_INVALID_ARGUMENT, "twice");
    CHECK_STATUS(tn_model_run(model, NULL, inputs, 1, NULL, 1, y), TN_INVALID_ARGUMENT, "has 2");
    CHECK_STATUS(try_run_model(model, TENSORS(zero_tensor(TN_F64, SHAPE(2, 3))), NULL),
                 TN_TYPE_MISMATCH, "wrong type: it is f64[2, 3]");
    CHECK_STATUS(try_run_model(model, TENSORS(random_tensor(SHAPE(3))), NULL), TN_SHAPE_MISMATCH,
                 "wrong rank");
    CHECK_STATUS(try_run_model(model, TENSORS(random_tensor(SHAPE(2, 4))), NULL), TN_SHAPE_MISMATCH,
                 "wrong size");
    tn_binding small = {"y", &random_tensor(SHAPE(1, 3))->desc};
    CHECK_STATUS(tn_model_run_into(model, NULL, inputs, 1, &small, 1), TN_SHAPE_MISMATCH,
                 "output 'y' is f32[2, 3], but its buffer is f32[1, 3]");
    CHECK_EQUAL(run_model(model, TENSORS(x)).at[1], I64_VECTOR(2));
}

static void test_interruption(tn_model *model) {
    tn_binding input = {"x", &random_tensor(SHAPE(2, 3))->desc};
    tn_tensor *y[2];
    tn_run_options options = {sizeof options, .timeout_ns = 1};
    CHECK_STATUS(tn_model_run(model, &options, &input, 1, NULL, 2, y), TN_DEADLINE_EXCEEDED, "");
    CHECK_OK(tn_cancellation_create(&options.cancellation));
    tn_cancellation_cancel(options.cancellation);
    CHECK_STATUS(tn_model_run(model, &options, &input, 1, NULL, 2, y), TN_CANCELLED, "cancelled");
    CHECK(!y[0] && !y[1]);
    tn_cancellation_release(options.cancellation);
}

/* The shape of the result depends on a value that is computed from an input's contents. */
static tn_graph *data_dependent_graph(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(2, 3));
    tn_value *shape = OP(graph, "Neg", add_input(graph, "negated", TN_I64, SHAPE(2)));
    tn_value *y = OP(graph, "Reshape", OP(graph, "Transpose", OP(graph, "Abs", x)), shape);
    add_output(graph, "y", y);
    add_output(graph, "again", y);
    add_output(graph, "same", x);
    add_output(graph, "shape", shape);
    return graph;
}

static void test_segments(void) {
    tn_graph *graph = data_dependent_graph();
    tn_model *model = NULL;
    CHECK_OK(tn_model_compile(graph, NULL, &model));
    tn_tensor *x = TENSOR(TN_F32, SHAPE(2, 3), 1, -2, 3, 4, 5, -6);
    for (int64_t rows = 1; rows <= 3; rows++) {
        test_tensors y = run_model(model, TENSORS(x, I64_VECTOR(-rows, 1)));
        CHECK_EQUAL(y.at[0], TENSOR(TN_F32, SHAPE(rows, 6 / rows), 1, 4, 2, 5, 3, 6));
        CHECK_EQUAL(y.at[1], y.at[0]);
        CHECK_EQUAL(y.at[2], x);
        CHECK(y.at[1]->desc.data != y.at[0]->desc.data && y.at[2]->desc.data != x->desc.data);
        CHECK_STATUS(try_run_model(model, TENSORS(x, I64_VECTOR(-4, 1)), NULL), TN_SHAPE_MISMATCH,
                     "(Reshape)");
    }
    /* An output that is not asked for is not computed, and so cannot fail. */
    tn_binding inputs[] = {{"negated", &I64_VECTOR(-4, 1)->desc}, {"x", &x->desc}};
    tn_tensor *shape = NULL;
    CHECK_OK(tn_model_run(model, NULL, inputs, 2, (const char *[]){"shape"}, 1, &shape));
    CHECK_EQUAL(pool_tensor(shape), I64_VECTOR(4, -1));
    tn_model_release(model);
    tn_graph_release(graph);
}

static void run_on_rows(tn_runner *runner, int64_t rows) {
    tn_binding input = {"x", &zero_tensor(TN_F32, SHAPE(rows, 256))->desc};
    tn_tensor *y = NULL;
    CHECK_OK(tn_runner_run(runner, NULL, &input, 1, NULL, 1, &y));
    tn_tensor_release(y);
}

static void test_memory_is_reused_and_shrinks(bool in_two_segments) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *value = add_input(graph, "x", TN_F32, SHAPE(TN_UNKNOWN, 256));
    for (int i = 0; i < 20; i++) {
        value = OP(graph, "Softmax", value);
    }
    if (in_two_segments) {
        tn_value *places = OP(graph, "NonZero", OP(graph, "ReduceMax", value));
        value = OP(graph, "Expand", value, OP(graph, "Shape", OP(graph, "ReduceMax", places)));
    }
    add_output(graph, "y", value);
    tn_model *model = NULL;
    tn_runner *runner = NULL;
    CHECK_OK(tn_model_compile(graph, NULL, &model));
    CHECK_OK(tn_runner_create(model, &runner));
    tn_model_release(model);
    run_on_rows(runner, 1024);
    const size_t one_value = (size_t)1 << 20;
    CHECK(tn_runner_working_bytes(runner) >= one_value);
    CHECK(tn_runner_working_bytes(runner) < 3 * one_value);
    for (int64_t rows = 1; rows <= 20; rows++) {
        run_on_rows(runner, rows);
    }
    CHECK(tn_runner_working_bytes(runner) < one_value / 8);
    tn_runner_release(runner);
    tn_graph_release(graph);
}

typedef struct shared_run {
    tn_model *model;
    tn_binding input;
    const tn_tensor *expected;
} shared_run;

static void run_and_compare(const shared_run *shared, const tn_run_options *options) {
    tn_tensor *y = NULL;
    CHECK_OK(tn_model_run(shared->model, options, &shared->input, 1, NULL, 1, &y));
    CHECK_EQUAL(y, shared->expected);
    tn_tensor_release(y);
}

static void run_from_profile(void *shared, const tn_step_profile *step) {
    (void)step;
    run_and_compare(shared, NULL);
}

static void run_reentering(void *shared, size_t index, size_t thread) {
    (void)index;
    (void)thread;
    run_and_compare(shared, &(tn_run_options){sizeof(tn_run_options), .profile = run_from_profile,
                                              .profile_user = shared});
}

/* This filter is packed by whichever run first needs it. */
static void test_first_runs_on_many_threads(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_input(graph, "x", TN_F32, ANY_SHAPE);
    tn_value *w = add_constant(graph, random_tensor(SHAPE(80, 16, 3, 3)));
    add_output(graph, "y", OP(graph, "Conv", x, w));
    tn_tensor *given = random_tensor(SHAPE(1, 16, 10, 10));
    tn_model *alone = NULL;
    CHECK_OK(tn_model_compile(graph, NULL, &alone));
    shared_run shared = {NULL, {"x", &given->desc}, run_model(alone, TENSORS(given)).at[0]};
    CHECK_OK(tn_model_compile(graph, OPTIONS(.threads = 2), &shared.model));
    tn_parallel_for(&(tn_threads){4, NULL}, 4, run_reentering, &shared);
    CHECK(tn_model_weight_bytes(shared.model) == tn_model_weight_bytes(alone));
    tn_model_release(shared.model);
    tn_model_release(alone);
    tn_graph_release(graph);
}

static void test_run_into_allocates_nothing(tn_model *model) {
    tn_binding input = {"x", &random_tensor(SHAPE(50, 3))->desc};
    tn_binding output = {"y", &random_tensor(SHAPE(50, 3))->desc};
    CHECK_OK(tn_model_run_into(model, NULL, &input, 1, &output, 1));
    ration_allocations(0);
    CHECK_OK(tn_model_run_into(model, NULL, &input, 1, &output, 1));
    end_rationing();
}

static void test_each_allocation_may_fail(void) {
    tn_graph *graph = data_dependent_graph();
    test_tensors given = TENSORS(random_tensor(SHAPE(2, 3)), I64_VECTOR(-3, -2));
    tn_binding inputs[] = {{"x", &given.at[0]->desc}, {"negated", &given.at[1]->desc}};
    tn_tensor *expected = run_graph(graph, NULL, given).at[0];
    tn_status status = TN_OUT_OF_MEMORY;
    for (long allowed = 0; status != TN_OK; allowed++) {
        tn_model *model = NULL;
        tn_tensor *y = NULL;
        ration_allocations(allowed);
        status = tn_model_compile(graph, NULL, &model);
        if (status == TN_OK) {
            status = tn_model_run(model, NULL, inputs, 2, (const char *[]){"y"}, 1, &y);
        }
        end_rationing();
        CHECK(status == TN_OK || status == TN_OUT_OF_MEMORY);
        if (model) {
            CHECK_EQUAL(run_model(model, given).at[0], expected);
        }
        tn_tensor_release(y);
        tn_model_release(model);
    }
    tn_graph_release(graph);
}

int main(void) {
    tn_model *model = two_output_model();
    test_changing_shapes(model);
    test_strided_and_unaligned_memory(model);
    test_bad_arguments(model);
    test_interruption(model);
    test_run_into_allocates_nothing(model);
    tn_model_release(model);
    test_segments();
    test_memory_is_reused_and_shrinks(false);
    test_memory_is_reused_and_shrinks(true);
    test_first_runs_on_many_threads();
    test_each_allocation_may_fail();
    release_tensors();
    return 0;
}
