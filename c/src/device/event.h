/* The uses of an event that involve a stream. The device's index is not -1. */
#ifndef TN_DEVICE_EVENT_H
#define TN_DEVICE_EVENT_H

#include "tenon/context.h"

tn_status tn_event_record(tn_event *event, tn_device device, void *stream, const char *error);
tn_status tn_event_order_before(tn_event *event, tn_device device, void *stream);

#endif
