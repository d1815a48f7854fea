#include "onnx/save.h"

#include "onnx/writer.h"

#include <stdio.h>
#include <string.h>

/* The first of PATH.data, PATH.data2 and so on that is free, or null. A file that is there may
 * serve the model that is about to be replaced, or a copy of it. */
static const char *name_data_file(const char *path, tn_region *region) {
    size_t capacity = strlen(path) + sizeof(".data4294967295");
    char *name = tn_region_allocate(region, capacity, 1);
    if (!name) {
        return NULL;
    }
    (void)snprintf(name, capacity, "%s.data", path);
    for (unsigned number = 2; tn_file_exists(name); number++) {
        (void)snprintf(name, capacity, "%s.data%u", path, number);
    }
    return name;
}

static tn_status write_files(const tn_graph *graph, const char *path, size_t limit,
                             tn_data_file *data, tn_tensor **bytes) {
    const char *data_path = name_data_file(path, &data->region);
    if (!data_path) {
        return TN_OUT_OF_MEMORY;
    }
    data->location = data_path + tn_file_folder_length(data_path);
    TN_TRY(tn_onnx_write(graph, limit, data, bytes));
    TN_TRY(data->count > 0 ? tn_file_write_pieces(data_path, data->pieces, data->count) : TN_OK);
    tn_status status = tn_file_write(path, (*bytes)->desc.data, (*bytes)->byte_size);
    if (status != TN_OK && data->count > 0) {
        tn_file_remove(data_path);
    }
    return status;
}

tn_status tn_onnx_save(const tn_graph *graph, const char *path, size_t limit) {
    tn_data_file data = {0};
    tn_tensor *bytes = NULL;
    tn_status status = write_files(graph, path, limit, &data, &bytes);
    tn_tensor_release(bytes);
    tn_region_free(&data.region);
    return status;
}
