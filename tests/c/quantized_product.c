/* The products of 8-bit integers, against sums that are written out here. */
#include "support/graphs.h"

#include <math.h>
#include <string.h>

static tn_dtype any_byte_type(void) {
    return random_int(0, 1) ? TN_U8 : TN_I8;
}

static double lowest(tn_dtype dtype) {
    return dtype == TN_I8 ? -128 : 0;
}

static tn_tensor *any_bytes(tn_dtype dtype, test_shape shape) {
    return uniform_tensor(dtype, shape, lowest(dtype), lowest(dtype) + 256);
}

/* Within `spread` of `middle`, but for one in `rarity`, which is at an end of the range. The spread
 * decides how long AVX2's chains are, and the rest are their excesses. */
static tn_tensor *bytes_near(tn_dtype dtype, test_shape shape, double middle, double spread,
                             int64_t rarity) {
    const double low = lowest(dtype);
    tn_tensor *tensor = uniform_tensor(dtype, shape, fmax(low, middle - spread),
                                       fmin(low + 256, middle + spread + 1));
    for (int64_t i = random_int(0, rarity - 1); i < element_count(tensor);
         i += random_int(1, 2 * rarity - 1)) {
        set_element(tensor, i, low + 255 * (double)random_int(0, 1));
    }
    return tensor;
}

static int32_t byte_at(const tn_tensor *tensor, int64_t index) {
    index = element_count(tensor) == 1 ? 0 : index;
    return tensor->desc.dtype == TN_I8 ? ((const int8_t *)tensor->desc.data)[index]
                                       : ((const uint8_t *)tensor->desc.data)[index];
}

static test_node on_threads(test_node node, tn_model_options *options) {
    *options = (tn_model_options){.size = sizeof *options, .threads = (size_t)random_int(1, 3)};
    node.options = options;
    node.constants = random_int(0, 1) ? ~1U : 0;
    return node;
}

/* The zero points are scalars, or have an element per row of a and per column of b. */
static void check_matmul(tn_tensor *a, tn_tensor *b, tn_tensor *a_zero, tn_tensor *b_zero) {
    const int64_t rows = a->desc.shape[0];
    const int64_t depth = a->desc.shape[1];
    const int64_t columns = b->desc.shape[1];
    tn_tensor *expected = zero_tensor(TN_I32, SHAPE(rows, columns));
    const uint8_t *weights = b->desc.data;
    const int32_t flip = b->desc.dtype == TN_I8 ? 128 : 0;
    for (int64_t row = 0; row < rows; row++) {
        int32_t *sums = (int32_t *)expected->desc.data + row * columns;
        int32_t total = 0;
        for (int64_t k = 0; k < depth; k++) {
            const int32_t x = byte_at(a, row * depth + k) - byte_at(a_zero, row);
            total += x;
            for (int64_t n = 0; n < columns; n++) {
                sums[n] += x * ((weights[k * columns + n] ^ flip) - flip);
            }
        }
        for (int64_t n = 0; n < columns; n++) {
            sums[n] -= total * byte_at(b_zero, n);
        }
    }
    tn_model_options options;
    CHECK_EQUAL(
        run_node(on_threads(NODE("MatMulInteger"), &options), TENSORS(a, b, a_zero, b_zero)).at[0],
        expected);
    release_tensors();
}

static void test_matmul(int64_t rows, int64_t depth, int64_t columns) {
    static const double spreads[] = {6, 25, 45, 70, 128};
    const tn_dtype a_type = any_byte_type();
    const tn_dtype b_type = any_byte_type();
    const double middle = lowest(a_type) + (double)(random_int(0, 1) ? 0 : random_int(0, 255));
    tn_tensor *b_zero = random_int(0, 1) ? TENSOR(b_type, SCALAR, lowest(b_type) + 128)
                                         : any_bytes(b_type, SHAPE(columns));
    check_matmul(bytes_near(a_type, SHAPE(rows, depth), middle, spreads[random_int(0, 4)], 150),
                 bytes_near(b_type, SHAPE(depth, columns), lowest(b_type) + 128,
                            spreads[random_int(0, 4)], 60),
                 TENSOR(a_type, SCALAR, middle), b_zero);
}

/* Equal weights and equal bytes meet both limits with no room to spare. */
static void test_edges_of_the_limits(void) {
    static const double weights[] = {-128, 127, -65, 64, 33, -17, 16};
    for (size_t i = 0; i < sizeof weights / sizeof *weights; i++) {
        for (int length = 2; length <= 64; length *= 2) {
            const double edge = fmin(255, floor(32767 / (length * fabs(weights[i]))));
            tn_tensor *a = zero_tensor(TN_U8, SHAPE(12, 128));
            for (int64_t k = 0; k < 128; k++) {
                set_element(a, k, fmin(255, edge + 1));
                set_element(a, 128 + k, edge);
                set_element(a, k + INT64_C(5) * 128, edge - (double)random_int(0, 1));
            }
            check_matmul(a, uniform_tensor(TN_I8, SHAPE(128, 9), weights[i], weights[i] + 0.5),
                         TENSOR(TN_U8, SCALAR, 0), TENSOR(TN_I8, SCALAR, 0));
        }
    }
}

/* The rows that choose the chains are small, and all the others as large as can be. */
static void test_misleading_sample(void) {
    tn_tensor *a = uniform_tensor(TN_U8, SHAPE(11, 70), 255, 256);
    for (int64_t k = 0; k < 70; k++) {
        set_element(a, k + INT64_C(5) * 70, 1);
    }
    check_matmul(a, any_bytes(TN_I8, SHAPE(70, 20)), TENSOR(TN_U8, SCALAR, 0),
                 TENSOR(TN_I8, SCALAR, 0));
}

typedef struct convolution {
    int64_t groups;
    int64_t depth;
    int64_t filters; /* in each group */
    int64_t kernel;
    int64_t stride;
    int64_t dilation;
    int64_t pad;
    int64_t height;
    int64_t width;
} convolution;

static int64_t output_size(const convolution *c, int64_t size) {
    return (size + 2 * c->pad - (c->kernel - 1) * c->dilation - 1) / c->stride + 1;
}

/* `given` has ConvInteger's inputs, and `at` the four indices of an element of the result. */
static int32_t conv_sum(const convolution *c, const test_tensors *given, const int64_t *at) {
    const int32_t x_zero = byte_at(given->at[2], 0);
    const int32_t w_zero = byte_at(given->at[3], at[1]);
    int32_t sum = 0;
    for (int64_t tap = 0; tap < c->kernel * c->kernel; tap++) {
        const int64_t y = at[2] * c->stride + tap / c->kernel * c->dilation - c->pad;
        const int64_t x = at[3] * c->stride + tap % c->kernel * c->dilation - c->pad;
        for (int64_t k = 0; y >= 0 && y < c->height && x >= 0 && x < c->width && k < c->depth;
             k++) {
            const int64_t channel = (at[0] * c->groups + at[1] / c->filters) * c->depth + k;
            sum += (byte_at(given->at[0], (channel * c->height + y) * c->width + x) - x_zero) *
                   (byte_at(given->at[1], (at[1] * c->depth + k) * c->kernel * c->kernel + tap) -
                    w_zero);
        }
    }
    return sum;
}

/* `constants` is as in a test_node. */
static void check_conv(convolution c, test_tensors given, unsigned constants) {
    const int64_t batch = given.at[0]->desc.shape[0];
    const int64_t channels = c.groups * c.filters;
    const int64_t height = output_size(&c, c.height);
    const int64_t width = output_size(&c, c.width);
    const tn_dtype y_type = any_byte_type();
    tn_tensor *scales = uniform_tensor(TN_F32, SHAPE(channels), 1e-3, 3e-3);
    tn_tensor *bias = uniform_tensor(TN_I32, SHAPE(channels), -9000, 9000);
    tn_tensor *y_zero = any_bytes(y_type, SCALAR);
    tn_tensor *sums = zero_tensor(TN_I32, SHAPE(batch, channels, height, width));
    tn_tensor *quantized = zero_tensor(y_type, shape_of(sums));
    for (int64_t i = 0; i < batch * channels * height * width; i++) {
        const int64_t at[] = {i / width / height / channels, i / width / height % channels,
                              i / width % height, i % width};
        const int32_t sum = ((int32_t *)sums->desc.data)[i] = conv_sum(&c, &given, at);
        const float scale = 0.3F * ((const float *)scales->desc.data)[at[1]] / 0.7F;
        const double y = rintf((float)(sum + ((const int32_t *)bias->desc.data)[at[1]]) * scale) +
                         (float)byte_at(y_zero, 0);
        ((uint8_t *)quantized->desc.data)[i] =
            (uint8_t)(int32_t)fmin(fmax(y, lowest(y_type)), lowest(y_type) + 255);
    }
    tn_model_options options;
    test_node node = on_threads(
        NODE("ConvInteger", ATTRIBUTES(INT("group", c.groups), INTS("strides", c.stride, c.stride),
                                       INTS("dilations", c.dilation, c.dilation),
                                       INTS("pads", c.pad, c.pad, c.pad, c.pad))),
        &options);
    node.constants |= constants;
    CHECK_EQUAL(run_node(node, given).at[0], sums);
    node.op_type = "QLinearConv";
    CHECK_EQUAL(run_node(node, TENSORS(given.at[0], F32_SCALAR(0.3), given.at[2], given.at[1],
                                       scales, given.at[3], F32_SCALAR(0.7), y_zero, bias))
                    .at[0],
                quantized);
    release_tensors();
}

static void test_conv(convolution c, int64_t batch) {
    c.height += (c.kernel - 1) * c.dilation;
    c.width += (c.kernel - 1) * c.dilation;
    const int64_t channels = c.groups * c.filters;
    const tn_dtype x_type = any_byte_type();
    const tn_dtype w_type = any_byte_type();
    check_conv(c,
               TENSORS(any_bytes(x_type, SHAPE(batch, c.groups * c.depth, c.height, c.width)),
                       any_bytes(w_type, SHAPE(channels, c.depth, c.kernel, c.kernel)),
                       any_bytes(x_type, SCALAR),
                       any_bytes(w_type, random_int(0, 1) ? SCALAR : SHAPE(channels))),
               0);
}

static void note_algorithm(void *name, const tn_step_profile *step) {
    if (strcmp(step->op_type, "QuantizedConv") == 0) {
        *(const char **)name = step->algorithm;
    }
}

/* `given` has ConvInteger's inputs, of which all but the first are constants. */
static void check_3x3(test_tensors given, int64_t dilation, int64_t pad, const char *expected) {
    const tn_tensor_desc *x = &given.at[0]->desc;
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *inputs[] = {add_input(graph, "x", x->dtype, ANY_SHAPE),
                          add_constant(graph, given.at[1]), add_constant(graph, given.at[2]),
                          add_constant(graph, given.at[3])};
    const test_node node = NODE("ConvInteger", ATTRIBUTES(INTS("dilations", dilation, dilation),
                                                          INTS("pads", pad, pad, pad, pad)));
    add_output(graph, "y", add_node(graph, node, inputs, 4));
    const char *algorithm = "";
    tn_model *model = NULL;
    tn_tensor *y = NULL;
    tn_run_options options = {sizeof options, .profile = note_algorithm,
                              .profile_user = (void *)&algorithm};
    CHECK_OK(tn_model_compile(graph, NULL, &model));
    CHECK_OK(tn_model_run(model, &options, &(tn_binding){"x", x}, 1, NULL, 1, &y));
    CHECK(strcmp(algorithm, expected) == 0);
    tn_tensor_release(y);
    tn_model_release(model);
    tn_graph_release(graph);
    check_conv((convolution){1, x->shape[1], given.at[1]->desc.shape[0], 3, 1, dilation, pad,
                             x->shape[2], x->shape[3]},
               given, ~1U);
}

static void test_winograd(test_shape image, int64_t filters, int64_t dilation, int64_t pad) {
    const tn_dtype x_type = any_byte_type();
    const tn_dtype w_type = any_byte_type();
    check_3x3(TENSORS(bytes_near(x_type, image, lowest(x_type), 0, 2),
                      bytes_near(w_type, SHAPE(filters, image.sizes[1], 3, 3), lowest(w_type) + 128,
                                 128, 2),
                      any_bytes(x_type, SCALAR), TENSOR(w_type, SCALAR, lowest(w_type) + 128)),
              dilation, pad, "winograd 4x4");
}

/* With 115 channels of these, a sum needs more than the 26 bits that the transforms keep. */
static void test_largest_winograd_sum(int64_t channels, const char *algorithm) {
    check_3x3(TENSORS(uniform_tensor(TN_U8, SHAPE(1, channels, 20, 20), 255, 256),
                      uniform_tensor(TN_I8, SHAPE(40, channels, 3, 3), -128, -127.5),
                      TENSOR(TN_U8, SCALAR, 0), TENSOR(TN_I8, SCALAR, 0)),
              1, 1, algorithm);
}

static void test_refusals(void) {
    tn_tensor *a = any_bytes(TN_U8, SHAPE(2, 3));
    tn_tensor *b = any_bytes(TN_I8, SHAPE(3, 4));
    tn_tensor *x = any_bytes(TN_U8, SHAPE(1, 2, 3));
    tn_tensor *w = any_bytes(TN_U8, SHAPE(4, 2, 1));
    for (int dynamic = 0; dynamic < 2; dynamic++) {
        const test_node matmul = NODE("MatMulInteger", .dynamic = dynamic);
        const test_node conv = NODE("ConvInteger", .dynamic = dynamic);
        CHECK_STATUS(
            try_run_node(matmul, TENSORS(a, b, any_bytes(TN_U8, SHAPE(3))), NULL),
            TN_SHAPE_MISMATCH,
            "first operand's zero point is u8[3]; expected a scalar, or one element per row");
        CHECK_STATUS(try_run_node(matmul, TENSORS(a, b, NULL, any_bytes(TN_I8, SHAPE(3, 4))), NULL),
                     TN_SHAPE_MISMATCH, "one element per column");
        CHECK_STATUS(try_run_node(matmul, TENSORS(a, b, NULL, any_bytes(TN_U8, SCALAR)), NULL),
                     TN_TYPE_MISMATCH, "second operand's zero point is u8; expected i8");
        CHECK_STATUS(try_run_node(conv, TENSORS(x, w, any_bytes(TN_U8, SHAPE(2))), NULL),
                     TN_SHAPE_MISMATCH, "expected a scalar");
        CHECK_STATUS(try_run_node(conv, TENSORS(x, w, NULL, any_bytes(TN_U8, SHAPE(0))), NULL),
                     TN_SHAPE_MISMATCH, "one element per filter");
    }
}

int main(void) {
    for (int i = 0; i < 60; i++) {
        test_matmul(random_int(1, 30), random_int(0, 130), random_int(1, 70));
    }
    test_matmul(7, 40, 530);
    test_matmul(210, 100, 17);
    test_matmul(8, 1700, 70);
    check_matmul(any_bytes(TN_U8, SHAPE(5, 9)), any_bytes(TN_I8, SHAPE(9, 5)),
                 any_bytes(TN_U8, SHAPE(5)), any_bytes(TN_I8, SHAPE(5)));
    test_edges_of_the_limits();
    test_misleading_sample();
    for (int i = 0; i < 24; i++) {
        const bool depthwise = i % 2;
        test_conv((convolution){depthwise ? random_int(16, 70) : random_int(1, 2),
                                depthwise ? 1 : random_int(1, 12),
                                depthwise ? 1 : random_int(1, 20), random_int(1, 4),
                                random_int(1, 3), random_int(1, 2), random_int(0, 2),
                                random_int(1, 4), random_int(1, 5)},
                  random_int(1, 2));
    }
    test_conv((convolution){35, 1, 1, 3, 1, 1, 1, 9, 17}, 1);
    test_conv((convolution){16, 1, 1, 3, 2, 1, 1, 19, 35}, 1);
    test_conv((convolution){16, 1, 1, 3, 1, 1, 4, 1, 2}, 2);
    test_conv((convolution){17, 1, 1, 3, 2, 1, 4, 2, 1}, 2);
    test_conv((convolution){2, 0, 3, 3, 1, 1, 1, 2, 2}, 1);
    test_conv((convolution){1, 2, 3, 1, 1, 1, 1, 0, 2}, 1);
    test_conv((convolution){16, 1, 1, 1, 1, 1, 1, 2, 0}, 1);
    test_winograd(SHAPE(2, 49, 23, 24), 53, 1, 1);
    test_winograd(SHAPE(1, 48, 35, 28), 72, 2, 0);
    test_largest_winograd_sum(114, "winograd 4x4");
    test_largest_winograd_sum(115, "product");
    test_refusals();
    return 0;
}
