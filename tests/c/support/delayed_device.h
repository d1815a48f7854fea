/* A device for tests, added through the public registry. The host cannot read its addresses, and
 * each of its streams is a thread that pauses before every piece of work. */
#ifndef TESTS_DELAYED_DEVICE_H
#define TESTS_DELAYED_DEVICE_H

#include "check.h"

#define DELAYED_DEVICE_TYPE 1000

/* Registers the type "delayed" on first use. Index 0 copies strided layouts itself, and index 1,
 * which is the current one, does not. There are no others. */
tn_device delayed_device(int32_t index);

/* For a back end: queues a kernel on a stream that is not the default, and lets it reach memory. */
void queue_on_delayed_device(void *stream, void (*function)(void *argument), void *argument);
void *delayed_host_address(const void *address);

/* While paused, no stream starts any work. */
void pause_delayed_device(bool paused);

/* The allocations that have not been freed yet. */
int delayed_device_allocations(void);

#endif
