/* State that a runner carries. A model's own runs, given the past by hand, say what to expect. */
#include "support/allocation.h"
#include "support/graphs.h"

#include <string.h>

#define LIMIT 6

typedef enum cache_kind {
    APPENDED,
    IN_BRANCH, /* the other branch starts it again */
    PREPENDED,
    SLIDING,
    APPENDED_TWICE,
    CACHE_KINDS
} cache_kind;

static tn_value *concat(tn_graph *graph, tn_value *a, tn_value *b) {
    return add_node(graph, NODE("Concat", ATTRIBUTES(INT("axis", 1))), VALUES(a, b));
}

static tn_value *append_in_branch(tn_graph *graph, tn_value *append, tn_value *past, tn_value *x) {
    tn_graph *branches[2];
    for (int b = 0; b < 2; b++) {
        CHECK_OK(tn_graph_create_subgraph(graph, NULL, &branches[b]));
        add_output(branches[b], NULL, b == 0 ? concat(branches[b], past, x) : x);
    }
    return add_node(graph,
                    NODE("If", ATTRIBUTES(GRAPH("then_branch", branches[0]),
                                          GRAPH("else_branch", branches[1]))),
                    VALUES(append));
}

/* y is one row of the present, so that a run with a bad `row` fails after it has been written. */
static tn_model *cache_model(cache_kind kind, bool optimize) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(2, TN_UNKNOWN, 3));
    tn_value *row = add_input(graph, "row", TN_I64, SCALAR);
    tn_value *append = add_input(graph, "append", TN_BOOL, SCALAR);
    tn_value *past = add_input(graph, "past_key_values.0", TN_F32, SHAPE(2, TN_UNKNOWN, 3));
    tn_value *present = kind == IN_BRANCH   ? append_in_branch(graph, append, past, x)
                        : kind == PREPENDED ? concat(graph, x, past)
                                            : concat(graph, past, x);
    if (kind == SLIDING) {
        present =
            OP(graph, "Slice", present, add_constant(graph, I64_VECTOR(-3)),
               add_constant(graph, I64_VECTOR(INT64_MAX)), add_constant(graph, I64_VECTOR(1)));
    }
    tn_value *seen = kind == APPENDED_TWICE
                         ? OP(graph, "Mul", concat(graph, past, OP(graph, "Neg", x)), present)
                         : present;
    add_output(graph, "y", OP(graph, "Gather", seen, row));
    add_output(graph, "present.0", present);
    tn_model *model = NULL;
    CHECK_OK(tn_model_compile(graph, OPTIONS(.no_optimize = !optimize), &model));
    tn_graph_release(graph);
    return model;
}

static void count_in_place(void *user, const tn_step_profile *step) {
    *(int *)user +=
        strcmp(step->op_type, "Concat") == 0 && step->inputs[0].data == step->outputs[0].data;
    *(int *)user -= strcmp(step->op_type, "Copy") == 0;
}

static tn_status try_step(tn_runner *runner, test_tensors given, tn_tensor **y, int *in_place) {
    tn_binding inputs[] = {
        {"x", &given.at[0]->desc}, {"row", &given.at[1]->desc}, {"append", &given.at[2]->desc}};
    tn_run_options options = {.size = sizeof options,
                              .profile = in_place ? count_in_place : NULL,
                              .profile_user = in_place};
    return tn_runner_run(runner, &options, inputs, 3, NULL, 1, y);
}

static test_tensors step_inputs(int64_t tokens, int row, tn_tensor *past) {
    return TENSORS(random_tensor(SHAPE(2, tokens, 3)), TENSOR(TN_I64, SCALAR, row),
                   TENSOR(TN_BOOL, SCALAR, past->desc.shape[1] > 0), past);
}

static tn_tensor *state_of(const tn_runner *runner, const char *input) {
    tn_tensor *value = NULL;
    CHECK_OK(tn_runner_get_state(runner, input, &value));
    return pool_tensor(value);
}

/* Moves *past on, and gives the steps that were in place, less the copies. */
static int check_step(tn_runner *runner, tn_model *model, int64_t tokens, tn_tensor **past) {
    test_tensors given = step_inputs(tokens, 1, *past);
    test_tensors expected = run_model(model, given);
    tn_tensor *y = NULL;
    int in_place = 0;
    CHECK_OK(try_step(runner, given, &y, &in_place));
    CHECK_EQUAL(pool_tensor(y), expected.at[0]);
    *past = expected.at[1];
    CHECK_EQUAL(state_of(runner, "past_key_values.0"), *past);
    CHECK(tn_runner_length(runner) == (*past)->desc.shape[1]);
    return in_place;
}

static void test_cache(cache_kind kind, bool optimize) {
    tn_model *model = cache_model(kind, optimize);
    tn_runner *runner = NULL;
    CHECK_OK(tn_runner_create(model, &runner));
    CHECK_OK(tn_runner_carry_key_values(runner, LIMIT));
    for (int round = 0; round < 2; round++) {
        tn_tensor *past = zero_tensor(TN_F32, SHAPE(2, 0, 3));
        tn_tensor *y = NULL;
        check_step(runner, model, 3, &past);
        CHECK_STATUS(try_step(runner, step_inputs(2, 5, past), &y, NULL), TN_INVALID_ARGUMENT,
                     "index 5");
        if (kind != SLIDING) {
            CHECK_STATUS(try_step(runner, step_inputs(4, 0, past), &y, NULL), TN_LIMIT_EXCEEDED,
                         "would grow to 7, past its limit of 6");
        }
        tn_tensor *before = past;
        int in_place = check_step(runner, model, 1, &past);
        CHECK((in_place == 1) == (kind != PREPENDED && kind != SLIDING));
        if (in_place == 1) {
            CHECK_OK(tn_runner_truncate(runner, 3));
        } else {
            CHECK_OK(tn_runner_set_state(runner, "past_key_values.0", &before->desc));
        }
        check_step(runner, model, 0, &before);
        check_step(runner, model, 3, &before);
        tn_runner_reset(runner);
        CHECK(tn_runner_length(runner) == 0);
    }
    tn_runner_release(runner);
    tn_model_release(model);
    release_tensors();
}

static void test_each_allocation_may_fail(cache_kind kind) {
    tn_model *model = cache_model(kind, true);
    tn_tensor *empty = zero_tensor(TN_F32, SHAPE(2, 0, 3));
    test_tensors given = step_inputs(2, 0, empty);
    tn_status status = TN_OUT_OF_MEMORY;
    for (long allowed = 0; status != TN_OK; allowed++) {
        tn_runner *runner = NULL;
        tn_tensor *y = NULL;
        CHECK_OK(tn_runner_create(model, &runner));
        ration_allocations(allowed);
        tn_status carried = tn_runner_carry_key_values(runner, LIMIT);
        status = carried == TN_OK ? try_step(runner, given, &y, NULL) : carried;
        end_rationing();
        CHECK(status == TN_OK || status == TN_OUT_OF_MEMORY);
        CHECK_OK(carried == TN_OK ? TN_OK : tn_runner_carry_key_values(runner, LIMIT));
        tn_tensor *past = status == TN_OK ? given.at[0] : empty;
        check_step(runner, model, 1, &past);
        tn_tensor_release(y);
        tn_runner_release(runner);
    }
    tn_model_release(model);
}

/* The two states trade places, so neither may be written while the run reads it. */
static tn_runner *sum_runner(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *a = add_input(graph, "a", TN_F32, SHAPE(2));
    tn_value *b = add_input(graph, "b", TN_F32, SHAPE(2));
    tn_value *first = add_input(graph, "first", TN_F32, SHAPE(2));
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(2));
    add_output(graph, "next_a", b);
    add_output(graph, "next_b", OP(graph, "Add", a, x));
    add_output(graph, "y", OP(graph, "Sub", x, first));
    add_output(graph, "kept", OP(graph, "Neg", x));
    add_output(graph, "size", OP(graph, "Shape", x));
    tn_model *model = NULL;
    tn_runner *runner = NULL;
    CHECK_OK(tn_model_compile(graph, NULL, &model));
    CHECK_OK(tn_runner_create(model, &runner));
    tn_model_release(model);
    tn_graph_release(graph);
    CHECK_OK(tn_runner_carry(runner, &(tn_state_info){.output = "next_a", .input = "a"}));
    CHECK_OK(tn_runner_carry(runner, &(tn_state_info){.output = "next_b", .input = "b"}));
    return runner;
}

static void test_replaced_and_kept(void) {
    tn_runner *runner = sum_runner();
    CHECK_OK(tn_runner_carry(
        runner, &(tn_state_info){.output = "kept", .input = "first", .kind = TN_STATE_KEPT}));
    for (int round = 0; round < 2; round++) {
        tn_tensor *y = zero_tensor(TN_F32, SHAPE(2));
        tn_tensor *b = zero_tensor(TN_F32, SHAPE(2));
        for (int i = 1; i <= 3; i++) {
            tn_binding x = {"x", &TENSOR(TN_F32, SHAPE(2), i, 10 * i)->desc};
            CHECK_OK(tn_runner_run_into(runner, NULL, &x, 1,
                                        (tn_binding[]){{"y", &y->desc}, {"next_b", &b->desc}}, 2));
        }
        CHECK_EQUAL(y, TENSOR(TN_F32, SHAPE(2), 4, 40));
        CHECK_EQUAL(b, TENSOR(TN_F32, SHAPE(2), 4, 40));
        CHECK_EQUAL(state_of(runner, "b"), b);
        CHECK_EQUAL(state_of(runner, "a"), TENSOR(TN_F32, SHAPE(2), 2, 20));
        tn_runner_reset(runner);
    }
    tn_runner_release(runner);
}

static void test_bad_arguments(void) {
    static const struct {
        tn_state_info state;
        const char *message;
    } refused[] = {
        {{"y", "other", TN_STATE_REPLACED, 0, 0}, "no input 'other'"},
        {{NULL, "x", TN_STATE_REPLACED, 0, 0}, "null"},
        {{"y", "a", TN_STATE_REPLACED, 0, 0}, "already carried"},
        {{"next_a", "x", TN_STATE_REPLACED, 0, 0}, "already carried"},
        {{"y", "x", TN_STATE_GROWING, 0, 0}, "expected 1 or more"},
        {{"y", "x", TN_STATE_GROWING, 0, 5}, "cannot grow along axis 0"},
        {{"y", "x", TN_STATE_GROWING, 1, 5}, "cannot grow along axis 1"},
    };
    tn_runner *runner = sum_runner();
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++) {
        CHECK_STATUS(tn_runner_carry(runner, &refused[i].state), TN_INVALID_ARGUMENT,
                     refused[i].message);
    }
    CHECK_STATUS(tn_runner_carry(runner, &(tn_state_info){.output = "size", .input = "x"}),
                 TN_TYPE_MISMATCH, "is i64");
    CHECK_STATUS(tn_runner_carry_key_values(runner, 5), TN_INVALID_ARGUMENT, "no key-value cache");
    CHECK_STATUS(tn_runner_truncate(runner, 1), TN_INVALID_ARGUMENT, "its length, 0");
    tn_tensor *outputs[3] = {NULL};
    const tn_tensor_desc *three = &random_tensor(SHAPE(3))->desc;
    CHECK_STATUS(tn_runner_get_state(runner, "a", outputs), TN_INVALID_ARGUMENT, "no value yet");
    CHECK_STATUS(tn_runner_set_state(runner, "a", three), TN_SHAPE_MISMATCH, "wrong size");
    CHECK_STATUS(tn_runner_run(runner, NULL, &(tn_binding){"a", three}, 1, NULL, 3, outputs),
                 TN_INVALID_ARGUMENT, "is carried");
    tn_runner_release(runner);
}

int main(void) {
    for (int kind = 0; kind < CACHE_KINDS; kind++) {
        test_cache((cache_kind)kind, false);
        test_cache((cache_kind)kind, true);
    }
    test_each_allocation_may_fail(APPENDED);
    test_each_allocation_may_fail(PREPENDED);
    test_replaced_and_kept();
    test_bad_arguments();
    release_tensors();
    return 0;
}
