/* Reading the opsets, types and shapes that a file declares. */
#ifndef TN_ONNX_TYPES_H
#define TN_ONNX_TYPES_H

#include "graph/container.h"
#include "onnx/wire.h"

/* Gives the counts[field] opsets of a model or a function, unchecked. */
tn_status tn_onnx_read_opsets(const tn_message *message, int field, tn_region *region,
                              tn_opset **opsets);

/* Fails, by the type's name, unless Tenon has that TensorProto.DataType. */
tn_status tn_onnx_dtype(int64_t number, tn_dtype *dtype);

tn_status tn_onnx_check_rank(size_t rank);

/* Gives a ValueInfoProto's name, and the bytes of its TypeProto. */
tn_status tn_onnx_open_value_info(tn_bytes bytes, tn_region *region, const char **name,
                                  tn_bytes *type);

/* Sets the type and the shape in `info` from a TypeProto. Names of sizes go in `region`. */
tn_status tn_onnx_read_type(tn_bytes bytes, tn_region *region, tn_value_info *info);

/* Reads the TypeProto of a tensor or a sequence, as the type of an optional that holds one. */
tn_status tn_onnx_read_optional_type(tn_bytes bytes, tn_region *region, tn_container *container);

#endif
