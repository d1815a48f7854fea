/* What the rest of the library needs of CUDA. This header needs none of the toolkit's. */
#ifndef TN_CUDA_BACKEND_H
#define TN_CUDA_BACKEND_H

#include "exec/backend.h"

extern const tn_backend tn_cuda_backend;

#endif
