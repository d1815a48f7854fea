/* Fuzzes the ONNX reader, with the checks and the shape inference of each node that it adds. */
#include "onnx/reader.h"
#include "libfuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tn_graph *graph = NULL;
    if (tn_onnx_read_memory(data, size, &(tn_model_options){0}, &graph) == TN_OK) {
        tn_graph_destroy(graph);
    }
    return 0;
}
