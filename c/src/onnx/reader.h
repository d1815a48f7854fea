/* Reading ONNX files into graphs. The graph keeps nothing of the file. */
#ifndef TN_ONNX_READER_H
#define TN_ONNX_READER_H

#include "graph/graph.h"

/* `custom_ops` and `threads` may be null. */
tn_status tn_onnx_read_file(const char *path, tn_custom_ops *custom_ops, const tn_threads *threads,
                            tn_graph **graph);

/* `folder` holds the external data. If it is null, external data is an error. */
tn_status tn_onnx_read_memory(const void *bytes, size_t size, const char *folder,
                              tn_custom_ops *custom_ops, tn_graph **graph);

/* For a file that holds one TensorProto. */
tn_status tn_onnx_read_tensor_file(const char *path, tn_tensor **tensor);

#endif
