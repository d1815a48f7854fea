/* Counting deleters, and memory that perishes with its deleter. */
#ifndef TESTS_OWNERSHIP_H
#define TESTS_OWNERSHIP_H

#include "check.h"

#include <stdatomic.h>

/* Adds one to `calls`, and replaces the thread's error message, as a user's deleter may. */
tn_callback_once counting_callback(atomic_int *calls);

/* Waits for another thread to raise the counter to `value`, and fails the test if none does. */
void await_count(atomic_int *counter, int value);

/* A host tensor over a copy of `bytes`, whose deleter overwrites and frees that copy. */
tn_tensor *perishable_tensor(const void *bytes, size_t count, atomic_int *calls);

#endif
