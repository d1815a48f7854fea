#include "operator_cases.h"

#include "tensor/indexing.h"
#include "tensor/relayout.h"

#include <math.h>

const char *const case_operators[] = {"Conv",
                                      "ConvTranspose",
                                      "ConvBias",
                                      "BatchConvBias",
                                      "ConvBackwardData",
                                      "ConvBackwardFilter",
                                      "LocalShare",
                                      "LocalShareBackwardData",
                                      "LocalShareBackwardFilter",
                                      "MaxPool",
                                      "AveragePool",
                                      "MaxPoolBackward",
                                      "AveragePoolBackward",
                                      "MatMul",
                                      "Gemm",
                                      NULL};

static bool has(const char *op_type, const char *word) {
    return strstr(op_type, word) != NULL;
}

static bool is_ours(const char *op_type) {
    return has(op_type, "Bias") || has(op_type, "Backward") || has(op_type, "LocalShare");
}

test_node case_node(const test_case *given, const char *op_type) {
    return (test_node){.op_type = op_type,
                       .attributes = given->attributes,
                       .attribute_count = given->attribute_count,
                       .domain = is_ours(op_type) ? "tenon" : NULL};
}

static bool one_in(int64_t count) {
    return random_int(1, count) == 1;
}

static void add(test_case *c, tn_attribute attribute) {
    c->attributes[c->attribute_count++] = attribute;
}

/* Floats are in [-1, 1), or with `ties` whole numbers. */
static tn_tensor *any_tensor(tn_dtype dtype, test_shape shape, bool ties) {
    double bound = dtype == TN_I8 ? 128 : dtype == TN_I32 ? 20000 : 1;
    tn_tensor *values = uniform_tensor(dtype, shape, -bound, bound);
    for (int64_t i = 0; ties && i < element_count(values); i++) {
        set_element(values, i, floor(3 * get_element(values, i)));
    }
    tn_tensor_desc desc = values->desc;
    bool sliced = one_in(3);
    for (int axis = 0; sliced && axis < shape.rank; axis++) {
        shape.sizes[axis] = desc.shape[axis] += random_int(0, 1);
    }
    desc.data = zero_tensor(dtype, shape)->desc.data;
    tn_desc_set_contiguous(&desc);
    if (shape.rank > 1 && one_in(2)) {
        tn_desc_set_channels_last(&desc);
    }
    for (int axis = 0; sliced && axis < shape.rank; axis++) {
        int64_t size = values->desc.shape[axis];
        tn_desc_narrow(&desc, axis, desc.shape[axis] - size, size);
    }
    tn_relayout(NULL, &desc, &values->desc);
    tn_tensor *view = NULL;
    CHECK_OK(tn_tensor_wrap(&desc, false, (tn_callback_once){0}, &view));
    return pool_tensor(view);
}

static tn_tensor *shape_tensor(const tn_tensor *tensor) {
    return i64_vector(tensor->desc.shape, (size_t)tensor->desc.rank);
}

enum {
    KERNEL,
    STRIDES,
    DILATIONS,
    PADS,
    EXTRA
};

typedef struct geometry {
    int rank;
    bool plain; /* the last two axes have a kernel of 3, with no stride or dilation */
    int64_t tiles[3];
    test_shape x;
    test_shape y;
} geometry;

/* Chooses y's sizes, then a window, and then sizes of x that give them. */
static void random_window(test_case *c, geometry *g, int64_t longest) {
    bool unit_strides = one_in(3);
    for (int axis = 0; axis < g->rank; axis++) {
        bool plain = g->plain && axis >= g->rank - 2;
        int64_t kernel = c->lists[KERNEL][axis] = plain ? 3 : random_int(1, 5 - g->rank / 2);
        int64_t stride = c->lists[STRIDES][axis] = plain || unit_strides ? 1 : random_int(1, 3);
        int64_t dilation = c->lists[DILATIONS][axis] = !plain && one_in(4) ? 2 : 1;
        int64_t extra = c->lists[EXTRA][axis] = random_int(0, stride - 1);
        int64_t outputs = g->tiles[axis] * random_int(1, (longest - 1) / g->tiles[axis] + 1);
        int64_t size = (outputs - 1) * stride + (kernel - 1) * dilation + 1 + extra;
        for (int side = 0; side < 2; side++) {
            int64_t pad = random_int(0, kernel - !one_in(4));
            size -= c->lists[PADS][side * g->rank + axis] = pad < size ? pad : size - 1;
        }
        g->x.sizes[2 + axis] = size;
        g->y.sizes[2 + axis] = outputs;
    }
    g->x.rank = g->y.rank = 2 + g->rank;
    g->x.sizes[0] = g->y.sizes[0] = random_int(1, 4);
    add(c, ints_attribute("kernel_shape", c->lists[KERNEL], (size_t)g->rank));
    add(c, ints_attribute("strides", c->lists[STRIDES], (size_t)g->rank));
    add(c, ints_attribute("dilations", c->lists[DILATIONS], (size_t)g->rank));
    add(c, ints_attribute("pads", c->lists[PADS], 2 * (size_t)g->rank));
}

static void add_epilogue(test_case *c, tn_dtype dtype) {
    static const char *const activations[] = {"identity", "relu", "sigmoid", "hswish"};
    test_shape y = shape_of(c->y);
    tn_tensor *bias =
        any_tensor(dtype == TN_I8 ? TN_I32 : dtype, one_in(3) ? y : SHAPE(y.sizes[1]), false);
    c->inputs = TENSORS(c->x, c->w, one_in(4) ? NULL : bias, one_in(2) ? NULL : c->y);
    add(c, STRING("activation", activations[random_int(0, 3)]));
    if (dtype == TN_I8) {
        add(c, FLOAT("x_scale", 0.013F));
        add(c, FLOAT("w_scale", 0.0071F));
        add(c, FLOAT("z_scale", 0.021F));
        add(c, FLOAT("y_scale", 0.033F));
    }
}

static test_shape filter_shape(const test_case *c, const geometry *g, int64_t groups) {
    const int64_t *kernel = c->lists[KERNEL];
    int64_t depth = g->x.sizes[1] / groups;
    int64_t filters = g->y.sizes[1];
    if (has(c->op_type, "LocalShare")) {
        return SHAPE(groups, g->tiles[0], g->tiles[1], depth, kernel[0], kernel[1],
                     filters / groups);
    }
    if (has(c->op_type, "Batch")) {
        return SHAPE(g->x.sizes[0], filters, depth, kernel[0], kernel[1]);
    }
    return (test_shape){2 + g->rank, {filters, depth, kernel[0], kernel[1], kernel[2]}};
}

static void random_convolution(test_case *c, tn_dtype dtype) {
    const char *op_type = c->op_type;
    bool tiled = has(op_type, "LocalShare");
    geometry g = {.rank = tiled || has(op_type, "Batch") ? 2 : (int)random_int(1, 3),
                  .tiles = {tiled ? random_int(1, 3) : 1, tiled ? random_int(1, 3) : 1, 1}};
    int64_t groups = one_in(2) ? random_int(2, 3) : 1;
    int64_t depth = random_int(1, 9);
    int64_t filters = random_int(1, 9);
    int64_t longest = g.rank == 3 ? 3 : 7;
    switch (random_int(0, 7)) {
    case 0: /* for Winograd */
        g.plain = true;
        groups = 1;
        depth += 15;
        filters += 15;
        longest = g.rank == 3 ? 2 : 5;
        break;
    case 1: /* depthwise */
        groups = random_int(2, 40);
        depth = filters = 1;
        break;
    case 2: /* several chunks of pixels */
        depth = random_int(1, 2);
        filters = random_int(1, 2);
        longest = (const int64_t[]){900, 30, 8}[g.rank - 1];
        break;
    case 3: /* several panels */
        *(one_in(2) ? &depth : &filters) = one_in(2) ? 64 : random_int(65, 73);
        longest = 2;
        break;
    default:
        break;
    }
    random_window(c, &g, longest);
    g.x.sizes[1] = groups * depth;
    g.y.sizes[1] = groups * filters;
    c->x = any_tensor(dtype, g.x, false);
    c->w = any_tensor(dtype, filter_shape(c, &g, groups), false);
    c->y = any_tensor(dtype, g.y, false);
    if (!tiled || one_in(2)) {
        add(c, INT("group", groups));
    }
    if (is_ours(op_type)) {
        add(c, INT("flip", random_int(0, 1)));
    }
    if (has(op_type, "Bias")) {
        add_epilogue(c, dtype);
    } else if (has(op_type, "Data")) {
        c->inputs = TENSORS(c->w, c->y, shape_tensor(c->x));
    } else if (has(op_type, "Filter")) {
        c->inputs = TENSORS(c->x, c->y, shape_tensor(c->w));
    } else if (has(op_type, "Transpose")) {
        add(c, ints_attribute("output_padding", c->lists[EXTRA], (size_t)g.rank));
        c->inputs = TENSORS(c->y, c->w, any_tensor(dtype, SHAPE(g.x.sizes[1]), false));
        c->inputs.count -= one_in(2);
    } else {
        c->inputs = TENSORS(c->x, c->w, any_tensor(dtype, SHAPE(g.y.sizes[1]), false));
        c->inputs.count -= tiled || one_in(2);
    }
}

static void random_pooling(test_case *c, tn_dtype dtype) {
    geometry g = {.rank = (int)random_int(1, 3), .tiles = {1, 1, 1}};
    bool average = has(c->op_type, "Average");
    random_window(c, &g, g.rank == 3 ? 3 : 6);
    add(c, INT("ceil_mode", one_in(3)));
    if (average) {
        add(c, INT("count_include_pad", one_in(2)));
    }
    g.x.sizes[1] = one_in(3) ? random_int(16, 70) : random_int(1, 9);
    c->x = any_tensor(dtype, g.x, one_in(2));
    tn_handle *handle = new_handle((tn_handle_options){0});
    tn_operator *forward = new_operator(handle, case_node(c, average ? "AveragePool" : "MaxPool"));
    tn_tensor_desc y;
    CHECK_OK(tn_operator_deduce(forward, &c->x->desc, 1, &y));
    tn_operator_release(forward);
    tn_handle_release(handle);
    memcpy(g.y.sizes, y.shape, sizeof y.shape);
    c->y = any_tensor(dtype, g.y, false);
    c->inputs = is_ours(c->op_type) ? TENSORS(c->x, c->y) : TENSORS(c->x);
}

static void random_product(test_case *c, tn_dtype dtype) {
    int64_t rows = random_int(1, 14);
    int64_t depth = random_int(1, one_in(5) ? 900 : 30);
    int64_t columns = random_int(1, one_in(4) ? 600 : 70);
    test_shape a = SHAPE(rows, depth);
    test_shape b = SHAPE(depth, columns);
    tn_tensor *bias = NULL;
    if (has(c->op_type, "Gemm")) {
        add(c, INT("transA", one_in(2)));
        add(c, INT("transB", one_in(2)));
        add(c, FLOAT("alpha", one_in(2) ? 1.0F : 0.75F));
        add(c, FLOAT("beta", (float)random_int(0, 2)));
        a = c->attributes[0].value.i ? SHAPE(depth, rows) : a;
        b = c->attributes[1].value.i ? SHAPE(columns, depth) : b;
        bias = any_tensor(dtype, SHAPE(one_in(2) ? rows : 1, one_in(4) ? 1 : columns), false);
    } else if (!one_in(3)) {
        a = SHAPE(2, one_in(2) ? 3 : 1, rows, depth);
        b = one_in(2) ? SHAPE(3, depth, columns) : b;
    }
    c->inputs = TENSORS(any_tensor(dtype, a, false), any_tensor(dtype, b, false), bias);
    c->inputs.count -= !bias || one_in(3);
}

void random_case(test_case *result, const char *op_type, tn_dtype dtype) {
    *result = (test_case){.op_type = op_type};
    if (has(op_type, "Pool")) {
        random_pooling(result, dtype);
    } else if (has(op_type, "Conv") || has(op_type, "LocalShare")) {
        random_convolution(result, dtype);
    } else {
        random_product(result, dtype);
    }
}
