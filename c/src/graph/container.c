#include "graph/container.h"

#include "graph/graph.h"

#include <stdio.h>

tn_desc_text tn_value_format_type(const tn_value *value) {
    static const char *const kinds[] = {"", "a sequence of ", "an optional ",
                                        "an optional sequence of "};
    tn_container container = value->container;
    tn_desc_text result;
    (void)snprintf(result.text, sizeof result.text, "%s%s", kinds[container / TN_SEQUENCE],
                   tn_dtype_name(container ? tn_container_element(container) : value->desc.dtype));
    return result;
}

bool tn_value_same_type(const tn_value *a, const tn_value *b) {
    return a->desc.dtype == b->desc.dtype && a->container == b->container;
}
