/* Unique. A hash table finds the distinct slices, and only those are sorted. As in NumPy, the two
 * zeros are one value, and so are all NaNs, which come last. */
#include "base/hash.h"
#include "kernels/gather.h"
#include "kernels/ranking.h"
#include "ops/checks.h"
#include "ops/packed_weights.h"
#include "tensor/convert.h"

#include <stdlib.h>

enum {
    VALUES,
    FIRSTS,
    INVERSE,
    COUNTS,
    OUTPUTS
};

/* A distinct slice. */
typedef struct group {
    uint64_t head; /* its first key */
    const uint64_t *keys;
    int64_t length;
    int64_t first; /* its first position */
    int64_t count;
} group;

typedef struct unique_state {
    int axis;
    int64_t slices;
    int64_t length; /* of a slice */
    size_t keys_offset;
    size_t groups_offset;
    size_t numbers_offset; /* per slice, the first position of its group */
    size_t table_offset;   /* of 2 * slices + 1 */
} unique_state;

static tn_status infer_types(tn_call *call) {
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].dtype = i == VALUES ? call->inputs[0].dtype : TN_I64;
    }
    return TN_OK;
}

/* The input, flattened if there is no axis. */
static tn_status read_input(const tn_call *call, tn_tensor_desc *x, int *axis) {
    *x = call->inputs[0];
    if (!tn_node_attribute(call->node, "axis")) {
        x->shape[0] = tn_known_extent(x, 0, x->rank);
        x->strides[0] = 1;
        x->rank = 1;
    }
    return tn_normalize_axis(tn_node_int(call->node, "axis", 0), x->rank, axis);
}

static tn_status infer_shapes(tn_call *call) {
    tn_tensor_desc x;
    int axis = 0;
    TN_TRY(read_input(call, &x, &axis));
    x.shape[axis] = TN_UNKNOWN;
    tn_copy_shape(&call->outputs[VALUES], &x);
    for (size_t i = FIRSTS; i < call->output_count; i++) {
        TN_TRY(tn_set_rank(&call->outputs[i], 1));
    }
    return TN_OK;
}

static tn_status prepare(tn_call *call) {
    unique_state *state = call->state;
    tn_tensor_desc x;
    TN_TRY(read_input(call, &x, &state->axis));
    size_t slices = (size_t)(state->slices = x.shape[state->axis]);
    state->length = slices > 0 ? tn_desc_count(&x) / state->slices : 0;
    state->keys_offset = tn_reserve_bytes(call, (size_t)tn_desc_count(&x) * sizeof(uint64_t));
    state->groups_offset = tn_reserve_bytes(call, slices * sizeof(group));
    state->numbers_offset = tn_reserve_bytes(call, slices * sizeof(int64_t));
    state->table_offset = tn_reserve_bytes(call, (2 * slices + 1) * sizeof(int64_t));
    return TN_OK;
}

static void *room_at(const tn_call *call, size_t offset) {
    return tn_workspace_floats(call, offset);
}

/* Stores each slice as a run of numbers that compare as its elements do. */
static void make_keys(const tn_call *call, const tn_tensor_desc *x, uint64_t *keys) {
    const unique_state *state = call->state;
    tn_tensor_desc wide = *x;
    wide.dtype = tn_wide_type(x->dtype);
    wide.data = keys;
    for (int axis = 0; axis < x->rank; axis++) {
        wide.strides[axis] = axis == state->axis ? state->length
                             : axis < state->axis
                                 ? tn_desc_extent(x, axis + 1, x->rank) / state->slices
                                 : tn_desc_extent(x, axis + 1, x->rank);
    }
    tn_convert_tensor(call->threads, &wide, x);
    for (int64_t done = 0, all = tn_desc_count(x); done < all; done += TN_BLOCK) {
        tn_block block;
        int64_t count = tn_min(TN_BLOCK, all - done);
        memcpy(&block, keys + done, (size_t)count * sizeof *keys);
        for (int64_t i = 0; i < count; i++) {
            keys[done + i] = tn_order_key(&block, i, wide.dtype);
        }
    }
}

static int compare(const void *first, const void *second) {
    const group *a = first;
    const group *b = second;
    uint64_t left = a->head;
    uint64_t right = b->head;
    for (int64_t i = 1; left == right && i < a->length; i++) {
        left = a->keys[i];
        right = b->keys[i];
    }
    return (left > right) - (left < right);
}

/* Lists the groups in the order of their first slices, and gives their number. */
static int64_t find_groups(const tn_call *call, group *groups, int64_t *numbers) {
    const unique_state *state = call->state;
    const uint64_t *keys = room_at(call, state->keys_offset);
    int64_t *table = room_at(call, state->table_offset); /* each group's number, plus one */
    uint64_t size = 2 * (uint64_t)state->slices + 1;
    /* No data collides on every run. The result does not depend on it. */
    uint64_t salt = tn_now_ns();
    int64_t found = 0;
    memset(table, 0, size * sizeof *table);
    for (int64_t slice = 0; slice < state->slices; slice++, keys += state->length) {
        group next = {state->length > 0 ? keys[0] : 0, keys, state->length, slice, 0};
        uint64_t hash = salt;
        for (int64_t i = 0; i < state->length; i++) {
            hash = tn_mix_bits(hash + keys[i]);
        }
        uint64_t slot = hash % size;
        while (table[slot] && compare(&groups[table[slot] - 1], &next) != 0) {
            slot = slot + 1 < size ? slot + 1 : 0;
        }
        if (!table[slot]) {
            groups[found] = next;
            table[slot] = ++found;
        }
        group *own = &groups[table[slot] - 1];
        own->count++;
        numbers[slice] = own->first;
    }
    return found;
}

static tn_status store_list(const tn_call *call, size_t output, const int64_t *list,
                            int64_t count) {
    tn_tensor *result = output < call->output_count ? call->results[output] : NULL;
    if (result) {
        TN_TRY(tn_tensor_resize(result, 1, &count));
        tn_convert(TN_I64, result->desc.data, TN_I64, list, count);
    }
    return TN_OK;
}

static tn_status run(const tn_call *call) {
    const unique_state *state = call->state;
    group *groups = room_at(call, state->groups_offset);
    int64_t *numbers = room_at(call, state->numbers_offset);
    tn_tensor_desc x;
    int axis = 0;
    TN_TRY(read_input(call, &x, &axis));
    if (state->length > 0) {
        make_keys(call, &x, room_at(call, state->keys_offset));
    }
    int64_t count = find_groups(call, groups, numbers);
    if (tn_node_int(call->node, "sorted", 1) != 0) {
        qsort(groups, (size_t)count, sizeof *groups, compare);
    }

    /* The table's room now holds each list in turn. */
    int64_t *list = room_at(call, state->table_offset);
    for (int64_t i = 0; i < count; i++) {
        list[groups[i].first] = i;
    }
    for (int64_t slice = 0; slice < state->slices; slice++) {
        numbers[slice] = list[numbers[slice]];
    }
    TN_TRY(store_list(call, INVERSE, numbers, state->slices));
    for (int64_t i = 0; i < count; i++) {
        list[i] = groups[i].first;
        list[count + i] = groups[i].count;
    }
    TN_TRY(store_list(call, FIRSTS, list, count));
    TN_TRY(store_list(call, COUNTS, list + count, count));

    tn_tensor *y = call->results[VALUES];
    tn_tensor_desc picked = x;
    picked.shape[axis] = count;
    TN_TRY(tn_tensor_resize(y, picked.rank, picked.shape));
    tn_tensor_desc firsts = {.dtype = TN_I64, .rank = 1, .data = list, .shape = {count}};
    if (state->length > 0) {
        tn_gather(call->threads, (tn_gather_job){&x, &firsts, &y->desc, axis});
    }
    return TN_OK;
}

static const tn_attribute_spec attributes[] = {
    {.name = "axis", .type = TN_ATTRIBUTE_INT},
    {.name = "sorted", .type = TN_ATTRIBUTE_INT},
    {0},
};

static const tn_algorithm algorithms[] = {
    {.name = "hash",
     .flags = TN_ALGORITHM_NAIVE,
     .state_size = sizeof(unique_state),
     .prepare = prepare,
     .run = run},
    {0},
};

const tn_op tn_unique_ops[] = {
    {.name = "Unique",
     .first_opset = 11,
     .flags = TN_OP_DATA_DEPENDENT_SHAPE,
     .min_inputs = 1,
     .max_inputs = 1,
     .max_outputs = OUTPUTS,
     .attributes = attributes,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
