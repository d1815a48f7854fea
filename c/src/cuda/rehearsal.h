/* Compiling all the kernels of some work at once. When the work first lacks one, it is rehearsed:
 * issued again from its start, with nothing queued, to learn which others it lacks. */
#ifndef TN_CUDA_REHEARSAL_H
#define TN_CUDA_REHEARSAL_H

#include "base/parallel.h"
#include "cuda/compiler.h"

/* Calls issue(argument), and compiles what it needs on these threads. */
tn_status tn_cuda_issue(const tn_threads *threads, tn_status (*issue)(void *argument),
                        void *argument);

/* Whatever queues work on a stream asks this first, and does nothing if it is true. */
bool tn_cuda_is_rehearsing(void);

/* The function `kernel` of a source, in the device's context, which is current. In a rehearsal it
 * may be null. */
tn_status tn_cuda_find_kernel(tn_cuda_device *device, const tn_cuda_source *source,
                              CUfunction *function);

#endif
