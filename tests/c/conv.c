/* Every float32 algorithm of Conv, against the float64 reference on the same values. */
#include "support/graphs.h"

#include <string.h>

typedef struct conv_case {
    test_shape x;
    test_shape w;
    int64_t group;
    int64_t strides[3];
    int64_t dilations[3];
    int64_t pads[6];
    const char *activation; /* or null */
    bool residual;
    bool variable_filter;
} conv_case;

static void note_algorithm(void *user, const tn_step_profile *step) {
    if (strstr(step->op_type, "Conv")) {
        *(const char **)user = step->algorithm;
    }
}

/* The graph takes float32 inputs, and computes in `dtype`. */
static tn_graph *conv_graph(const conv_case *c, tn_dtype dtype, test_tensors t) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *values[4] = {NULL};
    for (size_t i = 0; i < t.count; i++) {
        const char *names[] = {"x", c->variable_filter ? "w" : NULL, NULL, "z"};
        values[i] = names[i] ? add_input(graph, names[i], TN_F32, shape_of(t.at[i]))
                             : add_constant(graph, t.at[i]);
        if (dtype != TN_F32) {
            values[i] =
                add_node(graph, NODE("Cast", ATTRIBUTES(INT("to", dtype))), VALUES(values[i]));
        }
    }
    size_t rank = (size_t)c->x.rank - 2;
    tn_value *y = add_node(
        graph,
        NODE("Conv", ATTRIBUTES(INT("group", c->group), ints_attribute("strides", c->strides, rank),
                                ints_attribute("dilations", c->dilations, rank),
                                ints_attribute("pads", c->pads, 2 * rank))),
        values, 3);
    y = values[3] ? OP(graph, "Add", y, values[3]) : y;
    add_output(graph, "y", c->activation ? OP(graph, c->activation, y) : y);
    return graph;
}

/* Gives the algorithm that ran. */
static const char *check_case(const conv_case *c) {
    test_shape y = c->x;
    y.sizes[1] = c->w.sizes[0];
    for (int i = 0; i < y.rank - 2; i++) {
        int64_t padded = y.sizes[2 + i] + c->pads[i] + c->pads[y.rank - 2 + i];
        y.sizes[2 + i] =
            (padded - (c->w.sizes[2 + i] - 1) * c->dilations[i] - 1) / c->strides[i] + 1;
    }
    test_tensors t = TENSORS(random_tensor(c->x), random_tensor(c->w),
                             random_tensor(SHAPE(c->w.sizes[0])), random_tensor(y));
    t.count -= !c->residual;
    test_tensors inputs = TENSORS(t.at[0]);
    tn_binding bindings[3] = {{"x", &t.at[0]->desc}};
    for (size_t i = 1; i < 4; i += 2) {
        if (i == 1 ? c->variable_filter : c->residual) {
            bindings[inputs.count] = (tn_binding){i == 1 ? "w" : "z", &t.at[i]->desc};
            inputs.at[inputs.count++] = t.at[i];
        }
    }
    tn_graph *reference = conv_graph(c, TN_F64, t);
    tn_graph *graph = conv_graph(c, TN_F32, t);
    tn_model *model = NULL;
    CHECK_OK(tn_model_compile(graph, OPTIONS(.threads = 3), &model));
    const char *algorithm = "";
    tn_run_options options = {sizeof options, .profile = note_algorithm,
                              .profile_user = (void *)&algorithm};
    tn_tensor *actual = NULL;
    CHECK_OK(tn_model_run(model, &options, bindings, inputs.count, NULL, 1, &actual));
    pool_tensor(actual);
    CHECK_CLOSE(actual, run_graph(reference, NULL, inputs).at[0], 1e-5);
    CHECK_EQUAL(run_graph(graph, OPTIONS(.threads = 1), inputs).at[0], actual);
    tn_model_release(model);
    tn_graph_release(graph);
    tn_graph_release(reference);
    release_tensors();
    return algorithm;
}

static conv_case random_case(int rank, int64_t group, int64_t depth, int64_t filters) {
    static const char *const activations[] = {NULL, "Relu", "Tanh"};
    conv_case c = {{rank + 2, {random_int(1, 2), group * depth}},
                   {rank + 2, {group * filters, depth}},
                   .group = group,
                   .activation = activations[random_int(0, 2)],
                   .residual = random_int(0, 1),
                   .variable_filter = random_int(0, 3) == 0};
    for (int i = 0; i < rank; i++) {
        c.strides[i] = random_int(1, 2);
        c.dilations[i] = random_int(1, 2);
        c.pads[i] = random_int(0, 2);
        c.pads[rank + i] = random_int(0, 2);
        c.w.sizes[2 + i] = random_int(1, rank == 3 ? 2 : 4);
        c.x.sizes[2 + i] =
            (c.w.sizes[2 + i] - 1) * c.dilations[i] + random_int(1, i == rank - 1 ? 12 : 3);
    }
    return c;
}

static void test_direct(void) {
    for (int i = 0; i < 60; i++) {
        conv_case c = random_case(1 + i % 3, random_int(1, 2), random_int(2, 5), random_int(1, 20));
        const char *algorithm = check_case(&c);
        CHECK(strcmp(algorithm, "direct") == 0 ||
              (c.group > 1 && strcmp(algorithm, "narrow groups") == 0));
    }
    /* Deep enough to be cut into blocks, both across taps and within one. */
    for (int64_t depth = 300; depth < 1000; depth += 600) {
        conv_case c = {SHAPE(1, depth, 4, 4),
                       SHAPE(19, depth, 2, 3),
                       1,
                       {2, 1},
                       {1, 2},
                       {1, 1, 0, 1},
                       "Relu",
                       true,
                       false};
        CHECK(strcmp(check_case(&c), "direct") == 0);
    }
}

static void test_depthwise(void) {
    static const int64_t channels[] = {2, 7, 8, 16, 33, 70, 150};
    for (int i = 0; i < 42; i++) {
        conv_case c = random_case(1 + i % 2, channels[i % 7], 1, 1);
        CHECK(strcmp(check_case(&c), "depthwise") == 0);
    }
}

/* The numbers of groups leave whole and partial vectors. Two thirds of the cases have the widths
 * and strides that share their inputs. */
static void test_narrow_groups(void) {
    static const int64_t sizes[][2] = {{1, 2}, {2, 2}, {1, 4}, {3, 4}, {4, 4}, {1, 8}, {8, 8}};
    for (int i = 0; i < 63; i++) {
        conv_case c = random_case(1 + i % 2, random_int(16, 19), sizes[i % 7][0], sizes[i % 7][1]);
        const int last = c.x.rank - 1;
        if (i % 3 > 0) {
            c.w.sizes[last] = 3;
            c.dilations[last - 2] = 1;
            c.strides[last - 2] = i % 3;
            c.x.sizes[last] = random_int(3, 33);
        }
        CHECK(strcmp(check_case(&c), "narrow groups") == 0);
    }
}

static void test_winograd(void) {
    int used[2] = {0, 0};
    for (int i = 0; i < 16; i++) {
        int64_t depth = random_int(32, 41);
        int64_t side = i % 2 ? 6 + i / 2 : random_int(14, 18 + i);
        conv_case c = random_case(2, 1, depth, random_int(32, i == 0 ? 80 : 41));
        c.x = SHAPE(i % 4 == 2 ? 2 : 1, depth, side, side + random_int(0, 1));
        c.w.sizes[2] = c.w.sizes[3] = 3;
        c.strides[0] = c.strides[1] = c.dilations[0] = c.dilations[1] = 1;
        c.variable_filter = false;
        const char *algorithm = check_case(&c);
        used[0] += strcmp(algorithm, "winograd 2x2") == 0;
        used[1] += strcmp(algorithm, "winograd 4x4") == 0;
    }
    CHECK(used[0] > 0 && used[1] > 0);
}

static void test_line_winograd(void) {
    const conv_case cases[] = {
        {SHAPE(1, 43, 199), SHAPE(50, 43, 3), 1, {1}, {1}, {1, 1}, "Relu", true, false},
        {SHAPE(2, 33, 82), SHAPE(35, 33, 4), 1, {1}, {3}, {9, 0}, NULL, false, false},
        {SHAPE(1, 32, 49, 3),
         SHAPE(32, 32, 5, 1),
         1,
         {1, 1},
         {1, 1},
         {2, 0, 1, 0},
         "Tanh",
         false,
         false},
        {SHAPE(1, 25, 2, 100),
         SHAPE(27, 25, 1, 7),
         1,
         {1, 1},
         {1, 2},
         {0, 6, 0, 5},
         NULL,
         true,
         false},
        {SHAPE(1, 17, 230), SHAPE(19, 17, 11), 1, {1}, {2}, {10, 10}, NULL, true, false},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        CHECK(strcmp(check_case(&cases[i]), "winograd 1x4") == 0);
    }
}

/* The last dilation puts all taps but one in the padding. */
static void test_taps(void) {
    for (int64_t dilation = 5; dilation <= 11; dilation += 2) {
        conv_case c = random_case(2, 1, random_int(48, 60), random_int(16, 40));
        for (int i = 0; i < 2; i++) {
            c.strides[i] = 1;
            c.w.sizes[2 + i] = i == 0 && dilation == 7 ? 5 : 3;
            c.x.sizes[2 + i] = 7 + 2 * i;
            c.dilations[i] = dilation;
            c.pads[i] = c.pads[2 + i] = c.w.sizes[2 + i] / 2 * dilation;
        }
        c.pads[3] -= dilation == 9;
        CHECK(strcmp(check_case(&c), "taps") == 0);
    }
}

static void test_dilated_winograd(void) {
    const conv_case c = {SHAPE(1, 17, 24, 25),
                         SHAPE(18, 17, 3, 3),
                         1,
                         {1, 1},
                         {2, 3},
                         {2, 3, 1, 0},
                         "Relu",
                         true,
                         false};
    CHECK(strcmp(check_case(&c), "winograd 4x4") == 0);
}

static void test_spread(void) {
    const conv_case cases[] = {
        {SHAPE(2, 17, 150), SHAPE(1, 17, 7), 1, {1}, {2}, {6, 3}, "Tanh", false, false},
        {SHAPE(1, 24, 6, 9),
         SHAPE(3, 24, 3, 3),
         1,
         {1, 1},
         {1, 1},
         {1, 0, 2, 1},
         NULL,
         false,
         true},
        {SHAPE(1, 20, 5, 7),
         SHAPE(4, 20, 2, 4),
         1,
         {1, 1},
         {2, 1},
         {0, 3, 1, 0},
         "Relu",
         false,
         false},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        CHECK(strcmp(check_case(&cases[i]), "spread") == 0);
    }
}

static void test_known_values(void) {
    for (tn_dtype dtype = TN_F16; dtype <= TN_F64; dtype++) {
        test_tensors inputs = TENSORS(TENSOR(dtype, SHAPE(1, 1, 4), 1, 2, 3, 4),
                                      TENSOR(dtype, SHAPE(1, 1, 2), 10, 1));
        CHECK_EQUAL(
            run_node(NODE("Conv", ATTRIBUTES(STRING("auto_pad", "SAME_LOWER"))), inputs).at[0],
            TENSOR(dtype, SHAPE(1, 1, 4), 1, 12, 23, 34));
    }
    test_tensors no_channels =
        TENSORS(zero_tensor(TN_F32, SHAPE(1, 0, 2)), zero_tensor(TN_F32, SHAPE(2, 0, 2)),
                TENSOR(TN_F32, SHAPE(2), 5, 7));
    CHECK_EQUAL(run_node(NODE("Conv", ATTRIBUTES(INTS("pads", 1, 0))), no_channels).at[0],
                TENSOR(TN_F32, SHAPE(1, 2, 2), 5, 5, 7, 7));
}

/* The filter's original is gone by the time that the bias turns out not to be a vector. */
static void test_full_bias_of_unknown_rank(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_input(graph, "x", TN_F32, SHAPE(1, 1, 1, 2));
    tn_value *w = add_constant(graph, TENSOR(TN_F32, SHAPE(1, 1, 1, 1), 3));
    tn_value *bias = add_input(graph, "bias", TN_F32, ANY_SHAPE);
    add_output(graph, "y",
               add_node(graph, NODE("ConvBias", .domain = "tenon"), VALUES(x, w, bias)));
    test_tensors inputs =
        TENSORS(TENSOR(TN_F32, SHAPE(1, 1, 1, 2), 1, 2), TENSOR(TN_F32, SHAPE(1, 1, 1, 2), 10, 20));
    CHECK_EQUAL(run_graph(graph, NULL, inputs).at[0], TENSOR(TN_F32, SHAPE(1, 1, 1, 2), 13, 26));
    tn_graph_release(graph);
}

static void test_fused_error_names_the_convolution(void) {
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *x = add_input(graph, "x", TN_F32, ANY_SHAPE);
    tn_value *w = add_constant(graph, random_tensor(SHAPE(2, 4, 3)));
    add_output(graph, "y", OP(graph, "Relu", OP(graph, "Conv", x, w)));
    CHECK_STATUS(try_run_graph(graph, NULL, TENSORS(random_tensor(SHAPE(4))), NULL),
                 TN_SHAPE_MISMATCH,
                 "(Conv) with inputs f32[4], f32[2, 4, 3]: the input has rank 1");
    tn_graph_release(graph);
}

static void test_errors(void) {
    tn_tensor *x = random_tensor(SHAPE(1, 4, 5, 5));
    test_tensors good = TENSORS(x, random_tensor(SHAPE(2, 4, 3, 3)));
    CHECK_STATUS(try_run_node(NODE("Conv"), TENSORS(x, random_tensor(SHAPE(2, 3, 3, 3))), NULL),
                 TN_SHAPE_MISMATCH, "the input has 4 channels");
    CHECK_STATUS(try_run_node(NODE("Conv", .dynamic = true, .constants = 2),
                              TENSORS(x, random_tensor(SHAPE(2, 4, 6, 3))), NULL),
                 TN_SHAPE_MISMATCH, "the window spans 6");
    CHECK_STATUS(try_run_node(NODE("Conv", ATTRIBUTES(INT("group", 0))), good, NULL),
                 TN_INVALID_MODEL, "'group' is 0");
    CHECK_STATUS(try_run_node(NODE("Conv", ATTRIBUTES(INTS("strides", 0, 1))), good, NULL),
                 TN_INVALID_MODEL, "'strides' has the entry 0");
    CHECK_STATUS(try_run_node(NODE("Conv", ATTRIBUTES(INTS("kernel_shape", 2, 2))), good, NULL),
                 TN_SHAPE_MISMATCH, "'kernel_shape' has 2");
}

int main(void) {
    test_direct();
    test_depthwise();
    test_narrow_groups();
    test_winograd();
    test_line_winograd();
    test_dilated_winograd();
    test_taps();
    test_spread();
    test_known_values();
    test_full_bias_of_unknown_rank();
    test_fused_error_names_the_convolution();
    test_errors();
    release_tensors();
    return 0;
}
