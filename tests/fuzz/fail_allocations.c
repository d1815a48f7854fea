/* Fails each allocation in turn, through loading, preparing and running each model that is named.
 * Every failure must be a clean error that leaks nothing and leaves the model usable. */
#include "base/file.h"
#include "base/memory.h"
#include "exercise.h"
#include "support/check.h"

#include <stdio.h>
#include <stdlib.h>

#define TIMEOUT_NS 1000000000
#define MAX_FILE_BYTES (1 << 20)
/* Past this many allocations, only some are failed, so that the time stays linear. */
#define EVERY_ONE_UP_TO 1000
#define RANDOM_TRIALS 10000

static long before_failure = -1;
static long live;

static void *allocate(size_t bytes) {
    void *memory = before_failure-- == 0 ? NULL : malloc(bytes);
    live += memory != NULL;
    return memory;
}

static void release(void *memory) {
    live--;
    free(memory);
}

typedef struct outcome {
    tn_status status;
    uint64_t hash;
} outcome;

static outcome run(tn_model *model) {
    outcome result = {0};
    result.status = exercise(model, 3, TIMEOUT_NS, &result.hash);
    return result;
}

/* With `failing` of -1 nothing fails. Gives what a run ends in once memory is to be had. */
static outcome attempt(const char *path, const void *bytes, size_t size, long failing,
                       bool *failed) {
    const tn_model_options options = {.size = sizeof options, .threads = 1};
    tn_model *model = NULL;
    before_failure = failing;
    outcome result = {tn_model_load_memory(bytes, size, &options, &model), 0};
    if (model) {
        result = run(model);
    }
    *failed = before_failure < 0;
    before_failure = -1;
    if (result.status == TN_OUT_OF_MEMORY && model) {
        result = run(model);
        CHECK(result.status != TN_OUT_OF_MEMORY);
    }
    tn_model_release(model);
    if (live != 0) {
        check_failed(path, 0, "%ld blocks leak if allocation %ld fails", live, failing);
    }
    return result;
}

/* A model with no seed for its random numbers gives other results, but may have only a few. */
static bool is_random(const char *path, const void *bytes, size_t size, uint64_t hash) {
    bool failed = false;
    for (int i = 0; i < RANDOM_TRIALS; i++) {
        if (attempt(path, bytes, size, -1, &failed).hash != hash) {
            return true;
        }
    }
    return false;
}

static long check_model(const char *path, const void *bytes, size_t size) {
    bool failed = true;
    const outcome expected = attempt(path, bytes, size, -1, &failed);
    long count = 0;
    for (long failing = 0; failed && expected.status == TN_OK; count++) {
        const outcome actual = attempt(path, bytes, size, failing, &failed);
        const bool same = actual.status == TN_OK && (actual.hash == expected.hash ||
                                                     is_random(path, bytes, size, expected.hash));
        if (!same && actual.status != TN_OUT_OF_MEMORY) {
            check_failed(path, 0, "if allocation %ld fails, %s", failing,
                         actual.status == TN_OK ? "the result changes" : tn_last_error());
        }
        failing += failing < EVERY_ONE_UP_TO ? 1 : failing / 8;
    }
    return count;
}

int main(int argc, char **argv) {
    static const tn_allocator failing = {allocate, release};
    long count = 0;
    for (int i = 1; i < argc; i++) {
        void *bytes = NULL;
        size_t size = 0;
        CHECK_OK(tn_file_read(argv[i], MAX_FILE_BYTES, &bytes, &size));
        tn_set_allocator(&failing);
        count += check_model(argv[i], bytes, size);
        tn_set_allocator(NULL);
        tn_free(bytes);
    }
    CHECK(count > 0);
    printf("%ld allocations failed cleanly, in %d models\n", count, argc - 1);
    return 0;
}
