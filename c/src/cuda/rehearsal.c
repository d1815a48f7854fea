#include "cuda/rehearsal.h"

#include "base/memory.h"

#include <string.h>

typedef struct work {
    const tn_threads *threads;
    tn_status (*issue)(void *argument);
    void *argument;
} work;

typedef struct rehearsal {
    tn_cuda_device *device;
    tn_region region;
    const char **missing;
    size_t count;
} rehearsal;

static _Thread_local const work *unrehearsed;
static _Thread_local rehearsal *in_progress;

tn_status tn_cuda_issue(const tn_threads *threads, tn_status (*issue)(void *argument),
                        void *argument) {
    unrehearsed = threads->count > 1 ? &(work){threads, issue, argument} : NULL;
    tn_status status = issue(argument);
    unrehearsed = NULL;
    return status;
}

bool tn_cuda_is_rehearsing(void) {
    return in_progress != NULL;
}

static tn_status note_missing(rehearsal *r, const tn_cuda_source *source) {
    for (size_t i = 0; i < r->count; i++) {
        if (strcmp(r->missing[i], source->text) == 0) {
            return TN_OK;
        }
    }
    const char *text = tn_region_copy(&r->region, source->text, source->length + 1, 1);
    const char **grown =
        text ? (const char **)tn_region_grow(&r->region, (void *)r->missing, r->count, sizeof text)
             : NULL;
    if (!grown) {
        return TN_OUT_OF_MEMORY;
    }
    r->missing = grown;
    r->missing[r->count++] = text;
    return TN_OK;
}

static void compile_missing(void *argument, size_t index, size_t thread) {
    (void)thread;
    const rehearsal *r = argument;
    CUfunction function = NULL;
    if (tn_cuda_push(r->device) == TN_OK) {
        (void)tn_cuda_pop(tn_cuda_compile_kernel(r->device, r->missing[index], &function));
    }
}

/* What fails here fails again, and is reported, when the work itself comes to it. */
static void rehearse(tn_cuda_device *device, const work *w) {
    rehearsal r = {.device = device};
    unrehearsed = NULL;
    in_progress = &r;
    (void)w->issue(w->argument);
    in_progress = NULL;
    tn_parallel_for(w->threads, r.count, compile_missing, &r);
    tn_region_free(&r.region);
}

tn_status tn_cuda_find_kernel(tn_cuda_device *device, const tn_cuda_source *source,
                              CUfunction *function) {
    if (source->length >= sizeof source->text) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "a generated kernel is too long");
    }
    *function = tn_cuda_compiled_kernel(device, source->text);
    if (!*function && unrehearsed) {
        rehearse(device, unrehearsed);
        *function = tn_cuda_compiled_kernel(device, source->text);
    }
    if (*function) {
        return TN_OK;
    }
    return in_progress ? note_missing(in_progress, source)
                       : tn_cuda_compile_kernel(device, source->text, function);
}
