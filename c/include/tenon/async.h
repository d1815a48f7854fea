/* Running a model in the background. */
#ifndef TENON_ASYNC_H
#define TENON_ASYNC_H

#include "model.h"

TN_BEGIN_DECLS

typedef struct tn_tensor_binding {
    const char *name;
    const tn_tensor *tensor;
} tn_tensor_binding;

typedef struct tn_completion {
    /* On success it takes over one reference to each output; the array lasts for the call. An
     * output under a mask that is off is null. On failure there are none, and tn_last_error has the
     * message. */
    void (*function)(void *user, tn_status status, tn_tensor *const *outputs, size_t output_count);
    void *user;
} tn_completion;

/* Starts tn_model_run on one of the library's worker threads. It copies the names and the options,
 * and takes its own references to the model, the cancellation and the inputs' storage, which nobody
 * may write until the run ends. The timeout counts from this call. One run per core, and at least
 * eight, proceed at once; further ones wait their turn.
 *
 * The completion is called exactly once, after those references have been dropped. If the run
 * cannot be started, that happens inside this call, which then returns the same status. */
TN_API tn_status tn_model_run_async(tn_model *model, const tn_run_options *options,
                                    const tn_tensor_binding *inputs, size_t input_count,
                                    const char *const *output_names, size_t output_count,
                                    tn_completion completion);

TN_END_DECLS

#endif
