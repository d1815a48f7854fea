/* Planning a step's output as the continuation of a growing state, in the state's own memory. What
 * the state holds is not touched, so other steps may still read it, and a failed run loses nothing.
 */
#include "exec/planner.h"

#include <string.h>

/* The place of a graph input among the segment's imports, or TN_NONE. */
static size_t find_import(const tn_plan_request *request, const tn_value *input) {
    for (size_t i = 0; i < request->segment->import_count; i++) {
        if (request->segment->imports[i] == input) {
            return i;
        }
    }
    return TN_NONE;
}

tn_status tn_planner_extend_state(tn_planner *planner, const tn_call *call, size_t output,
                                  tn_placed *placed) {
    const tn_plan_request *request = planner->request;
    const tn_node *node = call->node;
    size_t extended = node->op->extended_input ? node->op->extended_input(output) : TN_NONE;
    if (!request->states->grows || extended >= node->input_count || !node->inputs[extended]) {
        return TN_OK;
    }
    const tn_value *past = node->inputs[extended];
    const tn_value_role *role = &request->program->roles[past->id];
    bool is_input = !past->producer && !past->constant;
    const tn_state *state = is_input ? tn_state_of_input(request->states, role->slot) : NULL;
    if (!state || state->grown != node->outputs[output] || role->decides_shapes ||
        planner->target->backend || !tn_state_is_extended_by(state, &placed->desc)) {
        return TN_OK;
    }
    TN_TRY(tn_state_check_next(state, &placed->desc));
    memcpy(placed->desc.strides, state->desc.strides, sizeof placed->desc.strides);
    memcpy(call->outputs[output].strides, state->desc.strides, sizeof placed->desc.strides);
    placed->buffer->outer = find_import(request, past);
    placed->buffer->state = state;
    return TN_OK;
}

bool tn_is_in_state(const tn_placed *placed, const tn_state *state) {
    return placed->buffer && placed->buffer->state == state && placed->offset == 0 &&
           tn_state_is_extended_by(state, &placed->desc) &&
           tn_desc_same_strides(&placed->desc, &state->desc);
}
