#include "ops/registry.h"

#include <string.h>

static const tn_op *const families[] = {
#define TN_FAMILY(name) tn_##name##_ops,
#include "ops/families.inc"
#undef TN_FAMILY
    NULL};

const tn_op *tn_op_find(const char *domain, const char *name, int opset) {
    domain = tn_domain_normalize(domain);
    for (const tn_op *const *family = families; *family; family++) {
        for (const tn_op *op = *family; op->name; op++) {
            if (op->name[0] == name[0] && strcmp(op->name, name) == 0 &&
                tn_opset_within(opset, op->first_opset, op->last_opset) &&
                strcmp(tn_domain_normalize(op->domain), domain) == 0) {
                return op;
            }
        }
    }
    return NULL;
}

bool tn_node_is(const tn_node *node, const char *name) {
    return node && !node->op->domain && strcmp(node->op->name, name) == 0;
}
