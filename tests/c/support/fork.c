#include "fork.h"

#include "check.h"

#ifndef _WIN32
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

/* ThreadSanitizer cannot follow threads into a child. Clang tells of it in its own way. */
#if defined(__has_feature) && !defined(__SANITIZE_THREAD__)
#if __has_feature(thread_sanitizer)
#define UNDER_THREAD_SANITIZER
#endif
#endif

void check_in_forked_child(void (*test)(void)) {
#if !defined(__SANITIZE_THREAD__) && !defined(UNDER_THREAD_SANITIZER) && !defined(_WIN32)
    /* QEMU 7 aborts when the child of a threaded program starts a thread. */
    if (getenv("TENON_UNDER_QEMU")) {
        return;
    }
    pid_t child = fork();
    if (child == 0) {
        test();
        _exit(0);
    }
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
#else
    (void)test;
#endif
}
