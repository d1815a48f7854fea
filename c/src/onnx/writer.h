/* Writing graphs as ONNX. */
#ifndef TN_ONNX_WRITER_H
#define TN_ONNX_WRITER_H

#include "base/file.h"
#include "graph/graph.h"

/* The external data of a model. Set `location` and leave the rest zero. */
typedef struct tn_data_file {
    const char *location;
    tn_region region;      /* for the caller to free */
    tn_file_piece *pieces; /* they point into the graph */
    size_t count;
    uint64_t size;
} tn_data_file;

/* For a graph that has passed tn_graph_check_complete. Gives the file's bytes in a u8 tensor. If
 * there would be more than `limit`, weights go into `data`; if that is null, it fails. */
tn_status tn_onnx_write(const tn_graph *graph, size_t limit, tn_data_file *data, tn_tensor **bytes);

#endif
