/* Reading a TensorProto. */
#ifndef TN_ONNX_TENSOR_H
#define TN_ONNX_TENSOR_H

#include "onnx/external.h"
#include "tenon/tensor.h"

tn_status tn_onnx_tensor_name(tn_bytes bytes, tn_region *region, const char **name);

/* Gives a new, contiguous host tensor. It allocates only for data that is really there. */
tn_status tn_onnx_read_tensor(tn_bytes bytes, tn_external_data *external, tn_region *scratch,
                              tn_tensor **tensor);

#endif
