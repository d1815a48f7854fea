/* NonZero: the indices of the elements that are not zero, in row-major order, one row per axis. */
#include "ops/checks.h"
#include "tensor/convert.h"

enum {
    BLOCK = 256
};

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = TN_I64;
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    TN_TRY(tn_set_rank(&call->outputs[0], 2));
    call->outputs[0].shape[0] = call->inputs[0].rank;
    return TN_OK;
}

static int64_t flag_block(const tn_tensor_desc *x, int64_t first, int64_t end, uint8_t *flags) {
    int64_t length = tn_min(BLOCK, end - first);
    tn_convert(TN_BOOL, flags, x->dtype, tn_desc_element(x, first), length);
    return length;
}

static int64_t count_non_zero(const tn_tensor_desc *x) {
    int64_t found = 0;
    for (int64_t done = 0, count = tn_desc_count(x); done < count; done += BLOCK) {
        uint8_t flags[BLOCK];
        int64_t length = flag_block(x, done, count, flags);
        uint16_t in_block = 0;
        for (int64_t i = 0; i < length; i++) {
            in_block += flags[i] != 0;
        }
        found += in_block;
    }
    return found;
}

/* Stores as many as there is room for: another thread of the caller may have changed x since they
 * were counted. */
static void store_positions(const tn_tensor_desc *x, int64_t *positions, int64_t room) {
    for (int64_t done = 0, count = tn_desc_count(x); done < count; done += BLOCK) {
        uint8_t flags[BLOCK];
        int64_t picked[BLOCK];
        int64_t found = 0;
        for (int64_t i = 0, length = flag_block(x, done, count, flags); i < length; i++) {
            picked[found] = done + i;
            found += flags[i] != 0;
        }
        found = tn_min(found, room);
        memcpy(positions, picked, (size_t)found * sizeof *picked);
        positions += found;
        room -= found;
    }
    memset(positions, 0, (size_t)room * sizeof *positions);
}

/* Takes the last axis out of ascending positions, with a division only where they change rows. */
static void split_positions(int64_t *positions, int64_t *rows, int64_t count, int64_t size) {
    for (int64_t i = 0, row = 0; i < count; i++) {
        if ((uint64_t)(positions[i] - row * size) >= (uint64_t)size) {
            row = positions[i] / size;
        }
        rows[i] = row;
        positions[i] -= row * size;
    }
}

static tn_status run(const tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    tn_tensor *y = call->results[0];
    int64_t count = count_non_zero(x);
    TN_TRY(tn_tensor_resize(y, 2, (int64_t[]){x->rank, count}));
    if (x->rank == 0 || count == 0) {
        return TN_OK;
    }
    int64_t *indices = y->desc.data;
    store_positions(x, indices + (x->rank - 1) * count, count);
    for (int axis = x->rank - 1; axis > 0; axis--) {
        split_positions(indices + axis * count, indices + (axis - 1) * count, count,
                        x->shape[axis]);
    }
    return TN_OK;
}

static const tn_algorithm algorithms[] = {
    {.name = "two_passes", .flags = TN_ALGORITHM_NAIVE, .run = run},
    {0},
};

const tn_op tn_non_zero_ops[] = {
    {.name = "NonZero",
     .first_opset = 9,
     .flags = TN_OP_DATA_DEPENDENT_SHAPE,
     .min_inputs = 1,
     .max_inputs = 1,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
