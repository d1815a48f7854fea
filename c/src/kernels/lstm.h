/* One step of an LSTM for one sample, after its products. */
#ifndef TN_KERNELS_LSTM_H
#define TN_KERNELS_LSTM_H

#include "kernels/activation.h"
#include "kernels/dispatch.h"

typedef struct tn_lstm_cell {
    int64_t size;
    tn_activation activations[3]; /* of the gates, the candidate and the output */
    float clip;                   /* bounds what the first two are applied to; may be infinite */
    bool input_forget;            /* the forget gate is 1 minus the input gate */
    const float *peepholes;       /* for the input, output and forget gates; or null */
} tn_lstm_cell;

typedef struct tn_lstm_kernels {
    /* `sums` has those of the input, output and forget gates and of the candidate. */
    void (*step)(const tn_lstm_cell *cell, const float *sums, float *hidden, float *memory);
} tn_lstm_kernels;

TN_DECLARE_KERNELS(lstm)

#endif
