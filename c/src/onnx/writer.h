/* Writing graphs as ONNX. */
#ifndef TN_ONNX_WRITER_H
#define TN_ONNX_WRITER_H

#include "graph/graph.h"

/* For a graph that has passed tn_graph_check_complete. Gives the file's bytes in a u8 tensor. */
tn_status tn_onnx_write(const tn_graph *graph, tn_tensor **bytes);

#endif
