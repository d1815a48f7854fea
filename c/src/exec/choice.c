#include "exec/choice.h"

#include "graph/evaluate.h"
#include "tenon/handle.h"

tn_status tn_workspace_needed(const tn_target *target, const tn_choice *choice,
                              const tn_algorithm *algorithm, size_t *bytes) {
    tn_eager eager = {0};
    tn_status status = tn_eager_prepare(&eager, target, choice->call, choice->outputs, algorithm);
    *bytes = eager.workspace_size;
    tn_eager_free(&eager, target);
    return status;
}

tn_status tn_choose_algorithm(const tn_target *target, const tn_choice *choice,
                              const tn_algorithm **chosen) {
    const tn_call *call = choice->call;
    bool limited = choice->workspace_limit != SIZE_MAX;
    if (!limited && !target->tuning) {
        *chosen = tn_call_select(call, choice->algorithms);
        return TN_OK;
    }
    const tn_algorithm *candidates[TN_MAX_ALGORITHMS];
    size_t count = 0;
    *chosen = NULL;
    for (const tn_algorithm *algorithm = choice->algorithms;
         algorithm && algorithm->name && count < TN_MAX_ALGORITHMS; algorithm++) {
        if (!tn_algorithm_is_usable(algorithm, call)) {
            continue;
        }
        size_t bytes = 0;
        TN_TRY(limited ? tn_workspace_needed(target, choice, algorithm, &bytes) : TN_OK);
        if (bytes > choice->workspace_limit) {
            continue;
        }
        if (!(algorithm->flags & TN_ALGORITHM_NOT_REPRODUCIBLE) &&
            (!*chosen || tn_algorithm_rank(algorithm, call) < tn_algorithm_rank(*chosen, call))) {
            *chosen = algorithm;
        }
        if (!(algorithm->flags & TN_ALGORITHM_NAIVE)) {
            candidates[count++] = algorithm;
        }
    }
    if (!target->tuning || count < 2 || tn_call_outputs_empty(call)) {
        return TN_OK;
    }
    return tn_find_fastest(target, choice, candidates, count, chosen);
}
