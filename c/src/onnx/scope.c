#include "onnx/scope.h"

#include <string.h>

tn_scope tn_scope_of_call(const tn_scope *scope, const tn_outline_node *call) {
    return (tn_scope){.outline = &call->function->body,
                      .graph = scope->graph,
                      .depth = scope->depth + 1,
                      .call = call,
                      .caller = scope};
}

tn_scope tn_scope_of_subgraph(const tn_scope *scope, tn_argument argument) {
    return (tn_scope){.outline = argument.attribute->subgraph,
                      .parent = argument.scope,
                      .graph = scope->graph,
                      .depth = scope->depth + 1,
                      .call = argument.scope->call,
                      .caller = argument.scope->caller};
}

int tn_scope_opset(const tn_scope *scope, const char *domain) {
    const tn_local_function *function = scope->call ? scope->call->function : NULL;
    int own = function ? tn_opsets_find(function->opsets, function->opset_count, domain) : 0;
    return own ? own : tn_graph_opset(scope->graph, domain);
}

static const tn_outline_attribute *find_attribute(const tn_outline_node *node, const char *name) {
    for (size_t i = 0; i < node->attribute_count; i++) {
        if (strcmp(node->attributes[i].name, name) == 0) {
            return &node->attributes[i];
        }
    }
    return NULL;
}

tn_argument tn_scope_resolve(const tn_scope *scope, const tn_outline_attribute *attribute) {
    if (!attribute || !*attribute->reference) {
        return (tn_argument){attribute, scope};
    }
    if (!scope->call) {
        return (tn_argument){0};
    }
    tn_argument given =
        tn_scope_resolve(scope->caller, find_attribute(scope->call, attribute->reference));
    if (given.attribute) {
        return given;
    }
    const tn_outline_attribute *fallback =
        find_attribute(scope->call->function->defaults.nodes, attribute->reference);
    return (tn_argument){fallback && !*fallback->reference ? fallback : NULL, scope};
}

tn_value **tn_scope_value(const tn_scope *scope, const char *name) {
    const tn_symbol *symbol = tn_outline_find(scope->outline, name);
    while (scope->outline != symbol->outline) {
        scope = scope->parent;
    }
    return &scope->values[symbol->index];
}
