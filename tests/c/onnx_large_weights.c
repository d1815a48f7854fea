/* Weights that are read from the file straight into their tensors. */
#include "base/file.h"
#include "support/folder.h"
#include "support/graphs.h"

#include <stdio.h>

int main(void) {
    CHECK(enter_temporary_folder() != NULL);
    /* Around the size from which a weight is left in the file, and with small ones between. */
    static const int64_t lengths[] = {16384, 3, 16383, 16385, 20479, 1, 20481, 70000};
    tn_graph *graph = new_graph(TEST_OPSET);
    test_tensors weights = {.count = sizeof lengths / sizeof *lengths};
    for (size_t i = 0; i < weights.count; i++) {
        weights.at[i] = uniform_tensor(TN_U8, SHAPE(lengths[i]), 0, 256);
        add_output(graph, NULL, add_constant(graph, weights.at[i]));
    }
    tn_tensor *bytes = NULL;
    tn_model *model = NULL;
    CHECK_OK(tn_graph_serialize(graph, &bytes));
    CHECK_OK(tn_file_write("model.onnx", pool_tensor(bytes)->desc.data, bytes->byte_size));
    CHECK_OK(tn_model_load("model.onnx", NULL, &model));

    for (size_t size = 0; size < bytes->byte_size; size += 4093) {
        tn_model *truncated = NULL;
        CHECK_OK(tn_file_write("model.onnx", bytes->desc.data, size));
        CHECK_STATUS(tn_model_load("model.onnx", NULL, &truncated), TN_INVALID_MODEL, "");
    }
    CHECK(remove("model.onnx") == 0);
    test_tensors outputs = run_model(model, NO_TENSORS);
    for (size_t i = 0; i < weights.count; i++) {
        CHECK_EQUAL(outputs.at[i], weights.at[i]);
    }
    tn_model_release(model);
    tn_graph_release(graph);
    leave_temporary_folder();
    release_tensors();
    return 0;
}
