/* Execution masks and the four Cond operators. */
#include "base/parallel.h"
#include "support/graphs.h"

#include <math.h>
#include <stdatomic.h>

#define COND(op_type, mode, ...)                                                                   \
    NODE(op_type, .domain = "tenon", ATTRIBUTES(STRING("mode", mode)), __VA_ARGS__)
#define LEVELS 4

static void add_predicate(tn_graph *graph, const char *mode, tn_value *value, const tn_tensor *keys,
                          size_t count, tn_value **tokens) {
    CHECK_OK(try_add_node(graph, COND("CondPredicate", mode, .output_count = count),
                          VALUES(value, add_constant(graph, keys)), tokens));
}

static tn_value *mark(tn_graph *graph, tn_value *token, tn_value *x) {
    return add_node(graph, NODE("CondMark", .domain = "tenon"), VALUES(token, x));
}

static tn_value *number(tn_graph *graph, double value) {
    return add_constant(graph, F32_SCALAR(value));
}

/* Bit i tells whether output i of the graph is present, for the one input `x`. */
static unsigned present_outputs(const tn_graph *graph, const tn_tensor *x) {
    unsigned bits[2] = {0, 0};
    size_t count = tn_graph_output_count(graph);
    for (int optimize = 0; optimize < 2; optimize++) {
        tn_model *model = NULL;
        tn_tensor *outputs[8];
        CHECK_OK(tn_model_compile(graph, OPTIONS(.no_optimize = !optimize), &model));
        CHECK_OK(tn_model_run(model, NULL, &(tn_binding){"x", &x->desc}, 1, NULL, count, outputs));
        for (size_t i = 0; i < count; i++) {
            bits[optimize] |= (unsigned)(outputs[i] != NULL) << i;
            tn_tensor_release(outputs[i]);
        }
        tn_model_release(model);
    }
    CHECK(bits[0] == bits[1]);
    return bits[0];
}

static unsigned fired(const char *mode, const tn_tensor *value, const tn_tensor *keys,
                      size_t count) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *tokens[8];
    tn_value *x = add_input(graph, "x", value->desc.dtype, SCALAR);
    add_predicate(graph, mode, x, keys, count, tokens);
    for (size_t i = 0; i < count; i++) {
        /* It folds to a constant, and must still be absent. */
        add_output(graph, NULL, OP(graph, "Shape", mark(graph, tokens[i], number(graph, 1))));
    }
    unsigned bits = present_outputs(graph, value);
    tn_graph_release(graph);
    return bits;
}

static void test_predicates(void) {
    tn_tensor *keys = TENSOR(TN_F32, SHAPE(3), 1, 2, 1);
    CHECK(fired("case", F32_SCALAR(1.00005), keys, 3) == 5);
    CHECK(fired("case", F32_SCALAR(1.001), keys, 3) == 0);
    CHECK(fired("case_fallback", F32_SCALAR(2), keys, 4) == 2);
    CHECK(fired("case_fallback", F32_SCALAR(NAN), keys, 4) == 8);
    const int64_t large = (int64_t)1 << 60;
    tn_tensor *exact = zero_tensor(TN_I64, SCALAR);
    *(int64_t *)exact->desc.data = large + 1;
    CHECK(fired("case", exact, I64_VECTOR(large, large + 1), 2) == 2);
    const double values[] = {-INFINITY, 0.99999, 1, 2, INFINITY, NAN};
    const unsigned expected[] = {1, 1, 2, 4, 4, 0};
    for (size_t i = 0; i < 6; i++) {
        CHECK(fired("piecewise", F32_SCALAR(values[i]), TENSOR(TN_F32, SHAPE(2), 1, 2), 3) ==
              expected[i]);
    }
}

static void test_logic(void) {
    static const char *const modes[] = {"or", "and", "xor", "nor", "nand", "xnor"};
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_input(graph, "x", TN_F32, SCALAR);
    tn_value *sign[2];
    tn_value *one[2];
    tn_value *two[2];
    add_predicate(graph, "piecewise", x, TENSOR(TN_F32, SHAPE(1), 0), 2, sign);
    x = mark(graph, sign[1], x);
    add_predicate(graph, "piecewise", x, TENSOR(TN_F32, SHAPE(1), 1), 2, one);
    add_predicate(graph, "piecewise", x, TENSOR(TN_F32, SHAPE(1), 2), 2, two);
    for (size_t i = 0; i < 6; i++) {
        tn_value *token = add_node(graph, COND("CondLogical", modes[i]), VALUES(one[1], two[1]));
        tn_mask_info mask;
        tn_mask_info parent;
        tn_value_mask(token, &mask);
        tn_value_mask(sign[1], &parent);
        CHECK(mask.depth == 2 && mask.parent == parent.id && mask.id != parent.id);
        add_output(graph, modes[i], token);
    }
    CHECK(present_outputs(graph, F32_SCALAR(-1)) == 0);
    CHECK(present_outputs(graph, F32_SCALAR(0)) == 0x38);
    CHECK(present_outputs(graph, F32_SCALAR(1)) == 0x15);
    CHECK(present_outputs(graph, F32_SCALAR(2)) == 0x23);
    tn_graph_release(graph);
}

/* Branch 0 is x + 10, for x of 1 or 2. Branch 1 is x * 100, for x of 2 or 3. */
static tn_graph *merge_graph(test_node merge) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_input(graph, "x", TN_F32, SCALAR);
    tn_value *low[3];
    tn_value *high[3];
    add_predicate(graph, "piecewise", x, TENSOR(TN_F32, SHAPE(2), 1, 3), 3, low);
    add_predicate(graph, "piecewise", x, TENSOR(TN_F32, SHAPE(2), 2, 4), 3, high);
    tn_value *a = OP(graph, "Add", mark(graph, low[1], x), number(graph, 10));
    tn_value *b = OP(graph, "Mul", mark(graph, high[1], x), number(graph, 100));
    CHECK_STATUS(try_add_node(graph, NODE("Add"), VALUES(a, b), NULL), TN_INVALID_MODEL,
                 "unrelated masks");
    CHECK_STATUS(try_add_node(graph, NODE("CondMark", .domain = "tenon"), VALUES(a, x), NULL),
                 TN_INVALID_MODEL, "not a token");
    add_output(graph, "y", OP(graph, "Neg", add_node(graph, merge, VALUES(a, b))));
    return graph;
}

static void check_merged(const tn_graph *graph, double x, double expected) {
    CHECK_EQUAL(run_graph(graph, NULL, TENSORS(F32_SCALAR(x))).at[0], F32_SCALAR(-expected));
}

static void test_merges(void) {
    tn_graph *graph = merge_graph(COND("CondMerge", "exact_one"));
    check_merged(graph, 1, 11);
    check_merged(graph, 3, 300);
    CHECK_STATUS(try_run_graph(graph, NULL, TENSORS(F32_SCALAR(2)), NULL), TN_INVALID_ARGUMENT,
                 "2 of the 2 branches are live");
    CHECK_STATUS(try_run_graph(graph, NULL, TENSORS(F32_SCALAR(0)), NULL), TN_INVALID_ARGUMENT,
                 "0 of the 2 branches are live");
    tn_graph_release(graph);

    graph = merge_graph(NODE("CondMerge", .domain = "tenon",
                             ATTRIBUTES(STRING("mode", "sum"), ints_attribute("shape", NULL, 0))));
    check_merged(graph, 0, 0);
    check_merged(graph, 1, 11);
    check_merged(graph, 2, 212);
    tn_graph_release(graph);

    graph = merge_graph(COND("CondMerge", "sum_cond_out"));
    check_merged(graph, 2, 212);
    check_merged(graph, 3, 300);
    CHECK(present_outputs(graph, F32_SCALAR(0)) == 0);
    tn_model *model = NULL;
    CHECK_OK(tn_model_compile(graph, NULL, &model));
    tn_binding input = {"x", &F32_SCALAR(0)->desc};
    tn_binding output = {"y", &F32_SCALAR(0)->desc};
    CHECK_STATUS(tn_model_run_into(model, NULL, &input, 1, &output, 1), TN_INVALID_ARGUMENT,
                 "absent");
    bool written = true;
    tn_run_options options = {sizeof options, .written = &written};
    CHECK_OK(tn_model_run_into(model, &options, &input, 1, &output, 1));
    CHECK(!written);
    tn_model_release(model);
    tn_graph_release(graph);
}

static void test_shapes_and_bad_nodes(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_input(graph, "x", TN_F32, SCALAR);
    tn_value *tokens[3];
    tn_value *keys = add_constant(graph, TENSOR(TN_F32, SHAPE(2), 2, 1));
    CHECK_STATUS(try_add_node(graph, COND("CondPredicate", "piecewise", .output_count = 3),
                              VALUES(x, keys), tokens),
                 TN_INVALID_ARGUMENT, "do not ascend");
    CHECK_STATUS(try_add_node(graph, COND("CondPredicate", "case", .output_count = 3),
                              VALUES(x, keys), tokens),
                 TN_SHAPE_MISMATCH, "2 keys");
    CHECK_STATUS(try_add_node(graph, COND("CondPredicate", "other"), VALUES(x, keys), tokens),
                 TN_INVALID_MODEL, "expected one of: case");
    add_predicate(graph, "case_fallback", x, TENSOR(TN_F32, SHAPE(1), 0), 2, tokens);
    tn_value *branches[] = {mark(graph, tokens[0], x), mark(graph, tokens[1], keys)};
    CHECK_STATUS(try_add_node(graph, COND("CondMerge", "exact_one_same_shape"), branches, 2, NULL),
                 TN_SHAPE_MISMATCH, "expected one shape");
    add_output(graph, "y", add_node(graph, COND("CondMerge", "exact_one"), branches, 2));
    CHECK_EQUAL(run_graph(graph, NULL, TENSORS(F32_SCALAR(0))).at[0], F32_SCALAR(0));
    CHECK_EQUAL(run_graph(graph, NULL, TENSORS(F32_SCALAR(5))).at[0],
                TENSOR(TN_F32, SHAPE(2), 2, 1));
    tn_graph_release(graph);
}

static void count_step(void *steps, const tn_step_profile *step) {
    (void)step;
    ++*(int *)steps;
}

/* More values than a runner keeps plans for, some of which are no key. */
static void test_selector(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *choice = add_input(graph, "choice", TN_I64, SCALAR);
    tn_value *x = add_input(graph, "x", TN_F32, SCALAR);
    tn_value *branches[3];
    add_predicate(graph, "case", choice, I64_VECTOR(3, 10, 17), 3, branches);
    for (int i = 0; i < 3; i++) {
        branches[i] = OP(graph, "Add", mark(graph, branches[i], x), number(graph, i + 1));
    }
    add_output(graph, "y", add_node(graph, COND("CondMerge", "exact_one"), branches, 3));
    tn_model *model = NULL;
    CHECK_OK(tn_model_compile(graph, NULL, &model));
    for (int i = 0; i < 40; i++) {
        const int key = i % 20;
        const tn_binding inputs[] = {{"choice", &TENSOR(TN_I64, SCALAR, key)->desc},
                                     {"x", &F32_SCALAR(i)->desc}};
        tn_tensor *y = F32_SCALAR(0);
        int steps = 0;
        tn_run_options options = {sizeof options, .profile = count_step, .profile_user = &steps};
        tn_status status =
            tn_model_run_into(model, &options, inputs, 2, &(tn_binding){"y", &y->desc}, 1);
        if (key % 7 == 3) {
            const int branch = key / 7;
            CHECK_OK(status);
            CHECK_EQUAL(y, F32_SCALAR(i + branch + 1));
            CHECK(steps == 1);
        } else {
            CHECK_STATUS(status, TN_INVALID_ARGUMENT, "0 of the 3 branches are live");
        }
    }
    tn_model_release(model);
    tn_graph_release(graph);
}

static atomic_int leaves_run;

static tn_status run_counted(void *user, const tn_custom_node *node, tn_tensor *const *inputs,
                             tn_tensor *const *outputs) {
    (void)user;
    (void)node;
    atomic_fetch_add(&leaves_run, 1);
    return tn_tensor_copy_from(outputs[0], &inputs[0]->desc);
}

/* A full tree of branches on the entries of `bits`, whose leaves spell them in binary. */
static tn_value *add_tree(tn_graph *graph, tn_value *bits, tn_value *sum, int64_t level) {
    if (level == LEVELS) {
        return add_node(graph, NODE("Count", .domain = "test"), VALUES(sum));
    }
    tn_value *tokens[2];
    tn_value *branches[2];
    add_predicate(graph, "case", OP(graph, "Gather", bits, add_constant(graph, I64_VECTOR(level))),
                  I64_VECTOR(0, 1), 2, tokens);
    for (int b = 0; b < 2; b++) {
        tn_value *marked[2];
        CHECK_OK(try_add_node(graph, NODE("CondMark", .domain = "tenon", .output_count = 2),
                              VALUES(tokens[b], bits, sum), marked));
        tn_value *next = OP(graph, "Add", marked[1], number(graph, b << level));
        branches[b] = add_tree(graph, marked[0], next, level + 1);
    }
    return add_node(graph, COND("CondMerge", "exact_one_same_shape"), branches, 2);
}

static void run_tree(void *model, size_t index, size_t thread) {
    (void)thread;
    size_t path = index * 7 % (1 << LEVELS);
    int64_t bits[LEVELS];
    for (int level = 0; level < LEVELS; level++) {
        bits[level] = (int64_t)(path >> level & 1);
    }
    float start = 100;
    float y = 0;
    tn_tensor_desc descs[3];
    CHECK_OK(tn_tensor_desc_init(&descs[0], TN_I64, 1, &(int64_t){LEVELS}, bits));
    CHECK_OK(tn_tensor_desc_init(&descs[1], TN_F32, 0, NULL, &start));
    CHECK_OK(tn_tensor_desc_init(&descs[2], TN_F32, 0, NULL, &y));
    tn_binding bindings[] = {{"bits", &descs[0]}, {"start", &descs[1]}, {"y", &descs[2]}};
    CHECK_OK(tn_model_run_into(model, NULL, bindings, 2, bindings + 2, 1));
    CHECK(y == 100.0F + (float)path);
}

static void test_nesting(void) {
    const tn_opset opsets[] = {{"", TEST_OPSET}, {"tenon", 1}, {"test", 1}};
    tn_graph_options options = {sizeof options, .opsets = opsets, .opset_count = 3};
    tn_custom_op count = {sizeof count, "test", "Count", .min_inputs = 1, .run = run_counted};
    tn_graph *graph = NULL;
    tn_model *model = NULL;
    CHECK_OK(tn_custom_ops_create(&options.custom_ops));
    CHECK_OK(tn_custom_ops_add(options.custom_ops, &count));
    CHECK_OK(tn_graph_create(&options, &graph));
    tn_value *bits = add_input(graph, "bits", TN_I64, SHAPE(LEVELS));
    add_output(graph, "y", add_tree(graph, bits, add_input(graph, "start", TN_F32, SCALAR), 0));
    CHECK_OK(tn_model_compile(graph, NULL, &model));
    const int runs = 400;
    tn_parallel_for(NULL, runs, run_tree, model);
    tn_parallel_for(&(tn_threads){4, NULL}, runs, run_tree, model);
    CHECK(atomic_load(&leaves_run) == 2 * runs);
    tn_model_release(model);
    tn_graph_release(graph);
    tn_custom_ops_release(options.custom_ops);
}

int main(void) {
    test_predicates();
    test_logic();
    test_merges();
    test_shapes_and_bad_nodes();
    test_selector();
    test_nesting();
    release_tensors();
    return 0;
}
