/* Seeded graphs in which the rewrites' patterns overlap and share values, run with and without
 * optimization. Every value is [N, 4, 4, 4], so any step can follow any other. */
#include "support/rewrites.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>

#define GRAPHS 300
#define MAX_VALUES 256

static tn_graph *g;
static tn_value *values[MAX_VALUES];
static int64_t value_count;

static tn_value *any_value(void) {
    return values[random_int(0, value_count - 1)];
}

/* Offers a pattern's inner value to later steps. */
static tn_value *keep(tn_value *value) {
    CHECK(value_count < MAX_VALUES);
    return values[value_count++] = value;
}

static tn_value *operand(void) {
    const test_shape shapes[] = {SCALAR,         SHAPE(4),          SHAPE(4, 1),
                                 SHAPE(4, 1, 1), SHAPE(1, 1, 1, 4), SHAPE(1, 4, 4, 4)};
    return add_weights(g, shapes[random_int(0, 5)]);
}

static tn_value *layer_norm(tn_value *x) {
    const test_node mean = NODE("ReduceMean", ATTRIBUTES(INTS("axes", random_int(1, 3))));
    tn_value *deviation = keep(OP(g, "Sub", x, add_node(g, mean, VALUES(x))));
    tn_value *variance = add_node(g, mean, VALUES(OP(g, "Mul", deviation, deviation)));
    return OP(g, "Div", deviation, OP(g, "Sqrt", OP(g, "Add", variance, add_scalar(g, 0.5))));
}

static tn_value *gelu(tn_value *x) {
    tn_value *gate = keep(OP(g, "Erf", keep(OP(g, "Div", x, add_scalar(g, M_SQRT2)))));
    return OP(g, "Mul", keep(OP(g, "Mul", x, add_scalar(g, 0.5))),
              OP(g, "Add", gate, add_scalar(g, 1)));
}

static tn_value *attention(tn_value *x) {
    tn_value *scores = keep(OP(g, "MatMul", x, any_value()));
    scores = keep(OP(g, "Add", OP(g, "Div", scores, add_scalar(g, 8)), any_value()));
    return OP(g, "MatMul", keep(OP(g, "Softmax", scores)), any_value());
}

static tn_value *random_step(tn_value *x, tn_value *shared) {
    switch (random_int(0, 15)) {
    case 0:
        return OP(g, "Conv", x, add_weights(g, SHAPE(4, 4, 1, 1)), add_weights(g, SHAPE(4)));
    case 1:
        return OP(g, "Conv", OP(g, "Pad", x, ADD_INTS(g, 0, 0, 1, 0, 0, 0, 0, 1)),
                  add_weights(g, SHAPE(4, 4, 2, 2)));
    case 2:
        return OP(g, "MatMul", x, shared);
    case 3:
        return OP(g, "MatMul", any_value(), add_weights(g, SHAPE(4, 4)));
    case 4:
        return OP(g, "Add", x, operand());
    case 5:
        return OP(g, "Mul", operand(), x);
    case 6:
        return OP(g, "Add", any_value(), x);
    case 7:
        return TRANSPOSE(g, x, 0, 3, 1, 2);
    case 8:
        return OP(g, "LeakyRelu", x);
    case 9:
        return OP(g, "Mul", x, keep(OP(g, "Sigmoid", x)));
    case 10:
        return gelu(x);
    case 11:
        return layer_norm(x);
    case 12:
        return attention(x);
    case 13:
        return OP(g, "Reshape", x, OP(g, "Shape", any_value()));
    case 14:
        return OP(g, "Identity", x);
    default:
        return OP(g, "MatMul", x, add_weights(g, SHAPE(4, 4)));
    }
}

static int64_t allocations_before_failure;

static void *fail_once(size_t bytes) {
    return allocations_before_failure-- == 0 ? NULL : malloc(bytes);
}

/* Memory comes back after the failure, so one that a pass ignored would not be hidden by the next.
 */
static void fail_each_allocation(void) {
    static const tn_allocator allocator = {fail_once, free};
    bool failed = true;
    for (int64_t allowed = 0; failed; allowed++) {
        tn_model *model = NULL;
        allocations_before_failure = allowed;
        tn_set_allocator(&allocator);
        const tn_status status = tn_model_compile(g, OPTIONS(.threads = 1), &model);
        tn_set_allocator(NULL);
        failed = allocations_before_failure < 0;
        CHECK(status == (failed ? TN_OUT_OF_MEMORY : TN_OK));
        tn_model_release(model);
    }
}

int main(void) {
    static const char *const fused[] = {"FusedConv",  "FusedMatMul", "FusedAttention",
                                        "Activation", "Split",       "LayerNormalization"};
    size_t counts[sizeof fused / sizeof *fused] = {0};
    for (int i = 0; i < GRAPHS; i++) {
        g = new_graph(13);
        value_count = 0;
        tn_value *shared = add_weights(g, SHAPE(4, 4));
        tn_value *y = keep(add_f32_input(g, "x", SHAPE(TN_UNKNOWN, 4, 4, 4)));
        for (int64_t steps = random_int(2, 14); steps > 0; steps--) {
            y = keep(random_step(y, shared));
        }
        add_output(g, "y", y);
        add_output(g, "inner", any_value());
        tn_model *model = CHECK_OPTIMIZED(g, random_inputs(g, random_int(1, 3)), 1e-4);
        for (size_t j = 0; j < sizeof fused / sizeof *fused; j++) {
            counts[j] += count_nodes(model, fused[j]);
        }
        tn_model_release(model);
        if (i % 20 == 0) {
            fail_each_allocation();
        }
        tn_graph_release(g);
        release_tensors();
    }
    for (size_t j = 0; j < sizeof fused / sizeof *fused; j++) {
        CHECK(counts[j] > 0);
    }
    return 0;
}
