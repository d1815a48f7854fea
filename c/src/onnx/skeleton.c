#include "onnx/skeleton.h"

#include "base/system.h"
#include "onnx/fields.h"

#include <stdatomic.h>
#include <string.h>

#define LEAST_HOLE ((size_t)16 << 10)
#define THREAD_BYTES ((int64_t)256 << 10)
#define READ_AHEAD ((size_t)4 << 10)

/* The fields that lead from the model to a weight's bytes. */
static const int path[] = {TN_MODEL_GRAPH, TN_GRAPH_INITIALIZER, TN_TENSOR_RAW_DATA};
#define PATH_LENGTH (sizeof path / sizeof *path)

typedef struct walk {
    tn_skeleton *skeleton;
    size_t settled; /* all before this offset has been read, or is a hole */
} walk;

static size_t offset_of(const tn_skeleton *skeleton, const uint8_t *data) {
    return (size_t)(data - skeleton->contents);
}

static tn_status read_until(walk *w, size_t end) {
    size_t size = (size_t)w->skeleton->file->size;
    size_t begin = w->settled;
    if (end <= begin || begin == size) {
        return TN_OK;
    }
    w->settled = end + READ_AHEAD < size ? end + READ_AHEAD : size;
    return tn_file_read_range(w->skeleton->file, begin, w->settled - begin,
                              w->skeleton->contents + begin);
}

/* A malformed message is left at that point, for the reader to report. */
static tn_status walk_message(walk *w, tn_bytes rest, size_t depth) {
    while (rest.size > 0) {
        TN_TRY(read_until(w, offset_of(w->skeleton, rest.data) + TN_MAX_FIELD_HEAD_BYTES));
        tn_bytes payload = {0};
        if (!tn_take_field_if(&rest, path[depth], &payload)) {
            break;
        }
        if (payload.size >= LEAST_HOLE && depth + 1 < PATH_LENGTH) {
            TN_TRY(walk_message(w, payload, depth + 1));
        } else if (payload.size >= LEAST_HOLE) {
            w->settled = offset_of(w->skeleton, rest.data);
        }
    }
    return TN_OK;
}

tn_status tn_skeleton_read(tn_skeleton *skeleton, const tn_file *file, bool is_model) {
    size_t size = (size_t)file->size;
    skeleton->file = file;
    skeleton->contents = tn_allocate(size);
    if (!skeleton->contents) {
        return TN_OUT_OF_MEMORY;
    }
    walk w = {skeleton, 0};
    if (is_model) {
        tn_advise_sparse(skeleton->contents, size);
        TN_TRY(walk_message(&w, (tn_bytes){skeleton->contents, size}, 0));
    }
    return read_until(&w, size);
}

typedef struct shared_read {
    const tn_file *file;
    uint64_t offset;
    char *destination;
    atomic_bool failed;
} shared_read;

static void read_part(void *argument, int64_t begin, int64_t end, size_t thread) {
    (void)thread;
    shared_read *job = argument;
    if (tn_file_read_range(job->file, job->offset + (uint64_t)begin, (size_t)(end - begin),
                           job->destination + begin) != TN_OK) {
        job->failed = true;
    }
}

tn_status tn_skeleton_read_weight(const tn_skeleton *skeleton, const tn_file *file, uint64_t offset,
                                  size_t size, void *destination) {
    shared_read job = {file, offset, destination, false};
    tn_parallel_ranges(skeleton->threads, (int64_t)size, THREAD_BYTES, read_part, &job);
    /* An error's message stays with the thread that met it. */
    return job.failed ? tn_file_read_range(file, offset, size, destination) : TN_OK;
}

tn_status tn_skeleton_copy(const tn_skeleton *skeleton, tn_bytes raw, void *destination) {
    if (skeleton->file && raw.size >= LEAST_HOLE) {
        return tn_skeleton_read_weight(skeleton, skeleton->file, offset_of(skeleton, raw.data),
                                       raw.size, destination);
    }
    memcpy(destination, raw.data, raw.size);
    return TN_OK;
}
