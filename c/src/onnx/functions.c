#include "onnx/functions.h"

#include "onnx/fields.h"
#include "onnx/types.h"

#include <stdio.h>
#include <string.h>

static const tn_schema function_schema = {
    "FunctionProto",
    {
        [TN_LOCAL_NAME] = TN_FIELD_BYTES,
        [TN_LOCAL_INPUT] = TN_FIELD_BYTES,
        [TN_LOCAL_OUTPUT] = TN_FIELD_BYTES,
        [TN_LOCAL_NODE] = TN_FIELD_BYTES,
        [TN_LOCAL_OPSET_IMPORT] = TN_FIELD_BYTES,
        [TN_LOCAL_DOMAIN] = TN_FIELD_BYTES,
        [TN_LOCAL_DEFAULTS] = TN_FIELD_BYTES,
        [TN_LOCAL_OVERLOAD] = TN_FIELD_BYTES,
    },
};

/* The three texts with zero bytes between them, which none can contain. Its data is null if there
 * is no memory. */
static tn_bytes make_key(const char *domain, const char *name, const char *overload,
                         tn_region *region) {
    domain = tn_domain_normalize(domain);
    size_t size = strlen(domain) + strlen(name) + strlen(overload) + 3;
    char *key = tn_region_allocate(region, size, 1);
    if (key) {
        (void)snprintf(key, size, "%s%c%s%c%s", domain, 0, name, 0, overload);
    }
    return (tn_bytes){(const uint8_t *)key, size};
}

static tn_status enter(tn_local_functions *functions, tn_local_function *function,
                       tn_region *region) {
    tn_message message;
    const char *domain = NULL;
    const char *overload = NULL;
    TN_TRY(tn_message_open(function->bytes, &function_schema, &message));
    TN_TRY(tn_message_text(&message, TN_LOCAL_DOMAIN, region, &domain));
    TN_TRY(tn_message_text(&message, TN_LOCAL_NAME, region, &function->name));
    TN_TRY(tn_message_text(&message, TN_LOCAL_OVERLOAD, region, &overload));
    tn_bytes key = make_key(domain, function->name, overload, region);
    if (!key.data) {
        return TN_OUT_OF_MEMORY;
    }
    const tn_local_function *earlier =
        tn_names_find(&functions->by_key, (const char *)key.data, key.size);
    /* Tools that merge models repeat a function. */
    if (earlier && (earlier->bytes.size != function->bytes.size ||
                    memcmp(earlier->bytes.data, function->bytes.data, earlier->bytes.size) != 0)) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "the function '%s' of the domain '%s' has two definitions; expected them to "
                       "have different overloads",
                       function->name, domain);
    }
    return tn_names_set(&functions->by_key, (const char *)key.data, key.size, function);
}

tn_status tn_local_functions_list(const tn_message *model, tn_region *region,
                                  tn_local_functions *functions) {
    size_t count = model->counts[TN_MODEL_FUNCTIONS];
    tn_bytes *messages = NULL;
    TN_TRY(tn_message_list(model, TN_MODEL_FUNCTIONS, region, &messages));
    functions->items = tn_region_allocate(region, count, sizeof(tn_local_function));
    if (!functions->items) {
        return TN_OUT_OF_MEMORY;
    }
    functions->count = count;
    for (size_t i = 0; i < count; i++) {
        functions->items[i].bytes = messages[i];
        TN_TRY(enter(functions, &functions->items[i], region));
    }
    return TN_OK;
}

static tn_status read_names(const tn_message *message, int field, tn_region *region,
                            tn_outline_list *list) {
    const char **names = NULL;
    TN_TRY(tn_message_texts(message, field, region, &names));
    list->count = message->counts[field];
    list->items = tn_region_allocate(region, list->count, sizeof(tn_outline_item));
    for (size_t i = 0; list->items && i < list->count; i++) {
        list->items[i].name = names[i];
    }
    return list->items ? TN_OK : TN_OUT_OF_MEMORY;
}

static tn_status read_defaults(const tn_message *message, tn_region *region,
                               tn_local_function *function) {
    tn_outline *defaults = &function->defaults;
    tn_outline_node holder = {.op_type = function->name, .name = "defaults"};
    defaults->nodes = tn_region_copy(region, &holder, 1, sizeof holder);
    if (!defaults->nodes) {
        return TN_OUT_OF_MEMORY;
    }
    defaults->node_count = 1;
    TN_TRY(tn_outline_read_attributes(message, TN_LOCAL_DEFAULTS, region, defaults, 0));
    return tn_outline_link(defaults, region);
}

static tn_status read_function(tn_local_function *function, tn_region *region) {
    tn_message message;
    tn_opset *opsets = NULL;
    TN_TRY(tn_message_open(function->bytes, &function_schema, &message));
    TN_TRY(tn_onnx_read_opsets(&message, TN_LOCAL_OPSET_IMPORT, region, &opsets));
    TN_TRY(tn_opsets_copy(region, opsets, message.counts[TN_LOCAL_OPSET_IMPORT], &function->opsets,
                          &function->opset_count));
    TN_TRY(read_defaults(&message, region, function));
    TN_TRY(read_names(&message, TN_LOCAL_INPUT, region, &function->body.inputs));
    TN_TRY(read_names(&message, TN_LOCAL_OUTPUT, region, &function->body.outputs));
    TN_TRY(tn_outline_read_nodes(&message, TN_LOCAL_NODE, region, &function->body));
    return tn_outline_link(&function->body, region);
}

tn_status tn_local_functions_find(const tn_local_functions *functions, const tn_outline_node *node,
                                  tn_region *region, tn_local_function **function) {
    tn_bytes key = make_key(node->domain, node->op_type, node->overload, region);
    if (!key.data) {
        return TN_OUT_OF_MEMORY;
    }
    *function = tn_names_find(&functions->by_key, (const char *)key.data, key.size);
    if (!*function || (*function)->is_read) {
        return TN_OK;
    }
    (*function)->is_read = true;
    tn_status status = read_function(*function, region);
    if (status != TN_OK) {
        tn_error_prefix("function '%.200s'", (*function)->name);
    }
    return status;
}

void tn_local_functions_free(tn_local_functions *functions) {
    for (size_t i = 0; i < functions->count; i++) {
        tn_outline_free(&functions->items[i].body);
        tn_outline_free(&functions->items[i].defaults);
    }
    tn_names_free(&functions->by_key);
}
