/* Reading a model file but for its large weights, which are later read straight into their tensors.
 * So no weight is in memory twice. */
#ifndef TN_ONNX_SKELETON_H
#define TN_ONNX_SKELETON_H

#include "base/file.h"
#include "onnx/wire.h"

typedef struct tn_skeleton {
    const tn_file *file; /* null for a model that is all in memory */
    uint8_t *contents;   /* as long as the file, with untouched holes; for tn_free */
} tn_skeleton;

/* Fills a zeroed skeleton. If it is not a model's, the whole file is read. */
tn_status tn_skeleton_read(tn_skeleton *skeleton, const tn_file *file, bool is_model);

/* Copies a tensor's raw_data, which may be a hole. */
tn_status tn_skeleton_copy(const tn_skeleton *skeleton, tn_bytes raw, void *destination);

#endif
