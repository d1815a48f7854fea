#include "device_suite.h"

#include "exec/program.h"
#include "exec/target.h"
#include "operators.h"

#include <string.h>

#define SIDE 40 /* large enough that no matrix counts as a small value */
#define TOLERANCE 1e-5
#define MOST_OUTPUTS 4

enum {
    ON_DEVICE = 1,
    STRIDED = 2,
    PLACES = 4
};

/* Pooled memory in one of those places. Strided memory has gaps, and its axes in reverse order. */
static tn_tensor_desc room_for(const tn_tensor_desc *like, tn_device device, int place) {
    tn_tensor_desc desc = *like;
    desc.device = place & ON_DEVICE ? device : TN_HOST;
    desc.stream = NULL;
    int64_t stride = 2;
    for (int axis = 0; axis < desc.rank; axis++) {
        desc.strides[axis] = stride;
        stride *= desc.shape[axis] + 1;
    }
    if (!(place & STRIDED)) {
        tn_desc_set_contiguous(&desc);
    }
    tn_tensor *memory = NULL;
    CHECK_OK(
        tn_upload(&uniform_tensor(desc.dtype, SHAPE(stride), 1, 2)->desc, desc.device, &memory));
    desc.data = pool_tensor(memory)->desc.data;
    return desc;
}

static tn_tensor_desc copy_in(const tn_tensor *tensor, tn_device device, int place) {
    tn_tensor_desc desc = room_for(&tensor->desc, device, place);
    CHECK_OK(tn_copy_and_wait(&desc, &tensor->desc));
    return desc;
}

static tn_tensor *on_host(const tn_tensor_desc *desc) {
    tn_tensor *tensor = NULL;
    CHECK_OK(tn_upload(desc, TN_HOST, &tensor));
    return pool_tensor(tensor);
}

/* An absent output is null. */
static test_tensors run(tn_model *model, tn_run_options options, const tn_tensor_desc *x) {
    test_tensors outputs = {0};
    options.size = sizeof options;
    tn_model_outputs(model, &outputs.count);
    CHECK_OK(
        tn_model_run(model, &options, &(tn_binding){"x", x}, 1, NULL, outputs.count, outputs.at));
    for (size_t i = 0; i < outputs.count; i++) {
        if (outputs.at[i]) {
            pool_tensor(outputs.at[i]);
        }
    }
    return outputs;
}

static void check_run(tn_model *model, const tn_tensor_desc *x, tn_output_placement placement,
                      tn_device wanted, test_tensors expected) {
    test_tensors outputs = run(model, (tn_run_options){.output_placement = placement}, x);
    for (size_t i = 0; i < outputs.count; i++) {
        CHECK(!outputs.at[i] == !expected.at[i]);
        if (outputs.at[i]) {
            CHECK(tn_device_equal(outputs.at[i]->desc.device, wanted));
            CHECK_CLOSE(on_host(&outputs.at[i]->desc), expected.at[i], TOLERANCE);
        }
    }
}

/* The buffers of one run are in different places. That of an absent output has x's shape. */
static void check_run_into(tn_model *model, const tn_tensor_desc *x, tn_device device, int place,
                           test_tensors expected) {
    const tn_value_info *infos = tn_model_outputs(model, NULL);
    tn_tensor_desc buffers[MOST_OUTPUTS];
    tn_binding bindings[MOST_OUTPUTS];
    bool written[MOST_OUTPUTS];
    for (size_t i = 0; i < expected.count; i++) {
        buffers[i] = room_for(expected.at[i] ? &expected.at[i]->desc : x, device, place + (int)i);
        bindings[i] = (tn_binding){infos[i].name, &buffers[i]};
    }
    tn_run_options options = {.size = sizeof options, .written = written};
    CHECK_OK(
        tn_model_run_into(model, &options, &(tn_binding){"x", x}, 1, bindings, expected.count));
    for (size_t i = 0; i < expected.count; i++) {
        CHECK(written[i] == (expected.at[i] != NULL));
        if (written[i]) {
            CHECK_CLOSE(on_host(&buffers[i]), expected.at[i], TOLERANCE);
        }
    }
}

typedef struct sighting {
    const char *on_device;
    const char *on_host;
    unsigned seen;
} sighting;

static void note_step(void *user, const tn_step_profile *step) {
    sighting *wanted = user;
    bool host = tn_is_host(step->device);
    wanted->seen |= (unsigned)!strcmp(step->op_type, host ? wanted->on_host : wanted->on_device)
                    << host;
}

/* The sum of x changes its sign from round to round. Releases the graph. */
static void check_graph(device_under_test subject, tn_graph *graph, sighting steps) {
    tn_model *reference = NULL;
    CHECK_OK(tn_model_compile(graph, OPTIONS(.no_optimize = true), &reference));
    tn_model *model = subject.compile(graph);
    for (int round = 0; round < 2 * PLACES; round++) {
        int place = round / 2;
        tn_tensor *given =
            uniform_tensor(TN_F32, SHAPE(SIDE, SIDE), -1.5 + round % 2, 0.5 + round % 2);
        test_tensors expected = run(reference, (tn_run_options){0}, &given->desc);
        tn_tensor_desc x = copy_in(given, subject.device, place);
        check_run(model, &x, TN_OUTPUTS_WITH_INPUTS, x.device, expected);
        check_run(model, &x, TN_OUTPUTS_ON_HOST, TN_HOST, expected);
        check_run(model, &x, TN_OUTPUTS_ON_DEVICE, subject.device, expected);
        for (int first = 0; first < PLACES; first++) {
            check_run_into(model, &x, subject.device, first, expected);
        }
        run(model, (tn_run_options){.profile = note_step, .profile_user = &steps}, &x);
        CHECK_EQUAL(on_host(&x), given);
        release_tensors();
    }
    CHECK(steps.seen == 3);
    tn_model_release(model);
    tn_model_release(reference);
    tn_graph_release(graph);
}

static tn_value *add_x(tn_graph *graph) {
    return add_input(graph, "x", TN_F32, SHAPE(SIDE, SIDE));
}

/* With a scale for each row, which no back end takes. */
static tn_value *normalized(tn_graph *graph, tn_value *x) {
    return OP(graph, "LayerNormalization", x, add_constant(graph, random_tensor(SHAPE(SIDE, 1))));
}

static tn_value *total(tn_graph *graph, tn_value *x) {
    return add_node(graph, NODE("ReduceSum", ATTRIBUTES(INT("keepdims", 0))), VALUES(x));
}

static tn_value *is_positive(tn_graph *graph, tn_value *x) {
    return OP(graph, "Greater", x, add_constant(graph, F32_SCALAR(0)));
}

void check_nodes_on_the_cpu(device_under_test subject) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_x(graph);
    tn_value *weights = add_constant(graph, random_tensor(SHAPE(SIDE, SIDE)));
    tn_value *rows = normalized(graph, OP(graph, "Transpose", OP(graph, "Softmax", x)));
    tn_value *y = OP(graph, "MatMul", OP(graph, "Mul", rows, x), weights);
    add_output(graph, "from the device", OP(graph, "Add", y, normalized(graph, x)));
    add_output(graph, "from the host", rows);
    add_output(graph, "view of the input", OP(graph, "Transpose", x));
    add_output(graph, "constant", weights);
    check_graph(subject, graph, (sighting){"Softmax", "LayerNormalization", 0});
}

/* Values on the device outlive a node whose shape depends on data, and decide a later shape. */
void check_segments(device_under_test subject) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_x(graph);
    tn_value *soft = OP(graph, "Softmax", x);
    tn_value *places = OP(graph, "NonZero", is_positive(graph, OP(graph, "Neg", x)));
    tn_value *floats = add_node(graph, NODE("Cast", ATTRIBUTES(INT("to", TN_F32))), VALUES(places));
    add_output(graph, "places", OP(graph, "Mul", floats, total(graph, soft)));
    tn_value *shape =
        OP(graph, "Where", is_positive(graph, total(graph, x)),
           add_constant(graph, I64_VECTOR(2, -1)), add_constant(graph, I64_VECTOR(-1, 4)));
    add_output(graph, "reshaped", OP(graph, "Neg", OP(graph, "Reshape", soft, shape)));
    check_graph(subject, graph, (sighting){"Softmax", "NonZero", 0});
}

static test_node cond(const char *op_type, const tn_attribute *mode, size_t outputs) {
    return NODE(op_type, mode, mode != NULL, .domain = "tenon", .output_count = outputs);
}

/* The device computes the predicate. Each side runs one branch, and both have a part in the sum. */
void check_masks(device_under_test subject) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_x(graph);
    tn_value *keys = add_constant(graph, TENSOR(TN_F32, SHAPE(1), 0));
    tn_attribute modes[] = {STRING("mode", "piecewise"), STRING("mode", "exact_one"),
                            STRING("mode", "sum_cond_out")};
    tn_value *tokens[2];
    CHECK_OK(try_add_node(graph, cond("CondPredicate", &modes[0], 2), VALUES(total(graph, x), keys),
                          tokens));
    tn_value *negated = OP(graph, "Neg", x);
    tn_value *low = add_node(graph, cond("CondMark", NULL, 1), VALUES(tokens[0], negated));
    tn_value *high = add_node(graph, cond("CondMark", NULL, 1), VALUES(tokens[1], x));
    tn_value *soft = OP(graph, "Softmax", low);
    tn_value *rows = normalized(graph, high);
    tn_value *merged = add_node(graph, cond("CondMerge", &modes[1], 1), VALUES(soft, rows));
    add_output(graph, "merged", OP(graph, "Mul", merged, negated));
    add_output(graph, "low", soft);
    add_output(graph, "sum",
               add_node(graph, cond("CondMerge", &modes[2], 1), VALUES(soft, low, rows)));
    check_graph(subject, graph, (sighting){"Softmax", "LayerNormalization", 0});
}

static tn_graph *subgraph_of(tn_graph *parent) {
    tn_graph *subgraph = NULL;
    CHECK_OK(tn_graph_create_subgraph(parent, NULL, &subgraph));
    return subgraph;
}

/* The loop carries a value from the device, and captures another. Its weights are a table. */
static void check_loop(device_under_test subject, int64_t table_rows, const char *on_device) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_x(graph);
    tn_value *negated = OP(graph, "Neg", x);
    tn_graph *yes = subgraph_of(graph);
    tn_graph *no = subgraph_of(graph);
    add_output(yes, NULL, OP(yes, "Softmax", negated));
    add_output(no, NULL, normalized(no, negated));
    tn_value *chosen =
        add_node(graph, NODE("If", ATTRIBUTES(GRAPH("then_branch", yes), GRAPH("else_branch", no))),
                 VALUES(is_positive(graph, total(graph, x))));

    tn_graph *body = subgraph_of(graph);
    tn_value *row = OP(body, "Gather", add_constant(graph, random_tensor(SHAPE(table_rows, SIDE))),
                       add_input(body, "iteration", TN_I64, SCALAR));
    add_output(body, NULL, add_input(body, "condition", TN_BOOL, SCALAR));
    tn_value *carried =
        OP(body, "Mul", add_input(body, "carried", TN_F32, SHAPE(SIDE, SIDE)), negated);
    add_output(body, NULL, OP(body, "Add", carried, row));
    add_output(body, NULL, carried);
    tn_value *outputs[2];
    CHECK_OK(try_add_node(graph, NODE("Loop", ATTRIBUTES(GRAPH("body", body)), .output_count = 2),
                          VALUES(add_constant(graph, TENSOR(TN_I64, SCALAR, 3)),
                                 add_constant(graph, TENSOR(TN_BOOL, SCALAR, 1)), chosen),
                          outputs));
    add_output(graph, "last", OP(graph, "Add", outputs[0], chosen));
    add_output(graph, "all", outputs[1]);
    check_graph(subject, graph, (sighting){on_device, "LayerNormalization", 0});
}

void check_if_and_loop(device_under_test subject) {
    check_loop(subject, 3, "Softmax");
    check_loop(subject, 7000, "Iterate");
}

static void check_relayout(tn_handle *handle, tn_device device, tn_dtype dtype, int from, int to) {
    tn_handle *cpu = new_handle((tn_handle_options){0});
    tn_tensor *x = uniform_tensor(dtype, SHAPE(2, 12, 3, 35), -100, 100);
    tn_tensor_desc source = copy_in(x, device, from);
    for (int form = 0; form < 3; form++) {
        tn_tensor *expected = zero_tensor(dtype, form == 1 ? SHAPE(45, 56) : shape_of(x));
        tn_tensor_desc views[] = {x->desc, source};
        if (form == 2) {
            views[0].strides[1] = views[1].strides[1] = 0;
        }
        tn_tensor_desc destination = room_for(&expected->desc, device, to);
        CHECK_OK(tn_handle_relayout(cpu, &expected->desc, &views[0]));
        CHECK_OK(tn_handle_relayout(handle, &destination, &views[1]));
        CHECK_EQUAL(on_host(&destination), expected);
    }

    tn_tensor_desc layout;
    CHECK_OK(tn_handle_image_layout(handle, &x->desc, &layout));
    CHECK(tn_device_equal(layout.device, device) && layout.shape[2] > (int64_t)12 * 35);
    tn_tensor_desc expected = room_for(&layout, device, 0);
    tn_tensor_desc image = room_for(&layout, device, ON_DEVICE);
    CHECK_OK(tn_handle_to_image(cpu, &expected, &x->desc));
    CHECK_OK(tn_handle_to_image(handle, &image, &source));
    CHECK_EQUAL(on_host(&image), on_host(&expected));
    tn_tensor_desc back = room_for(&x->desc, device, to);
    CHECK_OK(tn_handle_from_image(handle, &back, &image));
    CHECK_EQUAL(on_host(&back), x);
    tn_handle_release(cpu);
}

void check_handle_copies(tn_handle *handle, tn_device device) {
    static const tn_dtype types[] = {TN_F32, TN_F16, TN_I8, TN_I64};
    for (int i = 0; i < PLACES * PLACES; i++) {
        check_relayout(handle, device, types[(i + i / PLACES) % 4], i / PLACES, i % PLACES);
        release_tensors();
    }
    tn_tensor *x = random_tensor(SHAPE(3, 4, 5));
    CHECK(CHECK_ALGORITHMS(handle, NODE("Transpose"), TENSORS(x), 0) == 1);
    CHECK(CHECK_ALGORITHMS(handle, NODE("Reshape"), TENSORS(x, I64_VECTOR(6, -1)), 0) == 1);
    CHECK_EQUAL(
        execute_node(handle, NODE("Slice"),
                     TENSORS(TENSOR(TN_I8, SHAPE(4), 1, 2, 3, 4), I64_VECTOR(1), I64_VECTOR(3))),
        TENSOR(TN_I8, SHAPE(2), 2, 3));
}
