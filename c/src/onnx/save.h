/* Saving graphs as files. */
#ifndef TN_ONNX_SAVE_H
#define TN_ONNX_SAVE_H

#include "graph/graph.h"

/* For a complete graph. If the file would have more than `limit` bytes, its weights go into a new
 * file beside it. A failure leaves the folder as it was. */
tn_status tn_onnx_save(const tn_graph *graph, const char *path, size_t limit);

#endif
