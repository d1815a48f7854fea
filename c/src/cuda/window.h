/* What the kernels that slide a window share on the host. */
#ifndef TN_CUDA_WINDOW_H
#define TN_CUDA_WINDOW_H

#include "cuda/session.h"
#include "kernels/window.h"

/* Whether positions along each axis, padding included, can be counted in 32 bits. */
bool tn_cuda_window_is_narrow(const tn_window *window);

/* Whether the first input and output are not empty, and are small enough, with the window, for
 * positions to be counted in 32 bits. */
bool tn_cuda_window_fits(const tn_call *call, const tn_window *window);

tn_cuda_window tn_cuda_window_of(const tn_window *window);

/* The strides of batch, channel, depth, height and width. An axis that is absent or has one
 * position gets 0. */
void tn_cuda_window_strides(const tn_tensor_desc *desc, long long strides[5]);

/* 4 if every tensor of the call, whose output is channels-last, can be read and written in fours
 * of channels; else 1. */
int tn_cuda_window_lanes(const tn_call *call);

/* The arguments for the first input and output, where a thread takes so many channels, rows and
 * columns. It also defines TYPE and LANES. */
tn_cuda_window_arguments tn_cuda_window_begin(const tn_call *call, const tn_window *window,
                                              tn_cuda_source *source, int lanes, int rows,
                                              int columns);

#endif
