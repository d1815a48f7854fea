/* What every device must do: contexts, streams, events, copies and deleters. */
#ifndef TESTS_CONTEXT_SUITE_H
#define TESTS_CONTEXT_SUITE_H

#include "check.h"

/* `stream` is as for tn_context_create. */
void check_context_suite(tn_device device, void *stream);

/* Copies random layouts from one device and stream to another, which may be the same. Each is given
 * as a context, whose current stream is used. */
void check_strided_copies(tn_context *to, tn_context *from, int rounds);

#endif
