/* Tenon: a neural-network inference runtime. This header includes the whole API. */
#ifndef TENON_H
#define TENON_H

#include "tenon/async.h"
#include "tenon/callback.h"
#include "tenon/context.h"
#include "tenon/custom_op.h"
#include "tenon/device.h"
#include "tenon/dispatcher.h"
#include "tenon/dlpack.h"
#include "tenon/dtype.h"
#include "tenon/graph.h"
#include "tenon/handle.h"
#include "tenon/library.h"
#include "tenon/model.h"
#include "tenon/state.h"
#include "tenon/status.h"
#include "tenon/tensor.h"
#include "tenon/thread_pool.h"

#endif
