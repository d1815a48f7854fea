/* Where a runner's work goes. */
#ifndef TN_EXEC_TARGET_H
#define TN_EXEC_TARGET_H

#include "base/cpu.h"
#include "device/registry.h"
#include "exec/backend.h"

typedef struct tn_target {
    tn_threads threads;
    tn_precision precision;
    int64_t memory_limit; /* of a run */
    tn_device device;
    const tn_driver *driver;
    struct tn_tuning_cache *tuning; /* null unless it tunes */
    /* Null on the CPU. */
    const tn_backend *backend;
    void *session;
    void *stream;
    const struct tn_run_control *control; /* of the run in progress */
    struct tn_sequence_store *sequences;  /* likewise */
} tn_target;

static inline bool tn_is_host(tn_device device) {
    return device.type == TN_DEVICE_CPU;
}

/* Puts a descriptor on the host or on the target's device, with the stream that serves it. */
static inline void tn_target_place(const tn_target *target, bool on_device, tn_tensor_desc *desc) {
    desc->device = on_device ? target->device : TN_HOST;
    desc->stream = on_device ? target->stream : NULL;
}

/* Gives a call the target's threads, precision and session. */
static inline void tn_target_lend(const tn_target *target, tn_call *call) {
    call->threads = &target->threads;
    call->precision = target->precision;
    call->session = target->session;
    call->executor = target;
    call->sequences = &target->sequences;
}

static inline void tn_target_name(const tn_target *target, char name[TN_DEVICE_NAME_SIZE]) {
    tn_cpu_name(name);
    if (target->backend && target->backend->name) {
        target->backend->name(target->session, name, TN_DEVICE_NAME_SIZE);
    }
}

/* Waits for the work that has been queued on a device. */
static inline tn_status tn_target_wait(const tn_target *target) {
    return target->backend
               ? target->driver->functions->sync_stream(target->driver->self, target->stream)
               : TN_OK;
}

static inline tn_status tn_target_enter(const tn_target *target) {
    return target->backend ? target->backend->enter(target->session) : TN_OK;
}

/* Returns `status`, the outcome of the work since entering, unless only leaving fails. */
static inline tn_status tn_target_leave(const tn_target *target, tn_status status) {
    tn_status left = target->backend ? target->backend->leave(target->session) : TN_OK;
    return status != TN_OK ? status : left;
}

/* Copies between any two devices and layouts, and waits for it. */
tn_status tn_copy_and_wait(const tn_tensor_desc *destination, const tn_tensor_desc *source);

#endif
