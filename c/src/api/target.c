#include "api/target.h"

#include "base/cpu.h"
#include "base/system.h"
#include "exec/tuning_cache.h"

#ifdef TN_WITH_CUDA
#include "cuda/backend.h"
#endif

tn_status tn_target_open(tn_target *target, const tn_model_options *options) {
    TN_TRY(tn_cpu_check_environment());
    TN_TRY(tn_threads_init(&target->threads, options->threads, options->thread_pool));
    if (options->precision != TN_PRECISION_EXACT && options->precision != TN_PRECISION_FAST) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the precision %d is neither exact nor fast",
                       (int)options->precision);
    }
    target->precision = options->precision;
    target->memory_limit =
        options->memory_limit
            ? (int64_t)(options->memory_limit < INT64_MAX ? options->memory_limit : INT64_MAX)
            : tn_memory_bytes() / 4 * 3;
    target->device = options->device;
    TN_TRY(tn_device_open(&target->device, &target->driver));
#ifdef TN_WITH_CUDA
    if (target->device.type == TN_DEVICE_CUDA) {
        target->backend = &tn_cuda_backend;
    }
#endif
    if (!target->backend && !tn_is_host(target->device)) {
        return TN_FAIL(TN_UNSUPPORTED, "the device type '%s' holds tensors but cannot compute",
                       tn_device_type_name(target->device.type));
    }
    bool tunes = options->tune || options->tuning_cache;
    return tunes ? tn_tuning_cache_open(options->tuning_cache, &target->tuning) : TN_OK;
}
