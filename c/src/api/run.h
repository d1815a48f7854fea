/* Matching a caller's names and tensors to a model's. */
#ifndef TN_API_RUN_H
#define TN_API_RUN_H

#include "exec/model.h"

/* Callers mostly give names in the model's order, so the search starts at `guess`. */
tn_status tn_find_input(const tn_model *model, const char *name, size_t guess, size_t *index);
tn_status tn_find_output(const tn_model *model, const char *name, size_t guess, size_t *index);

tn_status tn_check_input(const tn_value_info *info, const tn_tensor_desc *desc);

#endif
