/* Reading a model file but for its large weights, which are later read straight into their tensors.
 * So no weight is in memory twice. */
#ifndef TN_ONNX_SKELETON_H
#define TN_ONNX_SKELETON_H

#include "base/file.h"
#include "base/parallel.h"
#include "onnx/wire.h"

typedef struct tn_skeleton {
    const tn_file *file;       /* null for a model that is all in memory */
    uint8_t *contents;         /* as long as the file, with untouched holes; for tn_free */
    const tn_threads *threads; /* that read the weights, or null */
} tn_skeleton;

/* Fills a skeleton that has only its threads. If it is not a model's, the whole file is read. */
tn_status tn_skeleton_read(tn_skeleton *skeleton, const tn_file *file, bool is_model);

/* As tn_file_read_range, from the model's file or another, on the skeleton's threads. */
tn_status tn_skeleton_read_weight(const tn_skeleton *skeleton, const tn_file *file, uint64_t offset,
                                  size_t size, void *destination);

/* Copies a tensor's raw_data, which may be a hole. */
tn_status tn_skeleton_copy(const tn_skeleton *skeleton, tn_bytes raw, void *destination);

#endif
