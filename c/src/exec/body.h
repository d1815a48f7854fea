/* Compiling and running the bodies of loops. */
#ifndef TN_EXEC_BODY_H
#define TN_EXEC_BODY_H

#include "exec/model.h"

/* Gives each loop in the model's graph the means to run its body, on the CPU. */
tn_status tn_build_bodies(tn_model *model, bool optimize);

/* Whether a node of a built model is a loop whose body has the weights to be worth a device. */
bool tn_has_body_on_device(const tn_node *node);

#endif
