#include "tensor/iterate.h"

#include "base/checked.h"

#include <string.h>

/* The operand's step along an axis of `first` that is longer than one. */
static int64_t broadcast_step(const tn_tensor_desc *operand, const tn_tensor_desc *first,
                              int axis) {
    int own = axis - (first->rank - operand->rank);
    if (own < 0 || operand->shape[own] == 1) {
        return 0;
    }
    return operand->strides[own] * (int64_t)tn_dtype_size(operand->dtype);
}

void tn_iteration_init(tn_iteration *iteration, const tn_tensor_desc *const *operands, int count) {
    const tn_tensor_desc *first = operands[0];
    int order[TN_MAX_RANK];
    tn_desc_memory_order(first, order);
    iteration->operand_count = count;
    iteration->count = tn_desc_count(first);
    int rank = 0;
    for (int i = 0; i < first->rank && iteration->count > 0; i++) {
        int64_t size = first->shape[order[i]];
        if (size == 1) {
            continue;
        }
        int64_t steps[TN_MAX_OPERANDS] = {0};
        bool merges = rank > 0;
        for (int k = 0; k < count; k++) {
            steps[k] = broadcast_step(operands[k], first, order[i]);
            merges = merges && iteration->steps[rank - 1][k] == steps[k] * size;
        }
        if (merges) {
            iteration->shape[rank - 1] *= size;
        } else {
            iteration->shape[rank++] = size;
        }
        memcpy(iteration->steps[rank - 1], steps, sizeof steps);
    }
    if (rank == 0) {
        iteration->shape[rank++] = iteration->count;
        for (int k = 0; k < TN_MAX_OPERANDS; k++) {
            iteration->steps[0][k] = k < count ? (int64_t)tn_dtype_size(operands[k]->dtype) : 0;
        }
    }
    iteration->rank = rank;
}

static inline void advance(const tn_iteration *iteration, char **addresses, int axis,
                           int64_t distance) {
    for (int k = 0; k < iteration->operand_count; k++) {
        addresses[k] += distance * iteration->steps[axis][k];
    }
}

void tn_iteration_locate(const tn_iteration *iteration, void *const *data, int64_t element,
                         char **addresses, int64_t index[TN_MAX_RANK]) {
    for (int k = 0; k < iteration->operand_count; k++) {
        addresses[k] = data[k];
    }
    for (int axis = iteration->rank - 1; axis >= 0; axis--) {
        index[axis] = 0;
        if (element > 0) {
            index[axis] = element % iteration->shape[axis];
            element /= iteration->shape[axis];
            advance(iteration, addresses, axis, index[axis]);
        }
    }
}

void tn_iterate_range(const tn_iteration *iteration, void *const *data, int64_t begin, int64_t end,
                      tn_run_function function, void *argument) {
    if (begin >= end) {
        return;
    }
    char *addresses[TN_MAX_OPERANDS] = {0};
    int64_t index[TN_MAX_RANK] = {0};
    tn_iteration_locate(iteration, data, begin, addresses, index);
    const int inner = (int)tn_max(iteration->rank - 1, 0);
    int64_t left = end - begin;
    for (;;) {
        int64_t length = tn_min(left, iteration->shape[inner] - index[inner]);
        function(argument, addresses, iteration->steps[inner], length);
        left -= length;
        if (left == 0) {
            return;
        }
        int axis = inner;
        for (; axis > 0 && (axis == inner || index[axis] + 1 == iteration->shape[axis]); axis--) {
            if (index[axis] != 0) {
                advance(iteration, addresses, axis, -index[axis]);
                index[axis] = 0;
            }
        }
        index[axis]++;
        advance(iteration, addresses, axis, 1);
    }
}

typedef struct walk {
    const tn_iteration *iteration;
    void *const *data;
    tn_run_function function;
    void *argument;
} walk;

static void walk_range(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    const walk *self = argument;
    tn_iterate_range(self->iteration, self->data, begin, end, self->function, self->argument);
}

void tn_iterate(const tn_threads *threads, const tn_iteration *iteration, void *const *data,
                int64_t grain, tn_run_function function, void *argument) {
    walk self = {iteration, data, function, argument};
    tn_parallel_ranges(threads, iteration->count, grain, walk_range, &self);
}
