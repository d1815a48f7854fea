/* Pad, Tile and Trilu. */
#include "support/movement.h"

enum {
    CONSTANT,
    EDGE,
    REFLECT,
    WRAP
};
enum {
    FILLER = 251
};

/* Where a position relative to the start of an axis reads from, or -1 for the constant. */
static int64_t source_of(int mode, int64_t position, int64_t size) {
    while (position < 0 || position >= size) {
        bool before = position < 0;
        if (mode == CONSTANT) {
            return -1;
        }
        if (mode == EDGE || size == 1) {
            position = before ? 0 : size - 1;
        } else if (mode == REFLECT) {
            position = before ? -position : 2 * (size - 1) - position;
        } else {
            position += before ? size : -size;
        }
    }
    return position;
}

static tn_tensor *padded(const tn_tensor *x, int mode, const int64_t *pads) {
    test_shape shape = shape_of(x);
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.sizes[axis] += pads[axis] + pads[shape.rank + axis];
    }
    tn_tensor *y = zero_tensor(x->desc.dtype, shape);
    for (int64_t i = 0; i < element_count(y); i++) {
        int64_t position[TN_MAX_RANK];
        split_index(shape, i, position);
        bool inside = true;
        for (int axis = 0; axis < shape.rank; axis++) {
            position[axis] = source_of(mode, position[axis] - pads[axis], x->desc.shape[axis]);
            inside = inside && position[axis] >= 0;
        }
        set_element(y, i, inside ? get_element(x, join_index(shape_of(x), position)) : FILLER);
    }
    return y;
}

static void test_pad_at_random(void) {
    static const char *const modes[] = {"constant", "edge", "reflect", "wrap"};
    for (int round = 0; round < 200; round++) {
        int mode = round % 4;
        test_shape shape = random_shape(0, 3, mode == CONSTANT ? 0 : 1, 4);
        tn_tensor *x = counting_tensor(random_movable_type(), shape);
        int64_t pads[2 * TN_MAX_RANK] = {0};
        for (int axis = 0; axis < shape.rank; axis++) {
            pads[axis] = random_int(mode == CONSTANT ? -6 : 0, 9);
            int64_t left = shape.sizes[axis] + pads[axis];
            pads[shape.rank + axis] = random_int(mode == CONSTANT ? -left : 0, 9);
        }
        test_tensors inputs = TENSORS(x, i64_vector(pads, 2 * (size_t)shape.rank),
                                      TENSOR(x->desc.dtype, SCALAR, FILLER));
        CHECK_GIVES(NODE("Pad", ATTRIBUTES(STRING("mode", modes[mode]))), inputs,
                    padded(x, mode, pads));
        release_tensors();
    }
}

static void test_pad_forms(void) {
    test_node edge = NODE("Pad", ATTRIBUTES(STRING("mode", "edge")));
    tn_tensor *x = COUNTING(1, 3);
    CHECK_GIVES(
        NODE("Pad", ATTRIBUTES(INTS("pads", 0, 1, 0, -1), FLOAT("value", 1.5F)), .opset = 7),
        TENSORS(counting_tensor(TN_F16, SHAPE(1, 3))), TENSOR(TN_F16, SHAPE(1, 3), 1.5, 0, 1));
    CHECK_GIVES(NODE("Pad"), TENSORS(x, I64_VECTOR(0, 1), NULL, TENSOR(TN_I32, SHAPE(1), -1)),
                TENSOR(TN_F32, SHAPE(1, 4), 0, 1, 2, 0));
    CHECK_GIVES(NODE("Pad", ATTRIBUTES(STRING("mode", "wrap"))),
                TENSORS(x, I64_VECTOR(0, -1, 0, 2)), TENSOR(TN_F32, SHAPE(1, 4), 1, 2, 1, 2));
    CHECK_GIVES(edge, TENSORS(COUNTING(0, 3), I64_VECTOR(0, 1, 0, 1)), COUNTING(0, 5));
    CHECK_REFUSES(edge, TENSORS(COUNTING(0), I64_VECTOR(1, 1)), TN_SHAPE_MISMATCH, "no elements");
    CHECK_REFUSES(edge, TENSORS(x, I64_VECTOR(1, 1)), TN_SHAPE_MISMATCH, "two per axis");
    CHECK_REFUSES(edge, TENSORS(x, I64_VECTOR(0, -2, 0, -2)), TN_SHAPE_MISMATCH, "remove more");
    CHECK_REFUSES(edge, TENSORS(x, I64_VECTOR(0, INT64_MAX, 0, INT64_MIN)), TN_LIMIT_EXCEEDED,
                  "too large");
    CHECK_REFUSES(NODE("Pad"), TENSORS(x, I64_VECTOR(0, 1, 0, 1), COUNTING(0)), TN_SHAPE_MISMATCH,
                  "single");
    CHECK_REFUSES(NODE("Pad", ATTRIBUTES(STRING("mode", "mirror"))),
                  TENSORS(x, I64_VECTOR(0, 0, 0, 0)), TN_INVALID_MODEL, "'mirror'");
}

static void test_tile(void) {
    for (int round = 0; round < 40; round++) {
        test_shape shape = round ? random_shape(0, 4, 1, 3) : SHAPE(2, 1, 1, 2, 1, 1, 1, 2);
        tn_tensor *x = counting_tensor(random_movable_type(), shape);
        int64_t repeats[TN_MAX_RANK] = {0};
        int64_t pads[2 * TN_MAX_RANK] = {0};
        for (int axis = 0; axis < shape.rank; axis++) {
            repeats[axis] = round ? random_int(0, 5) : 2;
            pads[shape.rank + axis] = (repeats[axis] - 1) * shape.sizes[axis];
        }
        CHECK_GIVES(NODE("Tile"), TENSORS(x, i64_vector(repeats, (size_t)shape.rank)),
                    padded(x, WRAP, pads));
        release_tensors();
    }
    tn_tensor *x = COUNTING(3);
    CHECK_REFUSES(NODE("Tile"), TENSORS(x, I64_VECTOR(1, 1)), TN_SHAPE_MISMATCH, "one per axis");
    CHECK_REFUSES(NODE("Tile"), TENSORS(x, I64_VECTOR(-1)), TN_INVALID_ARGUMENT, "is -1");
    CHECK_REFUSES(NODE("Tile"), TENSORS(x, I64_VECTOR(INT64_MAX)), TN_LIMIT_EXCEEDED, "too large");
}

static void test_trilu(void) {
    const int64_t diagonals[] = {INT64_MIN, -3, -2, -1, 0, 1, 3, 4, INT64_MAX};
    for (size_t round = 0; round < 2 * sizeof diagonals / sizeof *diagonals; round++) {
        bool upper = round % 2;
        int64_t k = diagonals[round / 2];
        tn_tensor *x = uniform_tensor(random_movable_type(), SHAPE(2, 3, 4), 1, 100);
        tn_tensor *expected = zero_tensor(x->desc.dtype, shape_of(x));
        for (int64_t i = 0; i < element_count(x); i++) {
            int64_t distance = i % 4 - i / 4 % 3;
            set_element(expected, i,
                        (upper ? distance >= k : distance <= k) ? get_element(x, i) : 0);
        }
        CHECK_GIVES(NODE("Trilu", ATTRIBUTES(INT("upper", upper))), TENSORS(x, I64_VECTOR(k)),
                    expected);
    }
    CHECK_REFUSES(NODE("Trilu"), TENSORS(COUNTING(3)), TN_SHAPE_MISMATCH, "rank 1");
    CHECK_REFUSES(NODE("Trilu"), TENSORS(COUNTING(3, 3), NO_INTS), TN_SHAPE_MISMATCH, "single");
}

int main(void) {
    test_pad_at_random();
    test_pad_forms();
    test_tile();
    test_trilu();
    release_tensors();
    return 0;
}
