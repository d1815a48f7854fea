/* A compiled model: the rewritten graph with its packed weights, and a pool of runners. */
#ifndef TN_EXEC_MODEL_H
#define TN_EXEC_MODEL_H

#include "exec/target.h"

#include <stdatomic.h>

struct tn_model {
    atomic_size_t references;
    tn_graph *graph;
    tn_target target; /* with no session */
    tn_thread_pool pool;
    tn_value_info *inputs;
    tn_value_info *outputs;

    /* Each loop's body is a model of its own, which borrows its graph and tuning cache. */
    bool is_body;
    tn_model *bodies;
    tn_model *next_body;

    tn_mutex lock;
    tn_runner *idle; /* a list */
};

/* An empty model with one reference, or null. */
tn_model *tn_model_new(void);

/* Compiles model->graph for model->target, and leaves one runner in the pool. */
tn_status tn_model_build(tn_model *model, bool optimize);

/* Closes the idle runners of its loops, and with `own` those in its own pool too. */
void tn_model_close_idle(tn_model *model, bool own);

/* Frees a model, built or not. */
void tn_model_destroy(tn_model *model);

tn_status tn_model_take_runner(tn_model *model, tn_runner **runner);
void tn_model_return_runner(tn_model *model, tn_runner *runner);

#endif
