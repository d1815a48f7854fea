/* Opening the device that a model or a handle runs on. */
#ifndef TN_API_TARGET_H
#define TN_API_TARGET_H

#include "exec/target.h"

/* Fills a zeroed target, but for its session, from the options' threads, pool, device, precision
 * and tuning. The caller closes target->tuning, also after a failure. */
tn_status tn_target_open(tn_target *target, const tn_model_options *options);

#endif
