/* The operators that have a choice of algorithms, through the handle, in graphs and in files. */
#include "support/folder.h"
#include "support/operator_cases.h"
#include "support/operator_suite.h"

#include <math.h>

#define OURS(...) NODE(__VA_ARGS__, .domain = "tenon")

static void test_threads_change_no_bit(tn_handle *several) {
    tn_handle *one = new_handle((tn_handle_options){.threads = 1});
    for (const char *const *op_type = case_operators; *op_type; op_type++) {
        for (int i = 0; i < 20; i++) {
            test_case given;
            random_case(&given, *op_type, TN_F32);
            test_node node = case_node(&given, *op_type);
            CHECK_EQUAL(execute_node(several, node, given.inputs),
                        execute_node(one, node, given.inputs));
            release_tensors();
        }
    }
    tn_handle_release(one);
}

static void test_defaults_are_not_naive(tn_handle *handle) {
    static const tn_dtype types[] = {TN_F32, TN_F16, TN_BF16};
    for (const char *const *op_type = case_operators; *op_type; op_type++) {
        for (size_t i = 0; i < 9; i++) {
            test_case given;
            random_case(&given, *op_type, types[i % 3]);
            tn_tensor_desc inputs[MAX_TEST_TENSORS] = {0};
            for (size_t k = 0; k < given.inputs.count; k++) {
                inputs[k] = given.inputs.at[k] ? given.inputs.at[k]->desc : inputs[k];
            }
            tn_operator *op = new_operator(handle, case_node(&given, *op_type));
            tn_algorithm_info choice;
            CHECK_OK(
                tn_operator_choice(op, &(tn_operands){inputs, given.inputs.count, NULL}, &choice));
            CHECK(!choice.naive && choice.reproducible);
            tn_operator_release(op);
        }
        check_operator(handle, *op_type, TN_BF16, 2);
    }
}

/* Inputs are weights at random, but one is always fed. */
static void check_in_file(tn_handle *naive, const char *op_type, tn_dtype dtype, const char *path) {
    test_case given;
    random_case(&given, op_type, dtype);
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *values[MAX_TEST_TENSORS] = {0};
    test_tensors fed = {0};
    for (size_t i = 0; i < given.inputs.count; i++) {
        tn_tensor *input = given.inputs.at[i];
        char name[] = {(char)('a' + i), 0};
        if (input && (fed.count > 0 || input == given.w) && random_int(0, 2) > 0) {
            values[i] = add_constant(graph, input);
        } else if (input) {
            values[i] = add_input(graph, name, input->desc.dtype,
                                  random_int(0, 1) ? ANY_SHAPE : shape_of(input));
            fed.at[fed.count++] = input;
        }
    }
    test_node node = case_node(&given, op_type);
    add_output(graph, "result", add_node(graph, node, values, given.inputs.count));
    tn_tensor *built = run_graph(graph, NULL, fed).at[0];
    tn_tensor *expected = execute_node(naive, node, given.inputs);
    CHECK_CLOSE(built, expected, operator_tolerance(dtype));
    CHECK_CLOSE(run_graph(graph, OPTIONS(.tune = true), fed).at[0], expected,
                operator_tolerance(dtype));
    tn_model *model = NULL;
    CHECK_OK(tn_graph_save(graph, path));
    CHECK_OK(tn_model_load(path, NULL, &model));
    CHECK_EQUAL(run_model(model, fed).at[0], built);
    CHECK_EQUAL(run_model(model, fed).at[0], built);
    tn_model_release(model);
    tn_graph_release(graph);
    release_tensors();
}

static void test_graphs_and_files(tn_handle *naive) {
    const char *path = "operator.onnx";
    enter_temporary_folder();
    for (const char *const *op_type = case_operators; *op_type; op_type++) {
        for (int i = 0; i < 16; i++) {
            check_in_file(naive, *op_type, i < 12 ? TN_F32 : TN_F16, path);
        }
    }
    check_in_file(naive, "ConvBias", TN_I8, path);
    check_in_file(naive, "BatchConvBias", TN_I8, path);
    leave_temporary_folder();
}

/* Each of these nodes packs the weight in its own way. */
static void test_one_weight_in_several_roles(tn_handle *naive, int64_t channels, int64_t groups) {
    tn_tensor *x = random_tensor(SHAPE(1, channels, 8, 8));
    tn_tensor *w = random_tensor(SHAPE(channels, channels / groups, 3, 3));
    const test_node nodes[] = {
        NODE("Conv", ATTRIBUTES(INT("group", groups))),
        OURS("ConvBias", ATTRIBUTES(INT("group", groups), INT("flip", 1))),
        NODE("ConvTranspose", ATTRIBUTES(INT("group", groups))),
        NODE("ConvTranspose", ATTRIBUTES(INT("group", groups), INTS("strides", 2, 2)))};
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *inputs[] = {add_input(graph, "x", TN_F32, shape_of(x)), add_constant(graph, w)};
    for (size_t i = 0; i < 4; i++) {
        add_output(graph, NULL, add_node(graph, nodes[i], inputs, 2));
    }
    test_tensors results = run_graph(graph, NULL, TENSORS(x));
    for (size_t i = 0; i < 4; i++) {
        CHECK_CLOSE(results.at[i], execute_node(naive, nodes[i], TENSORS(x, w)),
                    operator_tolerance(TN_F32));
    }
    tn_graph_release(graph);
}

static void test_worked_examples(tn_handle *handle) {
    /* The first of tied maxima takes the gradient, and so does the first NaN. */
    CHECK_EQUAL(execute_node(handle,
                             OURS("MaxPoolBackward",
                                  ATTRIBUTES(INTS("kernel_shape", 2, 2), INTS("strides", 2, 2))),
                             TENSORS(TENSOR(TN_F32, SHAPE(1, 1, 2, 6), 1, 7, 9, NAN, -INFINITY,
                                            -INFINITY, 7, 7, NAN, 9, -INFINITY, -INFINITY),
                                     TENSOR(TN_F32, SHAPE(1, 1, 1, 3), 2, 3, 4))),
                TENSOR(TN_F32, SHAPE(1, 1, 2, 6), 0, 2, 0, 3, 4, 0, 0, 0, 0, 0, 0, 0));
    /* Halves round to even, and the rest saturates. */
    CHECK_EQUAL(
        execute_node(handle,
                     OURS("ConvBias", ATTRIBUTES(FLOAT("x_scale", 0.25F), FLOAT("y_scale", 1.5F))),
                     TENSORS(TENSOR(TN_I8, SHAPE(1, 1, 1, 6), 1, 3, 5, -3, 127, -128),
                             TENSOR(TN_I8, SHAPE(2, 1, 1, 1), 3, 24))),
        TENSOR(TN_I8, SHAPE(1, 2, 1, 6), 0, 2, 2, -2, 64, -64, 4, 12, 20, -12, 127, -128));
    /* A sum over no samples, or no channels, is zero. */
    CHECK_EQUAL(
        execute_node(handle, OURS("ConvBackwardFilter"),
                     TENSORS(zero_tensor(TN_F32, SHAPE(0, 2, 3, 3)),
                             zero_tensor(TN_F32, SHAPE(0, 1, 2, 2)), I64_VECTOR(1, 2, 2, 2))),
        zero_tensor(TN_F32, SHAPE(1, 2, 2, 2)));
    CHECK_EQUAL(
        execute_node(handle, OURS("ConvBackwardData"),
                     TENSORS(zero_tensor(TN_F32, SHAPE(0, 2, 2, 2)),
                             zero_tensor(TN_F32, SHAPE(1, 0, 2, 2)), I64_VECTOR(1, 2, 3, 3))),
        zero_tensor(TN_F32, SHAPE(1, 2, 3, 3)));
}

/* These make the pads negative, or leave some of the output beyond every window. */
static void test_transpose_output_sizes(tn_handle *handle) {
    static const char *const modes[] = {"NOTSET", "SAME_UPPER", "SAME_LOWER"};
    for (int64_t i = 0; i < 36; i++) {
        test_tensors inputs =
            TENSORS(random_tensor(SHAPE(2, 3, 4, 5)), random_tensor(SHAPE(3, 9, 2, 3)));
        test_node node =
            NODE("ConvTranspose",
                 ATTRIBUTES(STRING("auto_pad", modes[i % 3]), INTS("strides", 1 + i / 18 * 3, 1),
                            INTS("output_shape", random_int(1, 17), random_int(4, 9))));
        node.attribute_count -= i % 2;
        CHECK(CHECK_ALGORITHMS(handle, node, inputs, operator_tolerance(TN_F32)) >= 2);
    }
}

/* With a kernel as large as its strides, `blocks` joins `spread` and the reference, unless some of
 * the output lies beyond every window. */
static void test_transpose_in_blocks(tn_handle *handle) {
    for (int64_t i = 0; i < 16; i++) {
        const int64_t height = 1 + i % 3;
        const int64_t width = 2 + i % 2;
        const int64_t inputs = random_int(1, 20);
        const int64_t outputs = random_int(1, 20);
        const bool is_padded = i % 4 == 3;
        test_tensors given =
            TENSORS(random_tensor(SHAPE(random_int(1, 2), inputs, 3, random_int(1, 15))),
                    random_tensor(SHAPE(inputs, outputs, height, width)),
                    i < 8 ? random_tensor(SHAPE(outputs)) : NULL);
        test_node node = NODE("ConvTranspose", ATTRIBUTES(INTS("strides", height, width),
                                                          INTS("output_padding", 0, is_padded)));
        CHECK(CHECK_ALGORITHMS(handle, node, given, operator_tolerance(TN_F32)) ==
              (is_padded ? 2U : 3U));
    }
}

#define F32(...) zero_tensor(TN_F32, SHAPE(__VA_ARGS__))
#define REFUSED(node, inputs, status, text)                                                        \
    CHECK_STATUS(try_run_node((node), (inputs), NULL), (status), (text))

static void test_mismatched_shapes(void) {
    tn_tensor *x = F32(2, 4, 6, 6);
    tn_tensor *w = F32(6, 4, 3, 3);
    tn_tensor *y = F32(2, 6, 4, 4);
    const tn_status shape = TN_SHAPE_MISMATCH;
    REFUSED(OURS("ConvBias", ATTRIBUTES(INT("group", 2))), TENSORS(x, w), shape,
            "4 channels, but the filter expects 2 groups of 4");
    REFUSED(OURS("ConvBias", ATTRIBUTES(INT("group", 4))), TENSORS(x, w), shape,
            "6 output channels do not divide into 4 groups");
    REFUSED(OURS("ConvBias"), TENSORS(x, w, F32(5)), shape, "the bias has 5 elements; expected 6");
    REFUSED(OURS("ConvBias"), TENSORS(x, w, F32(1, 6, 1, 1)), shape, "expected f32[2, 6, 4, 4]");
    REFUSED(OURS("ConvBias"), TENSORS(x, w, NULL, x), shape, "z is f32[2, 4, 6, 6]");
    REFUSED(OURS("BatchConvBias"), TENSORS(x, w), shape, "the filter has rank 4; expected 5");
    REFUSED(OURS("BatchConvBias"), TENSORS(x, F32(3, 6, 4, 3, 3)), shape,
            "3 filters; expected one for each of 2 samples");
    REFUSED(OURS("ConvBackwardData"), TENSORS(w, y, I64_VECTOR(2, 4, 7, 6)), shape,
            "dy is f32[2, 6, 4, 4]; expected f32[2, 6, 5, 4]");
    REFUSED(OURS("ConvBackwardFilter"), TENSORS(x, y, I64_VECTOR(6, 4, 3)), shape,
            "the filter has rank 3; expected 4");
    REFUSED(OURS("LocalShare"), TENSORS(x, F32(1, 2, 3, 4, 3, 3, 5)), shape,
            "width of 4 does not cut evenly into 3 tiles");
    REFUSED(OURS("LocalShare"), TENSORS(x, F32(1, 0, 2, 4, 3, 3, 5)), shape, "into 0 tiles");
    REFUSED(OURS("LocalShare"), TENSORS(x, F32(0, 2, 2, 4, 3, 3, 5)), shape, "0 groups");
    REFUSED(OURS("LocalShare", ATTRIBUTES(INT("group", 2))), TENSORS(x, F32(1, 2, 2, 4, 3, 3, 5)),
            shape, "as many as 'group' says");
    REFUSED(OURS("LocalShareBackwardFilter"), TENSORS(x, y, I64_VECTOR(1, 3, 2, 4, 3, 3, 6)), shape,
            "height of 4 does not cut evenly");
    REFUSED(OURS("MaxPoolBackward", ATTRIBUTES(INTS("kernel_shape", 2, 2))), TENSORS(x, x), shape,
            "expected f32[2, 4, 5, 5]");
    REFUSED(NODE("ConvTranspose"), TENSORS(x, w), shape, "4 channels; expected the filter's 6");
    REFUSED(NODE("ConvTranspose", ATTRIBUTES(INTS("pads", 4, 0, 4, 0))), TENSORS(y, w), shape,
            "the pads exceed");
    REFUSED(NODE("ConvTranspose", ATTRIBUTES(INTS("output_shape", 6))), TENSORS(y, w), shape,
            "'output_shape' has 1 entries; expected 2");
}

static void test_bad_attributes_and_types(void) {
    tn_tensor *x = F32(1, 1, 1, 1);
    tn_tensor *bytes = zero_tensor(TN_I8, SHAPE(1, 1, 1, 1));
    REFUSED(OURS("ConvBias", ATTRIBUTES(STRING("activation", "tanh"))), TENSORS(x, x),
            TN_INVALID_MODEL, "'activation' is 'tanh'");
    REFUSED(OURS("ConvBias", ATTRIBUTES(INT("flip", 2))), TENSORS(x, x), TN_INVALID_MODEL,
            "'flip' is 2");
    REFUSED(OURS("ConvBias", ATTRIBUTES(FLOAT("y_scale", 0))), TENSORS(bytes, bytes),
            TN_INVALID_MODEL, "'y_scale' is 0");
    REFUSED(OURS("ConvBias", ATTRIBUTES(FLOAT("y_scale", 2))), TENSORS(x, x), TN_TYPE_MISMATCH,
            "it has scales");
    CHECK(try_run_node(OURS("ConvBias"), TENSORS(bytes, bytes, F32(1)), NULL) != TN_OK);
    CHECK(try_run_node(OURS("ConvBackwardData"), TENSORS(x, x, I64_VECTOR(1, 1, INT64_MAX, 1)),
                       NULL) != TN_OK);
    REFUSED(NODE("ConvTranspose", ATTRIBUTES(INTS("output_padding", INT64_MAX, 0))), TENSORS(x, x),
            TN_INVALID_MODEL, "'output_padding' has the entry");
}

int main(void) {
    tn_handle *handle = new_handle((tn_handle_options){.threads = 3});
    tn_handle *naive = new_handle((tn_handle_options){.naive = true});
    run_operator_suite(handle);
    test_threads_change_no_bit(handle);
    test_defaults_are_not_naive(handle);
    test_graphs_and_files(naive);
    test_one_weight_in_several_roles(naive, 8, 1);
    test_one_weight_in_several_roles(naive, 16, 1);
    test_one_weight_in_several_roles(naive, 16, 16);
    test_worked_examples(handle);
    test_worked_examples(naive);
    test_transpose_output_sizes(handle);
    test_transpose_in_blocks(handle);
    test_mismatched_shapes();
    test_bad_attributes_and_types();
    tn_handle_release(naive);
    tn_handle_release(handle);
    release_tensors();
    return 0;
}
