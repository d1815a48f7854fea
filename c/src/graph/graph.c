/* Making and freeing graphs, and their opsets. */
#include "graph/internal.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#define MAX_OPSETS 256

const char *tn_graph_text(tn_graph *graph, const char *text) {
    return tn_region_text(&graph->region, text, strlen(text));
}

/* Has `parent` free the graph. */
static tn_status take_over(tn_graph *parent, tn_graph *graph) {
    tn_graph **subgraphs = tn_region_grow(&parent->region, parent->subgraphs,
                                          parent->subgraph_count, sizeof(tn_graph *));
    if (!subgraphs) {
        return TN_OUT_OF_MEMORY;
    }
    parent->subgraphs = subgraphs;
    subgraphs[parent->subgraph_count++] = graph;
    graph->may_not_run = true;
    return TN_OK;
}

static tn_status attach_to_parent(tn_graph *graph, tn_graph *parent) {
    TN_TRY(take_over(parent, graph));
    graph->root = parent->root;
    graph->parent = parent;
    graph->depth = parent->depth + 1;
    graph->opsets = parent->opsets;
    graph->opset_count = parent->opset_count;
    graph->custom_ops = parent->custom_ops;
    return TN_OK;
}

tn_status tn_graph_check_depth(int depth) {
    if (depth > TN_MAX_GRAPH_DEPTH) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "subgraphs nest more than %d deep", TN_MAX_GRAPH_DEPTH);
    }
    return TN_OK;
}

tn_status tn_graph_new(tn_graph *parent, const char *name, tn_graph **graph) {
    TN_TRY(tn_graph_check_depth(parent ? parent->depth + 1 : 0));
    tn_graph *made = tn_allocate_zeroed(1, sizeof(tn_graph));
    if (!made) {
        return TN_OUT_OF_MEMORY;
    }
    made->root = made;
    made->name = name && *name ? tn_graph_text(made, name) : "graph";
    if (!made->name || (parent && attach_to_parent(made, parent) != TN_OK)) {
        tn_graph_destroy(made);
        return TN_OUT_OF_MEMORY;
    }
    *graph = made;
    return TN_OK;
}

tn_status tn_graph_new_body(tn_graph *holder, const char *name, tn_graph **graph) {
    TN_TRY(tn_graph_new(NULL, name, graph));
    if (take_over(holder, *graph) != TN_OK) {
        tn_graph_destroy(*graph);
        return TN_OUT_OF_MEMORY;
    }
    return tn_graph_set_opsets(*graph, holder->opsets, holder->opset_count);
}

void tn_graph_destroy(tn_graph *graph) {
    if (!graph) {
        return;
    }
    for (size_t i = 0; i < graph->subgraph_count; i++) {
        tn_graph_destroy(graph->subgraphs[i]);
    }
    for (size_t i = 0; i < graph->value_count; i++) {
        if (graph->values[i]->constant) {
            tn_constant_destroy(graph->values[i]->constant);
        }
    }
    for (size_t i = 0; i < graph->input_count; i++) {
        tn_tensor_release(graph->inputs[i].fallback);
    }
    tn_error_keep_consuming(graph->release_custom_ops);
    tn_names_free(&graph->names);
    tn_names_free(&graph->output_names);
    tn_names_free(&graph->fixed_inputs);
    tn_free(graph->consumers);
    tn_region_free(&graph->region);
    tn_free(graph);
}

const char *tn_domain_normalize(const char *domain) {
    return !domain || strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

int tn_opsets_find(const tn_opset *opsets, size_t count, const char *domain) {
    domain = tn_domain_normalize(domain);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(opsets[i].domain, domain) == 0) {
            return (int)opsets[i].version;
        }
    }
    return 0;
}

int tn_graph_opset(const tn_graph *graph, const char *domain) {
    return tn_opsets_find(graph->opsets, graph->opset_count, domain);
}

static tn_status add_opset(tn_region *region, const char *domain, int64_t version, tn_opset *opsets,
                           size_t *count) {
    if (!*domain && (version < 1 || version > TN_LAST_OPSET)) {
        return TN_FAIL(TN_UNSUPPORTED, "ONNX opset %" PRId64 " is not supported; expected %d to %d",
                       version, TN_FIRST_OPSET, TN_LAST_OPSET);
    }
    if (version < 1 || version > INT_MAX) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "the domain '%s' has version %" PRId64 "; expected 1 to %d", domain, version,
                       INT_MAX);
    }
    /* Tools that merge models repeat a domain. */
    int earlier = tn_opsets_find(opsets, *count, domain);
    if (earlier == version) {
        return TN_OK;
    }
    if (earlier) {
        return TN_FAIL(TN_INVALID_MODEL, "the domain '%s' has two versions, %d and %" PRId64,
                       domain, earlier, version);
    }
    const char *copy = tn_region_text(region, domain, strlen(domain));
    if (!copy) {
        return TN_OUT_OF_MEMORY;
    }
    opsets[(*count)++] = (tn_opset){copy, version};
    return TN_OK;
}

tn_status tn_opsets_copy(tn_region *region, const tn_opset *opsets, size_t count, tn_opset **copy,
                         size_t *copy_count) {
    if (count > MAX_OPSETS) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "%zu opsets; the limit is %d", count, MAX_OPSETS);
    }
    *copy = tn_region_allocate(region, count, sizeof(tn_opset));
    *copy_count = 0;
    if (!*copy) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < count; i++) {
        TN_TRY(add_opset(region, tn_domain_normalize(opsets[i].domain), opsets[i].version, *copy,
                         copy_count));
    }
    return TN_OK;
}

tn_status tn_graph_set_opsets(tn_graph *root, const tn_opset *opsets, size_t count) {
    return tn_opsets_copy(&root->region, opsets, count, &root->opsets, &root->opset_count);
}

/* Each input, node and output was checked when it was added, which leaves only the whole. */
tn_status tn_graph_check_complete(const tn_graph *graph) {
    if (graph->root->rewritten) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "the graph of a compiled model has been rewritten, and can only be listed");
    }
    if (graph->parent) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "'%s' is a subgraph; expected the outermost graph",
                       graph->name);
    }
    if (graph->output_count == 0) {
        return TN_FAIL(TN_INVALID_MODEL, "the graph has no outputs; expected at least one");
    }
    return TN_OK;
}

size_t tn_graph_weight_bytes(const tn_graph *graph) {
    size_t bytes = 0;
    for (size_t i = 0; i < graph->value_count; i++) {
        if (graph->values[i]->constant) {
            bytes += tn_desc_bytes(&graph->values[i]->desc);
        }
    }
    return bytes;
}
