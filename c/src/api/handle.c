/* The handle's life and properties. */
#include "api/handle.h"

#include "api/target.h"
#include "base/cpu.h"
#include "base/options.h"
#include "exec/tuning_cache.h"

#define DEFAULT_PITCH_ALIGNMENT 64
#define MAX_PITCH_ALIGNMENT ((size_t)1 << 30)

static tn_status open_handle(tn_handle *handle, const tn_context *context,
                             const tn_handle_options *options) {
    tn_target *target = &handle->target;
    tn_model_options shared = {.threads = options->threads,
                               .device = context ? tn_context_device(context) : TN_HOST,
                               .precision = options->precision,
                               .tune = options->tune,
                               .tuning_cache = options->tuning_cache};
    if (options->naive && !tn_is_host(shared.device)) {
        return TN_FAIL(TN_UNSUPPORTED, "a naive handle runs on the CPU; expected a CPU context");
    }
    handle->naive = options->naive;
    TN_TRY(tn_target_open(target, &shared));
    TN_TRY(tn_context_create(target->device, context ? tn_context_stream(context) : NULL,
                             &handle->context));
    return target->backend
               ? target->backend->open(target->device, &target->session, &target->stream)
               : TN_OK;
}

tn_status tn_handle_create(const tn_context *context, const tn_handle_options *given,
                           tn_handle **result) {
    if (!result) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the place for the handle is null");
    }
    *result = NULL;
    tn_handle_options options;
    TN_TRY(tn_read_options(&options, sizeof options, given));
    tn_handle *handle = tn_allocate_zeroed(1, sizeof *handle);
    if (!handle) {
        return TN_OUT_OF_MEMORY;
    }
    atomic_init(&handle->references, 1);
    handle->pitch_alignment = DEFAULT_PITCH_ALIGNMENT;
    tn_status status = open_handle(handle, context, &options);
    if (status != TN_OK) {
        tn_handle_release(handle);
        return status;
    }
    *result = handle;
    return TN_OK;
}

void tn_handle_release(tn_handle *handle) {
    if (!handle || atomic_fetch_sub(&handle->references, 1) != 1) {
        return;
    }
    if (handle->target.session) {
        handle->target.backend->close(handle->target.session);
    }
    tn_tuning_cache_close(handle->target.tuning);
    tn_context_release(handle->context);
    tn_free(handle);
}

const char *tn_handle_vendor(const tn_handle *handle) {
    if (!handle) {
        return "other";
    }
    return handle->target.backend ? handle->target.backend->vendor : tn_cpu_vendor();
}

size_t tn_handle_pitch_alignment(const tn_handle *handle) {
    return handle ? handle->pitch_alignment : 0;
}

tn_status tn_handle_exchange_pitch_alignment(tn_handle *handle, size_t alignment,
                                             size_t *previous) {
    if (!handle) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the handle is null");
    }
    if (alignment == 0 || (alignment & (alignment - 1)) != 0 || alignment > MAX_PITCH_ALIGNMENT) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "the pitch alignment is %zu; expected a power of two up to %zu", alignment,
                       MAX_PITCH_ALIGNMENT);
    }
    if (previous) {
        *previous = handle->pitch_alignment;
    }
    handle->pitch_alignment = alignment;
    return TN_OK;
}

tn_status tn_handle_wait(const tn_handle *handle, const tn_tensor_desc *descs, size_t count) {
    TN_TRY(tn_context_finish(handle->context));
    for (size_t i = 0; i < count; i++) {
        tn_device device = descs[i].device;
        const tn_driver *driver = NULL;
        bool waited = tn_device_equal(device, handle->target.device) &&
                      descs[i].stream == tn_context_stream(handle->context);
        if (descs[i].dtype != TN_DTYPE_UNDEFINED && !waited) {
            TN_TRY(tn_device_open(&device, &driver));
            TN_TRY(driver->functions->sync_stream(driver->self, descs[i].stream));
        }
    }
    return TN_OK;
}
