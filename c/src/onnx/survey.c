#include "onnx/survey.h"

#include "ops/builder.h"

#include <stdio.h>
#include <string.h>

#define MAX_DEPTH 100

/* What calls may add to a model. Each node, input, output and attribute is an item. */
#define MAX_ITEMS ((uint64_t)2 << 20)
#define MAX_BYTES ((uint64_t)1 << 30)

typedef struct survey {
    const tn_local_functions *functions;
    tn_region *scratch;
    tn_names missing;
    char list[TN_ERROR_CAPACITY / 2];
    const char *family; /* of a missing operator that Tenon leaves out on purpose */
    uint64_t items;
    uint64_t bytes;
} survey;

static const char *excluded_family(const char *domain, const char *op_type) {
    if (strcmp(domain, "ai.onnx.ml") == 0) {
        return "the domain ai.onnx.ml";
    }
    if (strstr(domain, "training")) {
        return "training";
    }
    bool on_strings = strncmp(op_type, "String", strlen("String")) == 0 ||
                      strcmp(op_type, "RegexFullMatch") == 0 ||
                      strcmp(op_type, "TfIdfVectorizer") == 0;
    return on_strings && !*domain ? "operators on text" : NULL;
}

static tn_status note_missing(survey *s, const tn_outline_node *node) {
    const char *domain = tn_domain_normalize(node->domain);
    char name[300];
    (void)snprintf(name, sizeof(name), "%.90s%s%.90s%s%.90s", domain, *domain ? "." : "",
                   node->op_type, *node->overload ? ":" : "", node->overload);
    size_t length = strlen(name);
    if (tn_names_find(&s->missing, name, length)) {
        return TN_OK;
    }
    size_t used = strlen(s->list);
    (void)snprintf(s->list + used, sizeof s->list - used, "%s%s", used ? ", " : "", name);
    s->family = s->family ? s->family : excluded_family(domain, node->op_type);
    char *key = tn_region_text(s->scratch, name, length);
    return key ? tn_names_set(&s->missing, key, length, key) : TN_OUT_OF_MEMORY;
}

/* An operator that Tenon has goes before a function of its name, as in other runtimes. */
static tn_status identify(survey *s, const tn_scope *scope, tn_outline_node *node) {
    node->surveyed = true;
    if (!*node->overload && tn_builder_supports(scope->graph, node->domain, node->op_type,
                                                tn_scope_opset(scope, node->domain))) {
        return TN_OK;
    }
    TN_TRY(tn_local_functions_find(s->functions, node, s->scratch, &node->function));
    return node->function ? TN_OK : note_missing(s, node);
}

static tn_status charge(survey *s, uint64_t items, uint64_t bytes) {
    s->items += items;
    s->bytes += bytes;
    if (s->items > MAX_ITEMS || s->bytes > MAX_BYTES) {
        return TN_FAIL(TN_LIMIT_EXCEEDED,
                       "the model's functions expand to more than %llu nodes, operands and "
                       "attributes, or to more than %llu bytes",
                       (unsigned long long)MAX_ITEMS, (unsigned long long)MAX_BYTES);
    }
    return TN_OK;
}

/* The attributes that following a reference may look at. */
static uint64_t search_length(const tn_scope *scope) {
    uint64_t length = 0;
    for (; scope->call; scope = scope->caller) {
        length +=
            scope->call->attribute_count + scope->call->function->defaults.nodes->attribute_count;
    }
    return length;
}

static tn_status visit_graph(survey *s, const tn_scope *scope, bool in_call);

static tn_status visit_call(survey *s, const tn_scope *scope, const tn_outline_node *call) {
    for (const tn_scope *outer = scope; outer->call; outer = outer->caller) {
        if (outer->call->function == call->function) {
            return TN_FAIL(TN_INVALID_MODEL,
                           "the function '%.200s' calls itself, which ONNX does not allow",
                           call->function->name);
        }
    }
    tn_scope inside = tn_scope_of_call(scope, call);
    return visit_graph(s, &inside, true);
}

static tn_status visit_attribute(survey *s, const tn_scope *scope,
                                 const tn_outline_attribute *attribute, bool in_call) {
    if (*attribute->reference && !scope->call) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "the attribute '%.200s' refers to '%.200s', but it is not in a function",
                       attribute->name, attribute->reference);
    }
    tn_argument argument = tn_scope_resolve(scope, attribute);
    size_t bytes = argument.attribute ? argument.attribute->bytes.size : 0;
    size_t searched = *attribute->reference ? search_length(scope) * attribute->bytes.size : 0;
    TN_TRY(in_call ? charge(s, 1, bytes + searched) : TN_OK);
    if (!argument.attribute || !argument.attribute->subgraph) {
        return TN_OK;
    }
    tn_scope inside = tn_scope_of_subgraph(scope, argument);
    return visit_graph(s, &inside, in_call);
}

static size_t name_bytes(const char *const *names, size_t count) {
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += strlen(names[i]);
    }
    return bytes;
}

static tn_status visit_node(survey *s, const tn_scope *scope, tn_outline_node *node, bool in_call) {
    TN_TRY(node->surveyed ? TN_OK : identify(s, scope, node));
    if (in_call) {
        TN_TRY(charge(s, 1 + node->input_count + node->output_count,
                      strlen(node->name) + name_bytes(node->inputs, node->input_count) +
                          name_bytes(node->outputs, node->output_count)));
    }
    if (node->function) {
        return visit_call(s, scope, node);
    }
    for (size_t i = 0; i < node->attribute_count; i++) {
        TN_TRY(visit_attribute(s, scope, &node->attributes[i], in_call));
    }
    return TN_OK;
}

static tn_status visit_graph(survey *s, const tn_scope *scope, bool in_call) {
    const tn_outline *outline = scope->outline;
    if (scope->depth > MAX_DEPTH) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "calls of functions and subgraphs nest more than %d deep",
                       MAX_DEPTH);
    }
    size_t ports = outline->inputs.count + outline->outputs.count + outline->initializers.count;
    TN_TRY(in_call ? charge(s, ports, 0) : TN_OK);
    for (size_t i = 0; i < outline->node_count; i++) {
        TN_TRY(visit_node(s, scope, &outline->nodes[i], in_call));
    }
    return TN_OK;
}

static tn_status refuse_missing(const survey *s, const tn_graph *graph) {
    tn_error_set("unsupported operator%s: %s%s", s->missing.count > 1 ? "s" : "", s->list,
                 strlen(s->list) + 1 == sizeof s->list ? "..." : "");
    int opset = tn_graph_opset(graph, "");
    if (s->family) {
        tn_error_append(" (Tenon does not support %s)", s->family);
    } else if (opset > 0) {
        tn_error_append(" (the model has opset %d; Tenon supports %d to %d)", opset, TN_FIRST_OPSET,
                        TN_LAST_OPSET);
    }
    return TN_UNSUPPORTED;
}

tn_status tn_onnx_survey(const tn_scope *root, const tn_local_functions *functions,
                         tn_region *scratch) {
    survey s = {.functions = functions, .scratch = scratch};
    tn_status status = visit_graph(&s, root, false);
    if (status == TN_OK && s.missing.count > 0) {
        status = refuse_missing(&s, root->graph);
    }
    tn_names_free(&s.missing);
    return status;
}
