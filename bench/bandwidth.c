/* Prints the bytes per second at which the given number of threads read main memory, at best. */
#include "base/memory.h"
#include "base/parallel.h"
#include "base/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BYTES ((size_t)512 << 20)
#define PIECE_BYTES ((size_t)1 << 20)
#define LINE_BYTES 64
#define TRIALS 3

typedef struct reading {
    const volatile char *memory;
    size_t streams;
} reading;

/* A byte of each cache line, along several streams at once. */
static void read_piece(void *argument, size_t index, size_t thread) {
    (void)thread;
    const reading job = *(const reading *)argument;
    const size_t length = PIECE_BYTES / job.streams;
    for (size_t at = 0; at < length; at += LINE_BYTES) {
        for (size_t stream = 0; stream < job.streams; stream++) {
            (void)job.memory[index * PIECE_BYTES + stream * length + at];
        }
    }
}

int main(int argument_count, char **arguments) {
    tn_threads threads;
    if (argument_count != 2 ||
        tn_threads_init(&threads, strtoul(arguments[1], NULL, 10), NULL) != TN_OK) {
        (void)fputs("usage: bandwidth THREADS\n", stderr);
        return 2;
    }
    char *memory = tn_allocate(BYTES);
    if (!memory) {
        (void)fputs("out of memory\n", stderr);
        return 1;
    }
    memset(memory, 1, BYTES);
    uint64_t best = UINT64_MAX;
    for (size_t streams = 1; streams <= 8; streams *= 2) {
        for (int trial = 0; trial < TRIALS; trial++) {
            uint64_t start = tn_now_ns();
            tn_parallel_for(&threads, BYTES / PIECE_BYTES, read_piece, &(reading){memory, streams});
            uint64_t elapsed = tn_now_ns() - start;
            best = elapsed < best ? elapsed : best;
        }
    }
    printf("%.4g\n", 1e9 * (double)BYTES / (double)best);
    tn_free(memory);
    return 0;
}
