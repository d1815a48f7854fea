/* Tensor data that is kept in other files, inside the model's folder. */
#ifndef TN_ONNX_EXTERNAL_H
#define TN_ONNX_EXTERNAL_H

#include "onnx/skeleton.h"

/* Set `folder` and leave the rest zero. It keeps the last file open, since most models have one. */
typedef struct tn_external_data {
    tn_skeleton model;  /* the model's own file, for the weights that are still in it */
    const char *folder; /* if null, external data is an error */
    char *real_folder;
    const char *location; /* of the open file, as the model gives it; null if none is open */
    char *real_path;
    tn_file file;
} tn_external_data;

/* Opens the file that a TensorProto's `count` external_data entries name, as external->file. Checks
 * that it has the tensor's `bytes`, and gives their offset. `scratch` must outlive `external`. */
tn_status tn_external_data_locate(tn_external_data *external, const tn_bytes *entries, size_t count,
                                  size_t bytes, tn_region *scratch, uint64_t *offset);

void tn_external_data_close(tn_external_data *external);

/* The folder of a file, in `region`; or null, with the error set. */
const char *tn_folder_of(const char *path, tn_region *region);

#endif
