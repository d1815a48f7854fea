/* Initializers that the outermost graph also lists as inputs. Each is a constant unless the caller
 * names it, since old files list every weight in that way. */
#ifndef TN_ONNX_OVERRIDES_H
#define TN_ONNX_OVERRIDES_H

#include "onnx/outline.h"

/* Marks the symbols that the options name as inputs, and notes the others in `graph`. */
tn_status tn_onnx_choose_overrides(const tn_outline *outline, const tn_model_options *options,
                                   tn_graph *graph);

/* Gives such an input its initializer. It takes over the reference, also on failure. */
tn_status tn_onnx_set_fallback(tn_value *input, tn_tensor *initializer);

#endif
