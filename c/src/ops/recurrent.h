/* RNN, GRU and LSTM. */
#ifndef TN_OPS_RECURRENT_H
#define TN_OPS_RECURRENT_H

#include "graph/op.h"
#include "kernels/recurrent.h"

/* Only LSTM has the last two. */
enum {
    TN_RECURRENT_X,
    TN_RECURRENT_W,
    TN_RECURRENT_R,
    TN_RECURRENT_BIAS,
    TN_RECURRENT_LENGTHS,
    TN_RECURRENT_HIDDEN,
    TN_RECURRENT_MEMORY,
    TN_RECURRENT_PEEPHOLES,
    TN_RECURRENT_INPUTS
};

/* QuantizedLSTM, which DynamicQuantizeLSTM becomes, has W and R of 8 bits. The scale and the zero
 * point of each follow LSTM's inputs. */
static inline bool tn_recurrent_has_bytes(const tn_call *call) {
    return call->input_count > TN_RECURRENT_INPUTS;
}

typedef struct tn_recurrent_params {
    int directions;
    bool reverse;        /* for one direction; the second of two always is */
    bool batch_first;    /* the attribute `layout` */
    int64_t hidden_size; /* or TN_UNKNOWN, if only R tells */
    tn_cell cells[2];    /* with no type, size or peepholes */
} tn_recurrent_params;

extern const tn_algorithm tn_recurrent_algorithms[];

#endif
