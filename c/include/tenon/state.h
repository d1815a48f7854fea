/* State that a runner carries from one run to the next, such as a key-value cache. It lives on the
 * host. A run that fails leaves it as it was, and so does any call here that fails. */
#ifndef TENON_STATE_H
#define TENON_STATE_H

#include "model.h"

TN_BEGIN_DECLS

typedef enum tn_state_kind {
    TN_STATE_REPLACED = 0, /* by each run, as an LSTM's is */
    /* Along one axis, up to a limit. Where the output is a Concat that starts with the input, or
     * GroupQueryAttention's present of that past, only the new elements are written. */
    TN_STATE_GROWING = 1,
    TN_STATE_KEPT = 2 /* from the first run after a reset, as an encoder's keys are */
} tn_state_kind;

typedef struct tn_state_info {
    const char *output;
    const char *input;
    tn_state_kind kind;
    int32_t axis; /* these two are for TN_STATE_GROWING; the axis is not negative */
    int64_t limit;
} tn_state_info;

/* Makes an output feed an input in the runner's next run. Runs then take no such input, and "all
 * outputs" means those that are not carried. Asking for a carried one by name gives a copy.
 *
 * The state starts empty if it grows, and otherwise as zeros. A size that the model leaves open is
 * that of the same name among the run's inputs, or else the output's if that is fixed, or else 1.
 * A run that would pass the limit fails with TN_LIMIT_EXCEEDED. */
TN_API tn_status tn_runner_carry(tn_runner *runner, const tn_state_info *state);

/* Carries each output "present.NAME" to the input "past_key_values.NAME", as Hugging Face and ONNX
 * Runtime's tools name them. They grow along their last axis but one, up to `limit` tokens. Those
 * with ".encoder." in their names are kept. It fails if the model has no such pair. */
TN_API tn_status tn_runner_carry_key_values(tn_runner *runner, int64_t limit);

/* Whether the model's output `index` is carried. */
TN_API bool tn_runner_carries(const tn_runner *runner, size_t index);

/* Returns all state to how it starts. */
TN_API void tn_runner_reset(tn_runner *runner);

/* The length of the shortest growing state; 0 if there is none. */
TN_API int64_t tn_runner_length(const tn_runner *runner);

/* Cuts each growing state to `length`, which is at most tn_runner_length. Others stay as they are.
 */
TN_API tn_status tn_runner_truncate(tn_runner *runner, int64_t length);

/* A new, contiguous copy of what a carried input holds. It fails until a run or a caller sets it.
 */
TN_API tn_status tn_runner_get_state(const tn_runner *runner, const char *input, tn_tensor **value);

/* Gives a carried input a copy of `value`. */
TN_API tn_status tn_runner_set_state(tn_runner *runner, const char *input,
                                     const tn_tensor_desc *value);

TN_END_DECLS

#endif
