/* Reading an AttributeProto. */
#ifndef TN_ONNX_ATTRIBUTE_H
#define TN_ONNX_ATTRIBUTE_H

#include "graph/graph.h"
#include "onnx/external.h"

/* Sets the type and, unless it is a graph, the value, which may point into `scratch`. A tensor's
 * data goes in `*tensor`, for the caller to release. A type becomes an int: the tn_container of an
 * optional of that type. */
tn_status tn_onnx_read_attribute(tn_bytes bytes, tn_external_data *external, tn_region *scratch,
                                 tn_attribute *attribute, tn_tensor **tensor);

#endif
