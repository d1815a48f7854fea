/* What the executor needs, beyond a driver, to run nodes on a device. */
#ifndef TN_EXEC_BACKEND_H
#define TN_EXEC_BACKEND_H

#include "graph/graph.h"

/* A runner opens one session, and uses it from one thread at a time. Memory and copies go through
 * the device's driver, on the session's stream. */
typedef struct tn_backend {
    const char *vendor;
    /* Writes the name of the device's model, which keys the tuning cache. */
    void (*name)(void *session, char *name, size_t size);

    /* Optional. Rewrites that only this device wants, after the shared ones. */
    tn_status (*rewrite)(tn_graph *graph);

    /* The device's algorithms for an operator, as in tn_op, or null. If none is usable, a fused
     * node runs as its parts and any other on the CPU. Views need none. An algorithm queues its
     * work on the session's stream; its shape_inputs stay on the host. */
    const tn_algorithm *(*algorithms)(const tn_op *op);

    tn_status (*open)(tn_device device, void **session, void **stream);
    void (*close)(void *session);

    /* These two enclose every other use of a session. `leave` waits for the stream, and reports
     * what went wrong there. */
    tn_status (*enter)(void *session);
    tn_status (*leave)(void *session);

    /* Optional. Has the effect of issue(argument), which queues the same device work on the same
     * addresses each time. `*recording` starts null, and is the back end's to keep that work in.
     * It may use `threads` to get the work ready. */
    tn_status (*replay)(void *session, const tn_threads *threads, void **recording,
                        tn_status (*issue)(void *argument), void *argument);
    void (*release_recording)(void *session, void *recording);
} tn_backend;

#endif
