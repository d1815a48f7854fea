/* A walk over all the nodes that a model comes to, with nothing built. */
#ifndef TN_ONNX_SURVEY_H
#define TN_ONNX_SURVEY_H

#include "onnx/scope.h"

/* Tells each node which function it calls. Fails if functions call themselves or would expand too
 * far, and then if operators are missing, with a list of them all. */
tn_status tn_onnx_survey(const tn_scope *root, const tn_local_functions *functions,
                         tn_region *scratch);

#endif
