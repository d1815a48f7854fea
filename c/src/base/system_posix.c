#include "base/system.h"

#ifndef _WIN32

#include "base/cgroup.h"
#include "base/checked.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

void tn_mutex_init(tn_mutex *mutex) {
    pthread_mutex_init(mutex, NULL);
}

void tn_mutex_destroy(tn_mutex *mutex) {
    pthread_mutex_destroy(mutex);
}

void tn_mutex_lock(tn_mutex *mutex) {
    pthread_mutex_lock(mutex);
}

void tn_mutex_unlock(tn_mutex *mutex) {
    pthread_mutex_unlock(mutex);
}

void tn_condition_init(tn_condition *condition) {
    pthread_cond_init(condition, NULL);
}

void tn_condition_destroy(tn_condition *condition) {
    pthread_cond_destroy(condition);
}

void tn_condition_wait(tn_condition *condition, tn_mutex *mutex) {
    pthread_cond_wait(condition, mutex);
}

void tn_condition_wake_all(tn_condition *condition) {
    pthread_cond_broadcast(condition);
}

tn_status tn_thread_start(void *(*function)(void *argument), void *argument) {
    /* The new thread inherits this mask. Faults stay open for the program's crash handlers. */
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    sigdelset(&blocked, SIGPROF);
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (error == 0) {
        pthread_t thread;
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
        pthread_attr_setstacksize(&attributes, TN_THREAD_STACK_BYTES);
        pthread_sigmask(SIG_BLOCK, &blocked, &before);
        error = pthread_create(&thread, &attributes, function, argument);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        pthread_attr_destroy(&attributes);
    }
    if (error != 0) {
        return TN_FAIL(TN_OUT_OF_MEMORY, "could not start a thread: %s", strerror(error));
    }
    return TN_OK;
}

void tn_thread_yield(void) {
    sched_yield();
}

void tn_thread_sleep(uint64_t nanoseconds) {
    struct timespec time = {(time_t)(nanoseconds / TN_NANOSECONDS_PER_SECOND),
                            (long)(nanoseconds % TN_NANOSECONDS_PER_SECOND)};
    nanosleep(&time, NULL);
}

void tn_on_fork(void (*function)(void)) {
    pthread_atfork(NULL, NULL, function);
}

size_t tn_cpu_count(void) {
    int64_t count = sysconf(_SC_NPROCESSORS_ONLN);
#if defined(__linux__)
    /* The process's mask, not that of a calling thread that may be pinned. */
    cpu_set_t allowed;
    if (sched_getaffinity(getpid(), sizeof allowed, &allowed) == 0) {
        count = CPU_COUNT(&allowed);
    }
    /* Reading the quota takes several files, so it is done once. */
    static _Atomic int64_t quota;
    if (atomic_load(&quota) == 0) {
        atomic_store(&quota, tn_cgroup_cores("/proc/self/cgroup", "/sys/fs/cgroup"));
    }
    count = tn_min(count, atomic_load(&quota));
#endif
    return (size_t)tn_max(count, 1);
}

int64_t tn_memory_bytes(void) {
    static _Atomic int64_t known;
    if (atomic_load(&known) == 0) {
        int64_t pages = sysconf(_SC_PHYS_PAGES);
        int64_t bytes = pages > 0 ? pages * sysconf(_SC_PAGESIZE) : INT64_MAX;
#if defined(__linux__)
        bytes = tn_min(bytes, tn_cgroup_bytes("/proc/self/cgroup", "/sys/fs/cgroup"));
#endif
        atomic_store(&known, bytes);
    }
    return atomic_load(&known);
}

void tn_return_free_memory(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

void tn_advise_huge_pages(void *memory, size_t bytes) {
#ifdef MADV_HUGEPAGE
    madvise(memory, bytes, MADV_HUGEPAGE);
#else
    (void)memory;
    (void)bytes;
#endif
}

void tn_advise_sparse(void *memory, size_t bytes) {
#ifdef MADV_NOHUGEPAGE
    madvise(memory, bytes, MADV_NOHUGEPAGE);
#else
    (void)memory;
    (void)bytes;
#endif
}

uint64_t tn_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * TN_NANOSECONDS_PER_SECOND + (uint64_t)now.tv_nsec;
}

#endif
