/* What a back end needs of ConstantOfShape. */
#ifndef TN_OPS_CONSTANT_OF_SHAPE_H
#define TN_OPS_CONSTANT_OF_SHAPE_H

#include "tensor/convert.h"

typedef struct tn_constant_of_shape_params {
    tn_dtype dtype;
    tn_scalar value;
} tn_constant_of_shape_params;

#endif
