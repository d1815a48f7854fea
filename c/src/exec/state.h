/* The outputs that a runner carries to its inputs. A run asks for them after the caller's, and only
 * its success changes what they hold. */
#ifndef TN_EXEC_STATE_H
#define TN_EXEC_STATE_H

#include "exec/block.h"
#include "exec/program.h"
#include "tenon/state.h"

typedef struct tn_state {
    tn_state_info info; /* with the model's own names */
    size_t input;       /* indices of the graph's */
    size_t output;
    const tn_value *grown; /* what a step can write after the input's elements, or null */

    /* If it grows, its strides are those of its limit. */
    tn_tensor_desc desc;
    tn_block block;
    bool settled; /* a run or the caller has set it since the last reset */

    /* During a run: its next value, or null, and the memory of that unless it is in place. */
    const tn_tensor_desc *next;
    tn_block *next_block;
} tn_state;

/* A zeroed one is empty. */
typedef struct tn_states {
    tn_state *items;
    size_t count;
    bool grows;
    tn_state **by_input; /* with null for the others */
    bool *carried;       /* by output */
    /* During a run: those that it computes, which are its results from `first_result` on. */
    tn_state **results;
    size_t result_count;
    size_t first_result;
} tn_states;

static inline tn_state *tn_state_of_input(const tn_states *states, size_t input) {
    return states->count > 0 ? states->by_input[input] : NULL;
}

/* `result` may be TN_NONE. */
static inline tn_state *tn_state_of_result(const tn_states *states, size_t result) {
    size_t index = result - states->first_result;
    return result != TN_NONE && index < states->result_count ? states->results[index] : NULL;
}

/* Adds a state whose info, input and output are set and checked. */
tn_status tn_states_add(tn_runner *runner, const tn_state *state);

/* Drops all but the first `count`. */
void tn_states_drop(tn_runner *runner, size_t count);

/* Gives a state a copy of `value`, which fits its input. */
tn_status tn_state_set(tn_runner *runner, tn_state *state, const tn_tensor_desc *value);

/* Once a run has the caller's inputs and outputs: adds the states to both. */
tn_status tn_states_begin_run(tn_runner *runner);

/* Fails unless the state can take this as its next value. */
tn_status tn_state_check_next(const tn_state *state, const tn_tensor_desc *next);

/* Whether `next` has a growing state's shape, but for the axis along which it grows. */
bool tn_state_is_extended_by(const tn_state *state, const tn_tensor_desc *next);

/* Takes the next values, once a run has succeeded. */
void tn_states_commit(tn_runner *runner);

#endif
