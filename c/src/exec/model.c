#include "exec/model.h"

#include "exec/body.h"
#include "exec/runner.h"
#include "exec/tuning_cache.h"
#include "exec/weights.h"
#include "passes/passes.h"

tn_model *tn_model_new(void) {
    tn_model *model = tn_allocate_zeroed(1, sizeof *model);
    if (model) {
        atomic_init(&model->references, 1);
        tn_mutex_init(&model->lock);
    }
    return model;
}

static tn_value_info *list_ports(tn_graph *graph, const tn_graph_port *ports, size_t count) {
    tn_value_info *infos = tn_region_allocate(&graph->region, count, sizeof *infos);
    for (size_t i = 0; infos && i < count; i++) {
        infos[i] = ports[i].info;
    }
    return infos;
}

tn_status tn_model_build(tn_model *model, bool optimize) {
    tn_graph *graph = model->graph;
    const tn_backend *backend = model->target.backend;
    TN_TRY(tn_run_passes(graph, optimize, !backend, &model->target.threads));
    if (optimize && backend && backend->rewrite) {
        TN_TRY(backend->rewrite(graph));
        TN_TRY(tn_graph_tidy(graph));
    }
    TN_TRY(tn_build_bodies(model, optimize));
    model->inputs = list_ports(graph, graph->inputs, graph->input_count);
    model->outputs = list_ports(graph, graph->outputs, graph->output_count);
    if (!model->inputs || !model->outputs) {
        return TN_OUT_OF_MEMORY;
    }
    TN_TRY(tn_runner_open(model, &model->idle));
    const tn_target *target = &model->idle->target;
    TN_TRY(tn_target_enter(target));
    return tn_target_leave(target, tn_pack_weights(graph, target));
}

static void empty_pool(tn_model *model) {
    tn_mutex_lock(&model->lock);
    tn_runner *idle = model->idle;
    model->idle = NULL;
    tn_mutex_unlock(&model->lock);
    while (idle) {
        tn_runner *runner = idle;
        idle = runner->next;
        tn_runner_close(runner);
    }
}

void tn_model_close_idle(tn_model *model, bool own) {
    if (own) {
        empty_pool(model);
    }
    for (tn_model *body = model->bodies; body; body = body->next_body) {
        tn_model_close_idle(body, true);
    }
}

void tn_model_destroy(tn_model *model) {
    empty_pool(model);
    while (model->bodies) {
        tn_model *body = model->bodies;
        model->bodies = body->next_body;
        tn_model_destroy(body);
    }
    if (!model->is_body) {
        tn_graph_destroy(model->graph);
        tn_tuning_cache_close(model->target.tuning);
    }
    tn_callback_consume(&model->pool.release);
    tn_mutex_destroy(&model->lock);
    tn_free(model);
}

tn_status tn_model_take_runner(tn_model *model, tn_runner **runner) {
    tn_mutex_lock(&model->lock);
    *runner = model->idle;
    if (*runner) {
        model->idle = (*runner)->next;
    }
    tn_mutex_unlock(&model->lock);
    return *runner ? TN_OK : tn_runner_open(model, runner);
}

void tn_model_return_runner(tn_model *model, tn_runner *runner) {
    tn_mutex_lock(&model->lock);
    runner->next = model->idle;
    model->idle = runner;
    tn_mutex_unlock(&model->lock);
}
