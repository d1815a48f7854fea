/* Fuzzes loading a model and then running it. The file's size picks the options. */
#include "exercise.h"
#include "libfuzzer.h"

#define TIMEOUT_NS 10000000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const tn_model_options options = {.size = sizeof options,
                                      .threads = 1,
                                      .precision =
                                          size % 4 == 1 ? TN_PRECISION_FAST : TN_PRECISION_EXACT,
                                      .no_optimize = size % 4 == 2,
                                      .memory_limit = 1 << 20};
    tn_model *model = NULL;
    if (tn_model_load_memory(data, size, &options, &model) == TN_OK) {
        (void)exercise(model, 3, TIMEOUT_NS, NULL);
        (void)exercise(model, (int64_t)(size / 4 % 3), TIMEOUT_NS, NULL);
        tn_model_release(model);
    }
    return 0;
}
