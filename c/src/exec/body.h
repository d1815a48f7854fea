/* Compiling and running the bodies of loops. */
#ifndef TN_EXEC_BODY_H
#define TN_EXEC_BODY_H

#include "exec/model.h"

/* Gives each loop in the model's graph the means to run its body, on the CPU. */
tn_status tn_build_bodies(tn_model *model, bool optimize);

#endif
