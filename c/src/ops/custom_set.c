#include "base/options.h"
#include "base/references.h"
#include "ops/custom.h"

struct tn_custom_ops {
    atomic_size_t references;
    _Atomic(tn_custom_entry *) newest; /* the list only grows, so readers take no lock */
    tn_mutex lock;
    tn_region region;
};

tn_status tn_custom_ops_create(tn_custom_ops **set) {
    TN_REQUIRE(set);
    *set = tn_allocate_zeroed(1, sizeof **set);
    if (!*set) {
        return TN_OUT_OF_MEMORY;
    }
    atomic_init(&(*set)->references, 1);
    tn_mutex_init(&(*set)->lock);
    return TN_OK;
}

void tn_custom_ops_retain(tn_custom_ops *set) {
    if (set) {
        tn_reference_add(&set->references);
    }
}

void tn_custom_ops_release(tn_custom_ops *set) {
    if (!set || !tn_reference_drop(&set->references)) {
        return;
    }
    for (tn_custom_entry *entry = atomic_load(&set->newest); entry; entry = entry->next) {
        tn_error_keep_consuming(entry->hooks.release);
    }
    tn_region_free(&set->region);
    tn_mutex_destroy(&set->lock);
    tn_free(set);
}

const tn_op *tn_custom_ops_find(const tn_custom_ops *set, const char *domain, const char *name) {
    const tn_custom_entry *entry = set && domain ? atomic_load(&set->newest) : NULL;
    while (entry && (strcmp(entry->op.name, name) != 0 || strcmp(entry->op.domain, domain) != 0)) {
        entry = entry->next;
    }
    return entry ? &entry->op : NULL;
}

static tn_status check_hooks(tn_custom_op *hooks) {
    if (!hooks->domain || !hooks->name || !*hooks->name || !hooks->run) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "a custom operator needs a domain, a name and a run function");
    }
    if (!*hooks->domain || strcmp(hooks->domain, "ai.onnx") == 0 ||
        strcmp(hooks->domain, "tenon") == 0) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "the custom operator '%s' needs a domain of its own, not ONNX's or Tenon's",
                       hooks->name);
    }
    hooks->max_inputs = hooks->max_inputs ? hooks->max_inputs : hooks->min_inputs;
    hooks->output_count = hooks->output_count ? hooks->output_count : 1;
    if (hooks->min_inputs > hooks->max_inputs || hooks->max_inputs > TN_MAX_CUSTOM_OPERANDS ||
        hooks->output_count > TN_MAX_CUSTOM_OPERANDS) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "the custom operator '%s' has %zu to %zu inputs and %zu outputs; expected "
                       "an ascending range, and at most %d of each",
                       hooks->name, hooks->min_inputs, hooks->max_inputs, hooks->output_count,
                       TN_MAX_CUSTOM_OPERANDS);
    }
    if (!hooks->infer_types && hooks->min_inputs == 0) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "the custom operator '%s' needs infer_types, or min_inputs of 1 or more",
                       hooks->name);
    }
    return TN_OK;
}

/* With the set's lock held. */
static tn_status insert(tn_custom_ops *set, const tn_custom_op *hooks) {
    if (tn_custom_ops_find(set, hooks->domain, hooks->name)) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the set already has the operator '%s' of domain '%s'",
                       hooks->name, hooks->domain);
    }
    tn_custom_entry *entry = tn_region_allocate(&set->region, 1, sizeof *entry);
    const char *domain = tn_region_text(&set->region, hooks->domain, strlen(hooks->domain));
    const char *name = tn_region_text(&set->region, hooks->name, strlen(hooks->name));
    if (!entry || !domain || !name) {
        return TN_OUT_OF_MEMORY;
    }
    entry->hooks = *hooks;
    entry->hooks.domain = domain;
    entry->hooks.name = name;
    entry->next = atomic_load(&set->newest);
    tn_custom_entry_describe(entry);
    atomic_store(&set->newest, entry);
    return TN_OK;
}

static tn_status add(tn_custom_ops *set, const tn_custom_op *op) {
    tn_custom_op hooks;
    TN_REQUIRE(set);
    TN_TRY(tn_read_options(&hooks, sizeof hooks, op));
    TN_TRY(check_hooks(&hooks));
    tn_mutex_lock(&set->lock);
    tn_status status = insert(set, &hooks);
    tn_mutex_unlock(&set->lock);
    return status;
}

tn_status tn_custom_ops_add(tn_custom_ops *set, const tn_custom_op *op) {
    TN_REQUIRE(op);
    tn_status status = add(set, op);
    if (status != TN_OK && op->size >= offsetof(tn_custom_op, release) + sizeof op->release) {
        tn_error_keep_consuming(op->release);
    }
    return status;
}
