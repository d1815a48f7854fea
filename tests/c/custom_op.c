#include "support/allocation.h"
#include "support/custom_graph.h"
#include "support/ownership.h"

#include <string.h>

#define VECTOR(...) TENSOR(TN_F32, SHAPE(3), __VA_ARGS__)

/* Bit 0: shapes are inferred. Bit 1: tensors are borrowed. */
#define VARIANTS 4

static tn_custom_op variant(int bits, tn_custom_op op) {
    op.infer_shapes = bits & 1 ? infer_same_shape : NULL;
    op.borrows_tensors = bits & 2;
    return op;
}

static void check_scales(tn_model *model) {
    CHECK_EQUAL(run_model(model, TENSORS(VECTOR(1, 2, 3))).at[0], VECTOR(3, 6, 9));
    CHECK_EQUAL(run_model(model, TENSORS(TENSOR(TN_F32, SHAPE(1), 5))).at[0],
                TENSOR(TN_F32, SHAPE(1), 15));
    CHECK(run_model(model, TENSORS(zero_tensor(TN_F32, SHAPE(0)))).at[0]->byte_size == 0);
}

static void test_built_and_loaded_graphs(int bits) {
    atomic_int released = 0;
    /* The node leaves the second output out. */
    tn_custom_ops *set = custom_set(variant(
        bits, (tn_custom_op){
                  .output_count = 2, .run = run_scale, .release = counting_callback(&released)}));
    tn_graph *graph = graph_around(set);
    tn_tensor *file;
    tn_model *built;
    tn_model *loaded;
    CHECK_OK(tn_graph_serialize(graph, &file));
    CHECK_STATUS(tn_model_load_memory(file->desc.data, file->byte_size, NULL, &loaded),
                 TN_UNSUPPORTED, "Custom");
    CHECK_OK(tn_model_load_memory(file->desc.data, file->byte_size, OPTIONS(.custom_ops = set),
                                  &loaded));
    CHECK_OK(tn_model_compile(graph, NULL, &built));
    tn_tensor_release(file);
    tn_custom_ops_release(set);
    tn_graph_release(graph);
    check_scales(built);
    tn_model_release(built);
    check_scales(loaded);
    CHECK(released == 0);
    tn_model_release(loaded);
    CHECK(released == 1);
}

static tn_status run_adopting(void *deleted, const tn_custom_node *node, tn_tensor *const *inputs,
                              tn_tensor *const *outputs) {
    CHECK(strcmp(node->name, "mine") == 0 && node->opset == 4 && node->input_count == 1);
    CHECK(!tn_custom_node_attribute(node, "scale", TN_ATTRIBUTE_INT));
    static const float table[] = {1, 2, 3, 4, 5};
    tn_tensor_desc reversed = inputs[0]->desc;
    reversed.data = (void *)&table[4];
    reversed.strides[0] = -2;
    return outputs[0]->functions->adopt(outputs[0], &reversed, true, counting_callback(deleted));
}

static void test_adopted_outputs(int bits) {
    atomic_int deleted = 0;
    tn_model *model =
        model_around(variant(bits, (tn_custom_op){.run = run_adopting, .user = &deleted}));
    for (int runs = 1; runs <= 2; runs++) {
        CHECK_EQUAL(run_model(model, TENSORS(VECTOR(0, 0, 0))).at[0], VECTOR(-5, -3, -1));
        CHECK(deleted == runs);
    }
    tn_model_release(model);
}

typedef struct hoard {
    tn_tensor *tensors[2];
    const float *data[2];
    tn_callback_once share;
    tn_status shared;
} hoard;

static tn_status run_hoarding(void *user, const tn_custom_node *node, tn_tensor *const *inputs,
                              tn_tensor *const *outputs) {
    hoard *kept = user;
    tn_status status = run_scale(NULL, node, inputs, outputs);
    if (!kept->tensors[0]) {
        void *data;
        *kept = (hoard){.tensors = {inputs[0], outputs[0]},
                        .data = {inputs[0]->desc.data, outputs[0]->desc.data}};
        kept->shared = tn_tensor_share(inputs[0], &data, &kept->share);
        tn_tensor_retain(inputs[0]);
        tn_tensor_retain(outputs[0]);
    }
    return status;
}

static void test_kept_tensors_never_dangle(int bits) {
    hoard kept = {0};
    tn_custom_op op = variant(bits, (tn_custom_op){.run = run_hoarding, .user = &kept});
    tn_model *model = model_around(op);
    CHECK_STATUS(try_run_model(model, TENSORS(VECTOR(7, 8, 9)), NULL),
                 op.borrows_tensors ? TN_OPERATOR_FAILED : TN_OK,
                 op.borrows_tensors ? "kept a tensor" : "");
    check_scales(model);
    tn_model_release(model);
    if (op.borrows_tensors) {
        CHECK(kept.shared == TN_INVALID_ARGUMENT && kept.tensors[0]->byte_size == 0);
        CHECK(!op.infer_shapes || !kept.tensors[1]->desc.data);
    } else {
        CHECK(kept.shared == TN_OK && kept.data[1][2] == -27);
        CHECK_EQUAL(kept.tensors[0], VECTOR(-7, -8, -9));
    }
    tn_tensor_release(kept.tensors[0]);
    tn_tensor_release(kept.tensors[1]);
    CHECK(op.borrows_tensors || kept.data[0][0] == -7);
    tn_callback_consume(&kept.share);
}

typedef enum fault {
    REPORTS,
    SILENT,
    WRITES_INPUT,
    WRONG_TYPE,
    WRONG_SHAPE,
    NO_FAULT
} fault;

typedef struct faulty {
    fault fault;
    atomic_int deleted;
} faulty;

static tn_status run_faulty(void *user, const tn_custom_node *node, tn_tensor *const *inputs,
                            tn_tensor *const *outputs) {
    faulty *self = user;
    tn_tensor_desc integers = inputs[0]->desc;
    integers.dtype = TN_I32;
    switch (self->fault) {
    case REPORTS:
        return node->report_error(TN_INVALID_ARGUMENT, "no good");
    case SILENT:
        return TN_CANCELLED;
    case WRITES_INPUT:
        return tn_tensor_adopt(inputs[0], &integers, false, counting_callback(&self->deleted));
    case WRONG_TYPE:
        return tn_tensor_adopt(outputs[0], &integers, false, counting_callback(&self->deleted));
    case WRONG_SHAPE:
        return tn_tensor_resize(outputs[0], 1, &(int64_t){4});
    default:
        return run_scale(NULL, node, inputs, outputs);
    }
}

static void test_failures_leave_the_model_usable(int bits) {
    static const char *const messages[] = {"no good", "status 13 and no message", "read-only",
                                           "inferred type is f32", "inferred to be f32[3]"};
    faulty state = {REPORTS, 0};
    tn_model *model =
        model_around(variant(bits, (tn_custom_op){.run = run_faulty, .user = &state}));
    for (int i = 0; i < (bits & 1 ? NO_FAULT : WRONG_SHAPE); i++) {
        state.fault = (fault)i;
        CHECK_STATUS(try_run_model(model, TENSORS(VECTOR(1, 2, 3)), NULL), TN_OPERATOR_FAILED,
                     messages[i]);
        CHECK(strstr(tn_last_error(), "'mine'"));
    }
    CHECK(state.deleted == 2);
    state.fault = NO_FAULT;
    tn_binding input = {"x", &VECTOR(1, 2, 3)->desc};
    tn_status status = TN_OUT_OF_MEMORY;
    for (long allowed = 0; status == TN_OUT_OF_MEMORY; allowed++) {
        tn_tensor *y;
        ration_allocations(allowed);
        status = tn_model_run(model, NULL, &input, 1, NULL, 1, &y);
        end_rationing();
        tn_tensor_release(y);
    }
    CHECK_OK(status);
    check_scales(model);
    tn_model_release(model);
}

static tn_status infer_only_f32(void *user, const tn_custom_node *node, const tn_dtype *inputs,
                                tn_dtype *outputs) {
    (void)user;
    outputs[0] = node->input_count == 1 ? TN_I64 : TN_DTYPE_UNDEFINED;
    return inputs[0] == TN_F32 ? TN_OK : node->report_error(TN_TYPE_MISMATCH, "expected f32");
}

static tn_status infer_vector_only(void *user, const tn_custom_node *node,
                                   const tn_tensor_desc *inputs, tn_tensor_desc *outputs) {
    return inputs[0].rank == 1 ? infer_same_shape(user, node, inputs, outputs) : TN_OK;
}

static void test_inference_while_building(void) {
    tn_custom_ops *set = custom_set((tn_custom_op){.max_inputs = 2,
                                                   .infer_types = infer_only_f32,
                                                   .infer_shapes = infer_vector_only,
                                                   .run = run_scale});
    tn_graph *graph = graph_around(set);
    tn_custom_ops_release(set);
    test_node node = NODE("Custom", .domain = "test");
    tn_value *x = add_input(graph, "vector", TN_F32, SHAPE(5));
    tn_value_info info;
    tn_value_describe(add_node(graph, node, VALUES(x)), &info);
    CHECK(info.dtype == TN_I64 && info.rank == 1 && info.dims[0].size == 5);
    CHECK_STATUS(
        try_add_node(graph, node, VALUES(add_input(graph, "bytes", TN_U8, SHAPE(5))), NULL),
        TN_TYPE_MISMATCH, "expected f32");
    CHECK_STATUS(try_add_node(graph, node, VALUES(x, x), NULL), TN_OPERATOR_FAILED, "no type");
    CHECK_STATUS(
        try_add_node(graph, node, VALUES(add_input(graph, "scalar", TN_F32, SCALAR)), NULL),
        TN_OPERATOR_FAILED, "no valid shape");
    CHECK(try_add_node(graph, node, VALUES(x, x, x), NULL) != TN_OK);
    tn_graph_release(graph);
}

static void test_refused_operators_are_released(void) {
    atomic_int released = 0;
    tn_custom_ops *set = custom_set((tn_custom_op){.run = run_scale});
    tn_custom_op op = {.size = sizeof op,
                       .domain = "test",
                       .name = "Custom",
                       .min_inputs = 1,
                       .run = run_scale,
                       .release = counting_callback(&released)};
    CHECK_STATUS(tn_custom_ops_add(set, &op), TN_INVALID_ARGUMENT, "already has");
    CHECK_STATUS(tn_custom_ops_add(NULL, &op), TN_INVALID_ARGUMENT, "null");
    op.domain = "";
    CHECK_STATUS(tn_custom_ops_add(set, &op), TN_INVALID_ARGUMENT, "domain of its own");
    op.domain = "other";
    op.output_count = TN_MAX_CUSTOM_OPERANDS + 1;
    CHECK_STATUS(tn_custom_ops_add(set, &op), TN_INVALID_ARGUMENT, "at most 64");
    op.run = NULL;
    CHECK_STATUS(tn_custom_ops_add(set, &op), TN_INVALID_ARGUMENT, "run function");
    tn_custom_ops_release(set);
    CHECK(released == 5);
}

int main(void) {
    for (int bits = 0; bits < VARIANTS; bits++) {
        test_built_and_loaded_graphs(bits);
        test_adopted_outputs(bits);
        test_kept_tensors_never_dangle(bits);
        test_failures_leave_the_model_usable(bits);
    }
    test_inference_while_building();
    test_refused_operators_are_released();
    release_tensors();
    return 0;
}
