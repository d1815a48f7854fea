/* Recognizing layer normalization that is spelled out. */
#include "support/rewrites.h"

#define FUSED "LayerNormalization"
#define UNFUSED "... -LayerNormalization"

typedef enum spelling {
    DIVIDE,
    SELF_PRODUCT,
    RECIPROCAL,
    ONE_OVER,
    POWER,
    DISTRIBUTED,
    SPELLING_COUNT
} spelling;

/* The zeros give the usual pattern on the last axis of a cube. */
typedef struct pattern {
    spelling spelling;
    int opset;
    tn_tensor *axes;
    tn_tensor *variance_axes;
    bool drop_axes;
    double exponent;
    const test_shape *x;
    const test_shape *parameters;
    bool no_scale;
    bool no_bias;
    bool output_deviation;
    bool f64;
} pattern;

static tn_value *mean(tn_graph *g, const pattern *p, tn_value *x, const tn_tensor *axes) {
    const tn_attribute keep = INT("keepdims", !p->drop_axes);
    if (p->opset >= 18) {
        return add_node(g, NODE("ReduceMean", ATTRIBUTES(keep)), VALUES(x, add_constant(g, axes)));
    }
    const tn_attribute list = ints_attribute("axes", axes->desc.data, (size_t)element_count(axes));
    return add_node(g, NODE("ReduceMean", ATTRIBUTES(keep, list)), VALUES(x));
}

static tn_value *inverse_root(tn_graph *g, spelling how, tn_value *x) {
    if (how == POWER) {
        return OP(g, "Pow", x, add_scalar(g, -0.5));
    }
    tn_value *root = OP(g, "Sqrt", x);
    return how == ONE_OVER ? OP(g, "Div", add_scalar(g, 1), root) : OP(g, "Reciprocal", root);
}

static void check(pattern p, const char *nodes) {
    const tn_dtype dtype = p.f64 ? TN_F64 : TN_F32;
    const tn_tensor *axes = p.axes ? p.axes : I64_VECTOR(-1);
    const test_shape shape = p.parameters ? *p.parameters : SHAPE(4);
    tn_graph *g = new_graph(p.opset ? p.opset : 11);
    tn_value *x = add_input(g, "x", dtype, p.x ? *p.x : SHAPE(4, 4, 4));
    tn_value *scale = add_constant(g, uniform_tensor(dtype, shape, -1, 1));
    tn_value *bias = add_constant(g, uniform_tensor(dtype, shape, -1, 1));

    tn_value *center = mean(g, &p, x, axes);
    tn_value *deviation = OP(g, "Sub", x, center);
    tn_value *exponent = add_constant(g, TENSOR(dtype, SCALAR, p.exponent != 0 ? p.exponent : 2));
    tn_value *square = p.spelling == SELF_PRODUCT ? OP(g, "Mul", deviation, OP(g, "Sub", x, center))
                                                  : OP(g, "Pow", deviation, exponent);
    tn_value *variance = OP(g, "Add", add_constant(g, TENSOR(dtype, SCALAR, 0.01)),
                            mean(g, &p, square, p.variance_axes ? p.variance_axes : axes));
    if (p.output_deviation) {
        add_output(g, "deviation", deviation);
    }
    tn_value *y = NULL;
    if (p.spelling == DISTRIBUTED) {
        tn_value *gain = OP(g, "Mul", inverse_root(g, p.spelling, variance), scale);
        y = OP(g, "Add", OP(g, "Mul", x, gain), OP(g, "Sub", bias, OP(g, "Mul", center, gain)));
    } else {
        y = p.spelling <= SELF_PRODUCT
                ? OP(g, "Div", deviation, OP(g, "Sqrt", variance))
                : OP(g, "Mul", inverse_root(g, p.spelling, variance), deviation);
        y = p.no_scale ? y : OP(g, "Mul", scale, y);
        y = p.no_bias ? y : OP(g, "Add", y, bias);
    }
    CHECK_REWRITTEN(g, y, nodes);
}

int main(void) {
    for (spelling how = DIVIDE; how < SPELLING_COUNT; how++) {
        check((pattern){how, .opset = 7}, FUSED);
        check((pattern){how, .opset = 18, .x = &SHAPE(TN_UNKNOWN, TN_UNKNOWN, 4)}, FUSED);
        check((pattern){how, .parameters = &SHAPE(1, 1, 4)}, FUSED);
        check((pattern){how, .axes = I64_VECTOR(2, 1), .parameters = &SHAPE(4, 4)}, FUSED);
        check((pattern){how, .axes = I64_VECTOR(1), .parameters = &SHAPE(4, 1)},
              "Transpose " FUSED " Transpose");
        check((pattern){how, .axes = I64_VECTOR(0), .parameters = &SHAPE(4, 1, 1)},
              "Transpose " FUSED " Transpose");
        check((pattern){how, .output_deviation = true}, FUSED " ReduceMean Sub");

        /* Parameters along another axis stay outside. */
        check((pattern){how, .parameters = &SHAPE(4, 1)},
              how == DISTRIBUTED ? UNFUSED : FUSED " Mul Add");
        check((pattern){how, .parameters = &SHAPE(1, 1, 1, 4)},
              how == DISTRIBUTED ? UNFUSED : FUSED " Mul Add");
        check((pattern){how, .axes = I64_VECTOR(0, 2)}, UNFUSED);
        check((pattern){how, .axes = I64_VECTOR(0, 1)}, UNFUSED);
        check((pattern){how, .variance_axes = I64_VECTOR(1)}, UNFUSED);
        check((pattern){how, .drop_axes = true}, UNFUSED);
    }
    check((pattern){.variance_axes = I64_VECTOR(2)}, FUSED);
    check((pattern){.no_scale = true}, FUSED);
    check((pattern){.no_bias = true}, FUSED);
    check((pattern){.no_scale = true, .no_bias = true}, FUSED);
    check((pattern){.exponent = 4}, UNFUSED);
    check((pattern){.f64 = true}, UNFUSED);
    check((pattern){.x = &SHAPE(2, TN_UNKNOWN), .parameters = &SHAPE(3)}, UNFUSED);
    check((pattern){.x = &SHAPE(2, 1)}, FUSED " Mul Add");
    return 0;
}
