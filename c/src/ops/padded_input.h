/* A convolution's first input as its windows see it: channels-last, with the padding in place. */
#ifndef TN_OPS_PADDED_INPUT_H
#define TN_OPS_PADDED_INPUT_H

#include "graph/op.h"
#include "kernels/index_map.h"
#include "kernels/window.h"

typedef struct tn_padded_input {
    tn_window window;
    tn_tensor_desc layout; /* of x itself, or of its padded copy in the workspace */
    bool copied;
    uint8_t padding; /* each of its bytes */
    size_t workspace_offset;
} tn_padded_input;

/* For `prepare`. A copy has `gap` unused elements after each pixel. */
tn_status tn_padded_input_prepare(tn_call *call, const tn_window *window, int64_t gap,
                                  tn_padded_input *input);

/* Where the window of each output pixel starts, counted through all the samples. */
tn_index_map tn_padded_input_windows(const tn_padded_input *input);

/* Where each segment of a window starts, and how many there are. A segment is one tap or, if
 * `whole_rows`, a row of taps with a dilation of 1. */
tn_index_map tn_padded_input_segments(const tn_padded_input *input, bool whole_rows,
                                      int64_t *count);

/* For `run`. */
const void *tn_padded_input_get(const tn_call *call, const tn_padded_input *input);

#endif
