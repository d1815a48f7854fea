/* Building the graph that a file describes. */
#ifndef TN_ONNX_IMPORT_H
#define TN_ONNX_IMPORT_H

#include "graph/graph.h"
#include "onnx/external.h"
#include "onnx/wire.h"

/* Fills an empty graph, which has its opsets, from a ModelProto. Calls of the model's functions
 * become their nodes. `scratch` holds what is needed only meanwhile. */
tn_status tn_onnx_import(const tn_message *model, const tn_model_options *options,
                         tn_external_data *external, tn_region *scratch, tn_graph *graph);

#endif
