/* Loading, compiling and listing models. */
#include "exec/model.h"

#include "api/target.h"
#include "base/options.h"
#include "onnx/reader.h"

/* Exactly one of these is set, unless the caller passed null. */
typedef struct model_source {
    const char *path;
    const void *bytes;
    size_t size;
    const tn_graph *graph;
} model_source;

static tn_status read_graph(const model_source *source, const tn_model_options *options,
                            const tn_threads *threads, tn_graph **graph) {
    if (source->path) {
        return tn_onnx_read_file(source->path, options, threads, graph);
    }
    if (source->bytes) {
        return tn_onnx_read_memory(source->bytes, source->size, options, graph);
    }
    if (source->graph) {
        return tn_graph_clone(source->graph, graph);
    }
    return TN_FAIL(TN_INVALID_ARGUMENT, "the model's path, bytes or graph is null");
}

static tn_status check_overridable(const model_source *source, const tn_model_options *options) {
    for (size_t i = 0; i < options->overridable_count; i++) {
        if (!options->overridable || !options->overridable[i]) {
            return TN_FAIL(TN_INVALID_ARGUMENT, "the name of an overridable initializer is null");
        }
    }
    if (source->graph && options->overridable_count > 0) {
        return TN_FAIL(
            TN_INVALID_ARGUMENT,
            "only an ONNX file has overridable initializers; add '%s' to the graph as an "
            "input",
            options->overridable[0]);
    }
    return TN_OK;
}

static tn_status build(tn_model *model, const model_source *source,
                       const tn_model_options *options) {
    TN_TRY(tn_target_open(&model->target, options));
    TN_TRY(check_overridable(source, options));
    TN_TRY(read_graph(source, options, &model->target.threads, &model->graph));
    return tn_model_build(model, !options->no_optimize);
}

static tn_status create(model_source source, const tn_model_options *given, tn_model **result) {
    if (result) {
        *result = NULL;
    }
    tn_model_options options;
    TN_TRY(tn_read_options(&options, sizeof options, given));
    tn_thread_pool pool;
    TN_TRY(tn_read_options(&pool, sizeof pool, options.thread_pool));
    tn_model *model = result ? tn_model_new() : NULL;
    if (!model) {
        tn_callback_consume(&pool.release);
        return result ? TN_OUT_OF_MEMORY
                      : TN_FAIL(TN_INVALID_ARGUMENT, "the place for the model is null");
    }
    model->pool = pool;
    options.thread_pool = options.thread_pool ? &model->pool : NULL;
    tn_status status = build(model, &source, &options);
    if (status != TN_OK) {
        tn_model_destroy(model);
        return status;
    }
    *result = model;
    return TN_OK;
}

tn_status tn_model_load(const char *path, const tn_model_options *options, tn_model **model) {
    return create((model_source){.path = path}, options, model);
}

tn_status tn_model_load_memory(const void *bytes, size_t size, const tn_model_options *options,
                               tn_model **model) {
    return create((model_source){.bytes = size ? bytes : "", .size = size}, options, model);
}

tn_status tn_model_compile(const tn_graph *graph, const tn_model_options *options,
                           tn_model **model) {
    return create((model_source){.graph = graph}, options, model);
}

void tn_model_retain(tn_model *model) {
    if (model) {
        atomic_fetch_add(&model->references, 1);
    }
}

void tn_model_release(tn_model *model) {
    if (model && atomic_fetch_sub(&model->references, 1) == 1) {
        tn_model_destroy(model);
    }
}

const tn_value_info *tn_model_inputs(const tn_model *model, size_t *count) {
    if (count) {
        *count = model ? model->graph->input_count : 0;
    }
    return model ? model->inputs : NULL;
}

const tn_value_info *tn_model_outputs(const tn_model *model, size_t *count) {
    if (count) {
        *count = model ? model->graph->output_count : 0;
    }
    return model ? model->outputs : NULL;
}

const tn_tensor_desc *tn_model_input_default(const tn_model *model, size_t index) {
    bool exists = model && index < model->graph->input_count;
    const tn_tensor *fallback = exists ? model->graph->inputs[index].fallback : NULL;
    return fallback ? &fallback->desc : NULL;
}

const tn_graph *tn_model_graph(const tn_model *model) {
    return model ? model->graph : NULL;
}

size_t tn_model_weight_bytes(const tn_model *model) {
    size_t bytes = 0;
    for (size_t i = 0; model && i < model->graph->value_count; i++) {
        tn_constant *constant = model->graph->values[i]->constant;
        bytes += constant ? tn_constant_bytes(constant) : 0;
    }
    for (size_t i = 0; model && i < model->graph->input_count; i++) {
        const tn_tensor_desc *fallback = tn_model_input_default(model, i);
        bytes += fallback ? tn_desc_bytes(fallback) : 0;
    }
    for (const tn_model *body = model ? model->bodies : NULL; body; body = body->next_body) {
        bytes += tn_model_weight_bytes(body);
    }
    return bytes;
}
