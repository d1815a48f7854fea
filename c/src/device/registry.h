/* Reaching a device from inside the library. */
#ifndef TN_DEVICE_REGISTRY_H
#define TN_DEVICE_REGISTRY_H

#include "tenon/device.h"

#define TN_HOST ((tn_device){TN_DEVICE_CPU, 0})

static inline bool tn_device_equal(tn_device a, tn_device b) {
    return a.type == b.type && a.index == b.index;
}

/* Defined only in a build with TN_WITH_CUDA. */
extern const tn_device_factory tn_cuda_factory;

/* The CPU's. Its streams are dispatchers. */
extern const tn_driver_functions tn_cpu_driver_functions;

/* Opens the device on first use, and replaces an index of -1 by the real one. A type of 0 is
 * replaced by the CPU. */
tn_status tn_device_open(tn_device *device, const tn_driver **driver);

/* A numbered stream, from 1 on, of a driver that tn_device_open gave. */
tn_status tn_device_stream(const tn_driver *driver, int32_t number, void **stream);

/* Copies between any two devices and any two layouts of one type and shape. The copy is ordered
 * after the work already queued on both descriptors' streams, and is queued on the stream of
 * `queue`, which is one of the two. The two may overlap each other. */
tn_status tn_device_copy(const tn_tensor_desc *destination, const tn_tensor_desc *source,
                         const tn_tensor_desc *queue);

#endif
