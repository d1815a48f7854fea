#include "ops/delegate.h"

#include "graph/evaluate.h"
#include "ops/packed_weights.h"
#include "tensor/convert.h"

#include <string.h>

tn_views tn_views_of(const tn_call *call) {
    tn_views views = {.at[TN_DELEGATE_OUTPUT] = call->outputs[0]};
    for (size_t i = 0; i < call->input_count; i++) {
        views.at[i] = tn_call_has_input(call, i) ? call->inputs[i] : views.at[i];
    }
    return views;
}

void tn_delegate_init(tn_delegate *delegate, const tn_call *outer, const void *params,
                      const tn_views *views) {
    *delegate = (tn_delegate){.call = *outer, .operands = *views};
    tn_tensor_desc *operands = delegate->operands.at;
    for (size_t i = 0; i < TN_DELEGATE_OPERANDS; i++) {
        if (operands[i].dtype == TN_F16 || operands[i].dtype == TN_BF16) {
            operands[i].dtype = TN_F32;
            operands[i].data = NULL;
            tn_desc_set_dense_like(&operands[i], &views->at[i]);
        }
    }
    tn_desc_set_contiguous(&operands[TN_DELEGATE_OUTPUT]);
    tn_call *call = &delegate->call;
    call->params = params;
    call->inputs = operands;
    call->input_count = TN_DELEGATE_INPUTS;
    call->outputs = &operands[TN_DELEGATE_OUTPUT];
    call->output_count = 1;
    call->constants = delegate->constants;
    call->workspace_size = 0;
}

tn_status tn_delegate_prepare(tn_delegate *delegate, tn_call *outer,
                              const tn_algorithm *algorithms) {
    delegate->algorithm = tn_call_select(&delegate->call, algorithms);
    TN_TRY(tn_call_prepare(&delegate->call, delegate->algorithm));
    delegate->workspace_offset = tn_reserve_bytes(outer, delegate->call.workspace_size);
    return TN_OK;
}

void tn_delegate_share_layout(const tn_delegate *delegate, size_t operand, tn_tensor_desc *outer) {
    memcpy(outer->strides, delegate->operands.at[operand].strides, sizeof outer->strides);
}

void tn_delegate_reserve_copies(tn_delegate *delegate, tn_call *outer, const tn_views *views) {
    for (size_t i = 0; i < TN_DELEGATE_OPERANDS; i++) {
        const tn_tensor_desc *wanted = &delegate->operands.at[i];
        bool as_given =
            wanted->dtype == TN_DTYPE_UNDEFINED ||
            (wanted->dtype == views->at[i].dtype && tn_desc_same_strides(wanted, &views->at[i]));
        delegate->copies[i] = as_given ? SIZE_MAX : tn_reserve_bytes(outer, tn_desc_bytes(wanted));
    }
}

tn_status tn_delegate_run(tn_delegate *delegate, const tn_call *outer, const tn_views *views) {
    tn_call *call = &delegate->call;
    tn_tensor_desc *operands = delegate->operands.at;
    for (size_t i = 0; i < TN_DELEGATE_OPERANDS; i++) {
        bool copied = delegate->copies[i] != SIZE_MAX;
        operands[i].data =
            copied ? tn_workspace_floats(outer, delegate->copies[i]) : views->at[i].data;
        if (copied && i != TN_DELEGATE_OUTPUT) {
            tn_convert_tensor(call->threads, &operands[i], &views->at[i]);
        }
    }
    call->workspace = tn_workspace_floats(outer, delegate->workspace_offset);
    TN_TRY(delegate->algorithm->run(call));
    if (delegate->copies[TN_DELEGATE_OUTPUT] != SIZE_MAX) {
        tn_convert_tensor(call->threads, &views->at[TN_DELEGATE_OUTPUT], call->outputs);
    }
    return TN_OK;
}
