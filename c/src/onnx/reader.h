/* Reading ONNX files into graphs. The graph keeps nothing of the file. */
#ifndef TN_ONNX_READER_H
#define TN_ONNX_READER_H

#include "graph/graph.h"

/* Of the options, these use the custom operators and the overridable initializers. `threads` may be
 * null. */
tn_status tn_onnx_read_file(const char *path, const tn_model_options *options,
                            const tn_threads *threads, tn_graph **graph);

/* External data is an error unless the options name its folder. */
tn_status tn_onnx_read_memory(const void *bytes, size_t size, const tn_model_options *options,
                              tn_graph **graph);

/* For a file that holds one TensorProto. */
tn_status tn_onnx_read_tensor_file(const char *path, tn_tensor **tensor);

#endif
