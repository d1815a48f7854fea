/* What the CPU's driver needs of a dispatcher. */
#ifndef TN_DEVICE_DISPATCHER_H
#define TN_DEVICE_DISPATCHER_H

#include "tenon/dispatcher.h"

/* A position in the queue is a count of tasks. This one follows all that were submitted so far. */
uint64_t tn_dispatcher_position(tn_dispatcher *dispatcher);
bool tn_dispatcher_reached(tn_dispatcher *dispatcher, uint64_t position);
tn_status tn_dispatcher_wait(tn_dispatcher *dispatcher, uint64_t position);

/* Keeps those calls valid without keeping the dispatcher open, so that a fence does not put off the
 * wait in its owner's last release. */
void tn_dispatcher_hold(tn_dispatcher *dispatcher);
void tn_dispatcher_let_go(tn_dispatcher *dispatcher);

/* Syncs every dispatcher of the process. */
tn_status tn_dispatcher_sync_all(void);

/* Whether the calling thread is inside a task of any dispatcher. */
bool tn_dispatcher_in_task(void);

#endif
