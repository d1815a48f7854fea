/* Gather, GatherElements and GatherND, against their definitions element by element. */
#include "support/movement.h"

static tn_tensor *random_indices(test_shape shape, int64_t size) {
    return uniform_tensor(random_int(0, 1) ? TN_I32 : TN_I64, shape, (double)-size, (double)size);
}

static int64_t index_at(const tn_tensor *indices, int64_t i, int64_t size) {
    return ((int64_t)get_element(indices, i) + size) % size;
}

/* Puts `inserted` in place of `removed` axes. */
static test_shape splice(test_shape shape, int axis, int removed, test_shape inserted) {
    test_shape result = shape;
    result.rank += inserted.rank - removed;
    for (int i = axis; i < result.rank; i++) {
        result.sizes[i] = i < axis + inserted.rank ? inserted.sizes[i - axis]
                                                   : shape.sizes[i - inserted.rank + removed];
    }
    return result;
}

static void check_gather(test_shape shape, int axis, test_shape picked, size_t threads) {
    tn_tensor *x = uniform_tensor(random_movable_type(), shape, 0, 250);
    tn_tensor *indices = random_indices(picked, shape.sizes[axis]);
    tn_tensor *y = zero_tensor(x->desc.dtype, splice(shape, axis, 1, picked));
    for (int64_t i = 0; i < element_count(y); i++) {
        test_shape position = shape_of(y);
        split_index(shape_of(y), i, position.sizes);
        int64_t index =
            index_at(indices, join_index(picked, position.sizes + axis), shape.sizes[axis]);
        set_element(
            y, i,
            get_element(
                x, join_index(shape, splice(position, axis, picked.rank, SHAPE(index)).sizes)));
    }
    CHECK_GIVES(NODE("Gather", ATTRIBUTES(INT("axis", axis - shape.rank * random_int(0, 1))),
                     .options = OPTIONS(.threads = threads)),
                TENSORS(x, indices), y);
}

static void check_gather_elements(test_shape shape, int axis) {
    tn_tensor *x = uniform_tensor(random_movable_type(), shape, 0, 250);
    test_shape picked = shape;
    for (int i = 0; i < shape.rank; i++) {
        picked.sizes[i] = random_int(1, i == axis ? 6 : shape.sizes[i]);
    }
    tn_tensor *indices = random_indices(picked, shape.sizes[axis]);
    tn_tensor *y = zero_tensor(x->desc.dtype, picked);
    for (int64_t i = 0; i < element_count(y); i++) {
        int64_t position[TN_MAX_RANK];
        split_index(picked, i, position);
        position[axis] = index_at(indices, i, shape.sizes[axis]);
        set_element(y, i, get_element(x, join_index(shape, position)));
    }
    CHECK_GIVES(NODE("GatherElements", ATTRIBUTES(INT("axis", axis))), TENSORS(x, indices), y);
}

static void check_gather_nd(test_shape shape, int batch) {
    tn_tensor *x = uniform_tensor(random_movable_type(), shape, 0, 250);
    test_shape tuple = {.rank = (int32_t)random_int(1, shape.rank - batch)};
    test_shape picked = random_shape(0, 2, 1, 3);
    test_shape tuples = splice(shape, batch, shape.rank - batch, picked);
    tn_tensor *indices = zero_tensor(TN_I64, splice(tuples, tuples.rank, 0, SHAPE(tuple.rank)));
    for (int64_t i = 0; i < element_count(indices); i++) {
        int64_t size = shape.sizes[batch + i % tuple.rank];
        set_element(indices, i, (double)random_int(-size, size - 1));
    }
    tn_tensor *y = zero_tensor(x->desc.dtype, splice(shape, batch, tuple.rank, picked));
    for (int64_t i = 0; i < element_count(y); i++) {
        test_shape position = shape_of(y);
        split_index(shape_of(y), i, position.sizes);
        for (int j = 0; j < tuple.rank; j++) {
            tuple.sizes[j] = index_at(indices, join_index(tuples, position.sizes) * tuple.rank + j,
                                      shape.sizes[batch + j]);
        }
        set_element(
            y, i,
            get_element(x, join_index(shape, splice(position, batch, picked.rank, tuple).sizes)));
    }
    CHECK_GIVES(NODE("GatherND", ATTRIBUTES(INT("batch_dims", batch))), TENSORS(x, indices), y);
}

static void test_refusals(void) {
    tn_tensor *x = COUNTING(2, 3);
    test_node gather = NODE("Gather");
    test_node elements = NODE("GatherElements");
    test_node tuples = NODE("GatherND");
    CHECK_REFUSES(gather, TENSORS(x, I64_VECTOR(0, 2)), TN_INVALID_ARGUMENT,
                  "index 2 is out of range for axis 0, which has size 2");
    CHECK_REFUSES(gather, TENSORS(x, I64_VECTOR(-3)), TN_INVALID_ARGUMENT, "index -3");
    CHECK_REFUSES(gather, TENSORS(x, I64_VECTOR(INT64_MIN)), TN_INVALID_ARGUMENT, "out of range");
    CHECK_REFUSES(gather, TENSORS(COUNTING(0, 3), I64_VECTOR(0)), TN_INVALID_ARGUMENT, "size 0");
    CHECK_REFUSES(gather, TENSORS(x, COUNTING(1)), TN_TYPE_MISMATCH, "f32");
    CHECK_REFUSES(gather, TENSORS(F32_SCALAR(1), I64_VECTOR(0)), TN_SHAPE_MISMATCH, "rank 0");
    CHECK_REFUSES(gather, TENSORS(x, zero_tensor(TN_I64, SHAPE(1, 1, 1, 1, 1, 1, 1, 1))),
                  TN_LIMIT_EXCEEDED, "rank 9");
    CHECK_REFUSES(elements, TENSORS(x, TENSOR(TN_I32, SHAPE(1, 1), 2)), TN_INVALID_ARGUMENT,
                  "index 2");
    CHECK_REFUSES(elements, TENSORS(x, zero_tensor(TN_I64, SHAPE(1, 4))), TN_SHAPE_MISMATCH,
                  "size 4");
    CHECK_REFUSES(elements, TENSORS(x, I64_VECTOR(0)), TN_SHAPE_MISMATCH, "rank 1");
    CHECK_REFUSES(tuples, TENSORS(x, I64_VECTOR(1, 3)), TN_INVALID_ARGUMENT, "axis 1");
    CHECK_REFUSES(tuples, TENSORS(x, I64_VECTOR(0, 0, 0)), TN_SHAPE_MISMATCH, "3 coordinates");
    CHECK_REFUSES(NODE("GatherND", ATTRIBUTES(INT("batch_dims", 1))),
                  TENSORS(x, zero_tensor(TN_I64, SHAPE(3, 1))), TN_SHAPE_MISMATCH, "batch axis 0");
    CHECK_REFUSES(NODE("GatherND", ATTRIBUTES(INT("batch_dims", -1))), TENSORS(x, I64_VECTOR(0)),
                  TN_SHAPE_MISMATCH, "batch_dims");
}

int main(void) {
    for (int round = 0; round < 100; round++) {
        test_shape shape = random_shape(1, 4, 1, 4);
        int axis = (int)random_int(0, shape.rank - 1);
        check_gather(shape, axis, random_shape(0, 2, 0, 3), 1);
        check_gather_elements(shape, axis);
        check_gather_nd(shape, axis);
        release_tensors();
    }
    /* Large enough for threads to start in the middle of the indices. */
    check_gather(SHAPE(3, 50, 64), 1, SHAPE(701), 3);
    test_refusals();
    release_tensors();
    return 0;
}
