#include "movement.h"

tn_tensor *counting_tensor(tn_dtype dtype, test_shape shape) {
    tn_tensor *tensor = zero_tensor(dtype, shape);
    for (int64_t i = 0; i < element_count(tensor); i++) {
        set_element(tensor, i, (double)i);
    }
    return tensor;
}

tn_dtype random_movable_type(void) {
    static const tn_dtype types[] = {TN_U8, TN_I16, TN_F32, TN_I64};
    return types[random_int(0, 3)];
}

test_shape random_shape(int lowest_rank, int highest_rank, int64_t lowest, int64_t highest) {
    test_shape shape = {.rank = (int32_t)random_int(lowest_rank, highest_rank)};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.sizes[axis] = random_int(lowest, highest);
    }
    return shape;
}

void split_index(test_shape shape, int64_t index, int64_t *position) {
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        position[axis] = index % shape.sizes[axis];
        index /= shape.sizes[axis];
    }
}

int64_t join_index(test_shape shape, const int64_t *position) {
    int64_t index = 0;
    for (int axis = 0; axis < shape.rank; axis++) {
        index = index * shape.sizes[axis] + position[axis];
    }
    return index;
}

bool has_shape(const tn_value *value, test_shape shape) {
    tn_value_info info;
    tn_value_describe(value, &info);
    bool same = info.rank == shape.rank;
    for (int axis = 0; same && axis < shape.rank; axis++) {
        same = info.dims[axis].size == shape.sizes[axis];
    }
    return same;
}

/* The same elements, with the axes in a random order in memory and some of them backwards. */
static tn_tensor *scrambled(const tn_tensor *tensor) {
    tn_tensor *storage = zero_tensor(tensor->desc.dtype, shape_of(tensor));
    if (element_count(tensor) == 0) {
        return storage;
    }
    tn_tensor_desc desc = storage->desc;
    int64_t stride = 1;
    int64_t offset = 0;
    int64_t first = random_int(0, TN_MAX_RANK);
    for (int i = desc.rank - 1; i >= 0; i--) {
        int64_t axis = (first + i) % desc.rank;
        bool backwards = random_int(0, 3) == 0;
        desc.strides[axis] = backwards ? -stride : stride;
        offset += backwards ? (desc.shape[axis] - 1) * stride : 0;
        stride *= desc.shape[axis];
    }
    desc.data = (char *)desc.data + (size_t)offset * tn_dtype_bits(desc.dtype) / 8;
    CHECK_OK(tn_tensor_copy_to(tensor, &desc));
    tn_tensor *view = NULL;
    CHECK_OK(tn_tensor_wrap(&desc, true, (tn_callback_once){0}, &view));
    return pool_tensor(view);
}

void check_gives(const char *file, int line, test_node node, test_tensors inputs,
                 const tn_tensor *expected) {
    for (int form = 0; form < 4; form++) {
        node.dynamic = form == 1;
        node.constants = form == 2 ? ~0U : 0;
        for (size_t i = 0; form == 3 && i < inputs.count; i++) {
            inputs.at[i] = inputs.at[i] ? scrambled(inputs.at[i]) : NULL;
        }
        test_tensors outputs;
        check_status(file, line, try_run_node(node, inputs, &outputs), TN_OK, "");
        check_close(file, line, outputs.at[outputs.count - 1], expected, 0);
    }
}

void check_refuses(const char *file, int line, test_node node, test_tensors inputs,
                   tn_status status, const char *text) {
    node.dynamic = true;
    check_status(file, line, try_run_node(node, inputs, NULL), status, text);
    node.constants = ~0U;
    check_status(file, line, try_run_node(node, inputs, NULL), status, text);
}
