/* Capping what a run may hold, and giving idle memory back. */
#include "support/endless.h"
#include "support/rewrites.h"

#define LIMIT (1 << 20)

/* Sums as many ones as its input says, twice over, so that they must be stored. */
static tn_model *ones_model(const tn_model_options *options) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *ones =
        OP(graph, "Abs",
           OP(graph, "Expand", add_scalar(graph, -1), add_input(graph, "x", TN_I64, SHAPE(1))));
    ones = OP(graph, "Mul", ones, add_f32_input(graph, "scale", SCALAR));
    add_output(graph, "y", OP(graph, "ReduceSum", ones));
    tn_model *model = NULL;
    CHECK_OK(tn_model_compile(graph, options, &model));
    tn_graph_release(graph);
    return model;
}

static tn_status sum_ones(tn_runner *runner, int64_t count) {
    const tn_binding inputs[] = {{"x", &I64_VECTOR(count)->desc}, {"scale", &F32_SCALAR(1)->desc}};
    tn_tensor *y = NULL;
    const tn_status status = tn_runner_run(runner, NULL, inputs, 2, NULL, 1, &y);
    CHECK(status != TN_OK || get_element(y, 0) == (double)count);
    tn_tensor_release(y);
    return status;
}

static void test_cap(const tn_model_options *options, int64_t too_many) {
    tn_model *model = ones_model(options);
    tn_runner *runner = NULL;
    CHECK_OK(tn_runner_create(model, &runner));
    CHECK_STATUS(sum_ones(runner, too_many), TN_LIMIT_EXCEEDED, "memory_limit");
    /* Inputs that grow get room to spare only while there is some. */
    for (int64_t count = LIMIT / 20; count < LIMIT / 9; count += LIMIT / 200) {
        CHECK_OK(sum_ones(runner, count));
        CHECK(tn_runner_working_bytes(runner) <= LIMIT || !options);
    }
    CHECK(tn_runner_working_bytes(runner) > LIMIT / 4);
    tn_runner_trim(runner);
    CHECK(tn_runner_working_bytes(runner) == 0);
    CHECK_OK(sum_ones(runner, 5));
    tn_runner_release(runner);
    tn_model_release(model);
}

int main(void) {
    test_cap(OPTIONS(.memory_limit = LIMIT), LIMIT / 4);
    test_cap(NULL, (int64_t)1 << 43);

    tn_model *model = endless_model(true, OPTIONS(.memory_limit = LIMIT));
    for (int round = 0; round < 2; round++) {
        CHECK_STATUS(try_run_model(model, TENSORS(F32_SCALAR(1)), NULL), TN_LIMIT_EXCEEDED,
                     "memory limit");
        tn_model_trim(model);
    }
    tn_model_release(model);
    release_tensors();
    return 0;
}
