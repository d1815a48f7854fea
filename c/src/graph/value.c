/* Values and their names: inputs, constants and outputs. */
#include "graph/internal.h"

#include "device/registry.h"

#include <stdio.h>
#include <string.h>

static tn_value *find_value(const tn_graph *graph, const char *name) {
    return tn_names_find(&graph->root->names, name, strlen(name));
}

static tn_status set_name(tn_names *names, const char *name, tn_value *value) {
    return tn_names_set(names, name, strlen(name), value);
}

static tn_status name_is_taken(const char *name) {
    return TN_FAIL(TN_INVALID_MODEL, "the name '%s' is taken by another value", name);
}

/* The percent sign keeps these clear of the names that callers choose later. */
static const char *make_up_name(tn_graph *graph, const char *stem) {
    char name[80];
    do {
        (void)snprintf(name, sizeof(name), "%%%.48s_%zu", stem, graph->root->made_up_names++);
    } while (find_value(graph, name));
    return tn_graph_text(graph, name);
}

tn_value *tn_value_new(tn_graph *graph, const char *name) {
    tn_value *value = tn_region_allocate(&graph->region, 1, sizeof(tn_value));
    if (!value) {
        return NULL;
    }
    value->graph = graph;
    value->desc.device = TN_HOST;
    value->desc.rank = TN_UNKNOWN;
    if (name && *name) {
        value->name = tn_graph_text(graph, name);
        return value->name ? value : NULL;
    }
    return value;
}

/* Claims the value's name, and puts it at `id`, past the end of the graph's list. */
static tn_status stage_value(tn_graph *graph, tn_value *value, size_t id, const char *stem) {
    if (!value->name) {
        value->name = make_up_name(graph, stem);
    } else if (find_value(graph, value->name)) {
        return name_is_taken(value->name);
    }
    tn_value **values = tn_region_grow(&graph->region, graph->values, id, sizeof(tn_value *));
    if (!values || !value->name) {
        return TN_OUT_OF_MEMORY;
    }
    graph->values = values;
    values[id] = value;
    value->id = id;
    return set_name(&graph->root->names, value->name, value);
}

tn_status tn_graph_enter_values(tn_graph *graph, tn_value *const *values, size_t count,
                                const char *stem) {
    size_t end = graph->value_count;
    for (size_t i = 0; i < count; i++) {
        if (!values[i]) {
            continue;
        }
        tn_status status = stage_value(graph, values[i], end, stem);
        if (status != TN_OK) {
            for (size_t id = graph->value_count; id < end; id++) {
                (void)set_name(&graph->root->names, graph->values[id]->name, NULL);
            }
            return status;
        }
        end++;
    }
    graph->value_count = end;
    return TN_OK;
}

tn_status tn_graph_check_visible(const tn_graph *graph, const tn_value *value) {
    for (const tn_graph *scope = graph; scope; scope = scope->parent) {
        if (scope == value->graph) {
            return TN_OK;
        }
    }
    return TN_FAIL(TN_INVALID_ARGUMENT, "the value '%s' belongs to another graph", value->name);
}

tn_status tn_desc_check_partial(const tn_tensor_desc *desc) {
    tn_tensor_desc least = *desc;
    if (least.rank == TN_UNKNOWN) {
        least.rank = 0;
    }
    for (int axis = 0; axis < least.rank && axis < TN_MAX_RANK; axis++) {
        if (least.shape[axis] == TN_UNKNOWN) {
            least.shape[axis] = 1;
        }
    }
    return tn_desc_check_shape(&least);
}

void tn_value_get_info(const tn_value *value, tn_value_info *info) {
    *info =
        (tn_value_info){.name = value->name, .dtype = value->desc.dtype, .rank = value->desc.rank};
    for (int axis = 0; axis < value->desc.rank; axis++) {
        info->dims[axis] = (tn_dim){value->desc.shape[axis], value->dim_names[axis]};
    }
}

static tn_status reserve_port(tn_graph *graph, tn_graph_port **ports, size_t count) {
    tn_graph_port *grown = tn_region_grow(&graph->region, *ports, count, sizeof(tn_graph_port));
    if (!grown) {
        return TN_OUT_OF_MEMORY;
    }
    *ports = grown;
    return TN_OK;
}

static tn_status declare_shape(tn_value *value, const tn_value_info *info) {
    value->desc.dtype = info->dtype;
    value->desc.rank = info->rank;
    for (int axis = 0; axis < info->rank && axis < TN_MAX_RANK; axis++) {
        const tn_dim *dim = &info->dims[axis];
        value->desc.shape[axis] = dim->size;
        if (dim->size == TN_UNKNOWN && dim->name && *dim->name) {
            value->dim_names[axis] = tn_graph_text(value->graph, dim->name);
            if (!value->dim_names[axis]) {
                return TN_OUT_OF_MEMORY;
            }
        }
    }
    return tn_desc_check_partial(&value->desc);
}

tn_status tn_graph_append_input(tn_graph *graph, const tn_value_info *info, tn_value **value) {
    tn_value *input = tn_value_new(graph, info->name);
    if (!input) {
        return TN_OUT_OF_MEMORY;
    }
    if (!input->name && !graph->may_not_run) {
        return TN_FAIL(TN_INVALID_MODEL, "an input of the graph has no name");
    }
    tn_status status = declare_shape(input, info);
    if (status != TN_OK) {
        tn_error_prefix("input '%s'", input->name ? input->name : "");
        return status;
    }
    TN_TRY(reserve_port(graph, &graph->inputs, graph->input_count));
    TN_TRY(tn_graph_enter_values(graph, &input, 1, "input"));
    tn_graph_port *port = &graph->inputs[graph->input_count++];
    port->value = input;
    tn_value_get_info(input, &port->info);
    *value = input;
    return TN_OK;
}

static bool is_output_name(const tn_graph *graph, const char *name) {
    return tn_names_find(&graph->root->output_names, name, strlen(name)) != NULL;
}

/* Gives the output's name as a text that the graph owns. */
static tn_status name_output(tn_graph *graph, const tn_value *value, const char **name) {
    bool given = *name && **name;
    /* A subgraph's outputs go by position, so any name will do where the value's cannot. */
    if (!given && graph->may_not_run &&
        (value->graph != graph || is_output_name(graph, value->name))) {
        *name = make_up_name(graph, "output");
    } else {
        *name = given ? tn_graph_text(graph, *name) : value->name;
    }
    if (!*name) {
        return TN_OUT_OF_MEMORY;
    }
    if (is_output_name(graph, *name)) {
        return TN_FAIL(TN_INVALID_MODEL, "there is already an output named '%s'", *name);
    }
    const tn_value *named = find_value(graph, *name);
    return named && (named != value || value->graph != graph) ? name_is_taken(*name) : TN_OK;
}

tn_status tn_graph_append_output(tn_graph *graph, const char *name, tn_value *value) {
    TN_TRY(tn_graph_check_visible(graph, value));
    TN_TRY(tn_dtype_is_nibble(value->desc.dtype) ? tn_desc_check_shape(&value->desc) : TN_OK);
    TN_TRY(name_output(graph, value, &name));
    if (value->container && !graph->may_not_run) {
        return TN_FAIL(TN_UNSUPPORTED,
                       "output '%s' is %s, which a model cannot return; expected a tensor", name,
                       tn_value_format_type(value).text);
    }
    TN_TRY(reserve_port(graph, &graph->outputs, graph->output_count));
    TN_TRY(set_name(&graph->root->output_names, name, value));
    tn_status status = set_name(&graph->root->names, name, value);
    if (status != TN_OK) {
        (void)set_name(&graph->root->output_names, name, NULL);
        return status;
    }
    tn_graph_port *port = &graph->outputs[graph->output_count++];
    port->value = value;
    tn_value_get_info(value, &port->info);
    port->info.name = name;
    return TN_OK;
}

tn_status tn_graph_hint_output(tn_graph *graph, size_t index, const tn_value_info *declared) {
    tn_value_info *info = &graph->outputs[index].info;
    if (info->rank == TN_UNKNOWN) {
        info->rank = declared->rank;
        for (int axis = 0; axis < info->rank; axis++) {
            info->dims[axis] = (tn_dim){TN_UNKNOWN, NULL};
        }
    }
    for (int axis = 0; info->rank == declared->rank && axis < info->rank; axis++) {
        tn_dim *dim = &info->dims[axis];
        const tn_dim *hint = &declared->dims[axis];
        if (dim->size != TN_UNKNOWN || dim->name) {
            continue;
        }
        dim->size = hint->size;
        dim->name = hint->name ? tn_graph_text(graph, hint->name) : NULL;
        if (hint->name && !dim->name) {
            return TN_OUT_OF_MEMORY;
        }
    }
    return TN_OK;
}

tn_status tn_value_set_constant(tn_value *value, tn_tensor *tensor) {
    tn_constant *constant = tn_region_allocate(&value->graph->region, 1, sizeof(tn_constant));
    if (!constant) {
        tn_tensor_release(tensor);
        return TN_OUT_OF_MEMORY;
    }
    if (value->constant) {
        tn_constant_destroy(value->constant);
    }
    tn_constant_init(constant, tensor);
    value->constant = constant;
    value->producer = NULL;
    value->mask = NULL;
    value->desc = constant->desc;
    value->desc.data = NULL; /* the constant may drop it */
    memset((void *)value->dim_names, 0, sizeof(value->dim_names));
    return TN_OK;
}

tn_status tn_graph_adopt_constant(tn_graph *graph, const char *name, tn_tensor *tensor,
                                  tn_value **value) {
    tn_value *made = tn_value_new(graph, name);
    if (!made) {
        tn_tensor_release(tensor);
        return TN_OUT_OF_MEMORY;
    }
    TN_TRY(tn_value_set_constant(made, tensor));
    tn_status status = tn_graph_enter_values(graph, &made, 1, "constant");
    if (status != TN_OK) {
        tn_constant_destroy(made->constant);
        return status;
    }
    *value = made;
    return TN_OK;
}

void tn_normalize_bools(const tn_tensor_desc *desc) {
    uint8_t *bytes = desc->data;
    int64_t count = desc->dtype == TN_BOOL ? tn_desc_count(desc) : 0;
    for (int64_t i = 0; i < count; i++) {
        bytes[i] = bytes[i] != 0;
    }
}

tn_status tn_graph_copy_constant(tn_graph *graph, const char *name, const tn_tensor_desc *contents,
                                 tn_value **value) {
    TN_TRY(tn_desc_check(contents));
    tn_tensor_desc like = *contents;
    like.device = TN_HOST;
    like.stream = NULL;
    tn_tensor *tensor = NULL;
    TN_TRY(tn_tensor_create(&like, &tensor));
    tn_status status = tn_tensor_copy_from(tensor, contents);
    if (status == TN_OK) {
        status = tn_tensor_sync(tensor, false);
    }
    if (status != TN_OK) {
        tn_tensor_release(tensor);
        return status;
    }
    tn_normalize_bools(&tensor->desc);
    return tn_graph_adopt_constant(graph, name, tensor, value);
}
