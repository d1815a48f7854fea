/* The algorithms that serve the whole family of ops/conv.h. */
#ifndef TN_CUDA_CONV_GENERAL_H
#define TN_CUDA_CONV_GENERAL_H

#include "cuda/session.h"

/* Tenon's own two kernels keep no state. One `prepare` lays the operands out for speed and then
 * reserves their workspace; they run on any layouts. */
bool tn_cuda_conv_direct_usable(const tn_call *call);
tn_status tn_cuda_conv_direct_prepare(tn_call *call);
tn_status tn_cuda_conv_direct_run(const tn_call *call);

bool tn_cuda_conv_tiles_usable(const tn_call *call);
bool tn_cuda_conv_tiles_preferred(const tn_call *call);
tn_status tn_cuda_conv_tiles_prepare(tn_call *call);
tn_status tn_cuda_conv_tiles_run(const tn_call *call);

/* The better of the two, for a call that another algorithm has laid out. */
size_t tn_cuda_conv_fallback_workspace(const tn_call *call);
tn_status tn_cuda_conv_fallback_run(const tn_call *call);

/* Makes x, y and a full bias or residual channels-last. */
void tn_cuda_conv_lay_out_images(tn_call *call);

/* cuDNN, whose state is a tn_cudnn_plan. The unordered form is for gradients, and also takes the
 * engines that add with atomics. */
bool tn_cuda_conv_cudnn_usable(const tn_call *call);
tn_status tn_cuda_conv_cudnn_prepare(tn_call *call);
bool tn_cuda_conv_unordered_usable(const tn_call *call);
tn_status tn_cuda_conv_unordered_prepare(tn_call *call);
tn_status tn_cuda_conv_cudnn_run(const tn_call *call);

#endif
