/* The once-only callback, by which ownership moves. */
#ifndef TENON_CALLBACK_H
#define TENON_CALLBACK_H

#include "library.h"

TN_BEGIN_DECLS

/* A call that takes one by value consumes it exactly once on every path, failure included, and
 * possibly on another thread. A null function makes it empty. */
typedef struct tn_callback_once {
    void (*function)(void *user);
    void *user;
} tn_callback_once;

/* Clears the callback, then calls its function if it had one. */
static inline void tn_callback_consume(tn_callback_once *callback) {
    tn_callback_once taken = *callback;
    callback->function = NULL;
    callback->user = NULL;
    if (taken.function) {
        taken.function(taken.user);
    }
}

TN_END_DECLS

#endif
