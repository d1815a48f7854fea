/* Choosing among an operator's algorithms, for models and for the handle alike. */
#ifndef TN_EXEC_CHOICE_H
#define TN_EXEC_CHOICE_H

#include "exec/eager.h"

typedef struct tn_choice {
    const tn_call *call;            /* inferred */
    const tn_tensor_desc *outputs;  /* as for tn_eager_prepare */
    const tn_algorithm *algorithms; /* may be null */
    size_t workspace_limit;         /* SIZE_MAX for none */
} tn_choice;

/* The default that fits the limit or, if the target tunes, the fastest. Null if there is none. */
tn_status tn_choose_algorithm(const tn_target *target, const tn_choice *choice,
                              const tn_algorithm **chosen);

tn_status tn_workspace_needed(const tn_target *target, const tn_choice *choice,
                              const tn_algorithm *algorithm, size_t *bytes);

/* In tuner.c. There are two candidates or more. */
tn_status tn_find_fastest(const tn_target *target, const tn_choice *choice,
                          const tn_algorithm *const *candidates, size_t count,
                          const tn_algorithm **fastest);

#endif
