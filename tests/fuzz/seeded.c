/* Stands in for libFuzzer, with no guidance from coverage: gives a fuzzer each file that is named,
 * and a few seeded changes of it. So a short pass is repeatable, and needs no build of its own. */
#include "base/file.h"
#include "base/memory.h"
#include "libfuzzer.h"
#include "support/check.h"

#include <stdio.h>
#include <string.h>

#define MAX_BYTES 16384
#define ROUNDS 3

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size) {
    (void)max_size;
    if (size > 0) {
        data[random_int(0, (int64_t)size - 1)] = (uint8_t)random_int(0, UINT8_MAX);
    }
    return size;
}

int main(int argc, char **argv) {
    CHECK(argc > 1);
    static uint8_t changed[MAX_BYTES];
    for (int i = 1; i < argc; i++) {
        void *seed = NULL;
        size_t seed_size = 0;
        CHECK_OK(tn_file_read(argv[i], MAX_BYTES, &seed, &seed_size));
        LLVMFuzzerTestOneInput(seed, seed_size);
        for (int round = 0; round < ROUNDS; round++) {
            memcpy(changed, seed, seed_size);
            const size_t size = LLVMFuzzerCustomMutator(changed, seed_size, MAX_BYTES,
                                                        (unsigned)random_int(0, INT32_MAX));
            /* A copy of the exact size shows a read past its end. */
            void *exact = tn_allocate(size);
            CHECK(exact);
            LLVMFuzzerTestOneInput(memcpy(exact, changed, size), size);
            tn_free(exact);
        }
        tn_free(seed);
    }
    printf("%d changed models ran or were refused cleanly\n", (argc - 1) * ROUNDS);
    return 0;
}
