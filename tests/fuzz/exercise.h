/* Running any model on made-up inputs. */
#ifndef TESTS_FUZZ_EXERCISE_H
#define TESTS_FUZZ_EXERCISE_H

#include "tenon.h"

/* Runs a model on seeded inputs in which each unknown size is `unknown_size`, and gives a hash of
 * the results. A model whose inputs are too many or too large gives TN_LIMIT_EXCEEDED. */
tn_status exercise(tn_model *model, int64_t unknown_size, uint64_t timeout_ns, uint64_t *hash);

#endif
