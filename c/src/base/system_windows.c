#include "base/system.h"

#ifdef _WIN32

#include "base/memory.h"

#include <process.h>
#include <windows.h>

_Static_assert(sizeof(tn_mutex) == sizeof(SRWLOCK), "a mutex is a slim lock");
_Static_assert(sizeof(tn_condition) == sizeof(CONDITION_VARIABLE), "so is a condition");

void tn_mutex_init(tn_mutex *mutex) {
    InitializeSRWLock((SRWLOCK *)mutex);
}

void tn_mutex_destroy(tn_mutex *mutex) {
    (void)mutex;
}

void tn_mutex_lock(tn_mutex *mutex) {
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void tn_mutex_unlock(tn_mutex *mutex) {
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

void tn_condition_init(tn_condition *condition) {
    InitializeConditionVariable((CONDITION_VARIABLE *)condition);
}

void tn_condition_destroy(tn_condition *condition) {
    (void)condition;
}

void tn_condition_wait(tn_condition *condition, tn_mutex *mutex) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, INFINITE, 0);
}

void tn_condition_wake_all(tn_condition *condition) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

typedef struct thread_start {
    void *(*function)(void *argument);
    void *argument;
} thread_start;

static unsigned WINAPI enter_thread(void *allocated) {
    thread_start start = *(thread_start *)allocated;
    tn_free(allocated);
    start.function(start.argument);
    return 0;
}

tn_status tn_thread_start(void *(*function)(void *argument), void *argument) {
    /* The thread may last as long as the process, so FreeLibrary must not unmap its code. */
    static const wchar_t in_this_module;
    HMODULE module;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                       &in_this_module, &module);
    thread_start *start = tn_allocate(sizeof *start);
    if (!start) {
        return TN_OUT_OF_MEMORY;
    }
    *start = (thread_start){function, argument};
    uintptr_t thread = _beginthreadex(NULL, TN_THREAD_STACK_BYTES, enter_thread, start,
                                      STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (!thread) {
        DWORD error = GetLastError();
        tn_free(start);
        return TN_FAIL(TN_OUT_OF_MEMORY, "could not start a thread: Windows error %lu", error);
    }
    CloseHandle((HANDLE)thread);
    return TN_OK;
}

void tn_thread_yield(void) {
    SwitchToThread();
}

void tn_thread_sleep(uint64_t nanoseconds) {
    const uint64_t millisecond = TN_NANOSECONDS_PER_SECOND / 1000;
    Sleep((DWORD)((nanoseconds + millisecond - 1) / millisecond));
}

void tn_on_fork(void (*function)(void)) {
    (void)function;
}

size_t tn_cpu_count(void) {
    /* The mask is empty if the process spans several groups of 64 processors. */
    DWORD_PTR allowed = 0;
    DWORD_PTR all;
    GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
    size_t count = allowed ? (size_t)__builtin_popcountll(allowed)
                           : GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    return count ? count : 1;
}

int64_t tn_memory_bytes(void) {
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    return GlobalMemoryStatusEx(&status) ? (int64_t)status.ullTotalPhys : INT64_MAX;
}

/* The heap here returns large blocks as they are freed. */
void tn_return_free_memory(void) {
}

/* Large pages take a privilege here, and must be asked for at allocation. */
void tn_advise_huge_pages(void *memory, size_t bytes) {
    (void)memory;
    (void)bytes;
}

void tn_advise_sparse(void *memory, size_t bytes) {
    (void)memory;
    (void)bytes;
}

uint64_t tn_now_ns(void) {
    LARGE_INTEGER now;
    LARGE_INTEGER frequency;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&frequency);
    uint64_t ticks = (uint64_t)now.QuadPart;
    uint64_t per_second = (uint64_t)frequency.QuadPart;
    return ticks / per_second * TN_NANOSECONDS_PER_SECOND +
           ticks % per_second * TN_NANOSECONDS_PER_SECOND / per_second;
}

#endif
