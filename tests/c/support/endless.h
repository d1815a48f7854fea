/* A model that never ends by itself. */
#ifndef TESTS_ENDLESS_H
#define TESTS_ENDLESS_H

#include "graphs.h"

/* A Loop with no bound, from the scalar "x" to "y". If it `hoards`, y has a row per iteration. */
tn_model *endless_model(bool hoards, const tn_model_options *options);

#endif
