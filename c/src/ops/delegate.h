/* Lets an algorithm hand its work, or a piece of it, to the algorithms of another call. That call
 * sees views of the operands. It gets copies of those that it wants in another layout, and of those
 * in a 16-bit float type, which it sees as float32. */
#ifndef TN_OPS_DELEGATE_H
#define TN_OPS_DELEGATE_H

#include "graph/op.h"

enum {
    TN_DELEGATE_INPUTS = 4,
    TN_DELEGATE_OUTPUT = TN_DELEGATE_INPUTS,
    TN_DELEGATE_OPERANDS = TN_DELEGATE_OUTPUT + 1
};

/* The inputs, of which omitted ones are zeroed, and then the one output. */
typedef struct tn_views {
    tn_tensor_desc at[TN_DELEGATE_OPERANDS];
} tn_views;

tn_views tn_views_of(const tn_call *call);

/* It points into itself, so it stays where it was initialized. */
typedef struct tn_delegate {
    tn_call call;
    const tn_algorithm *algorithm;
    tn_views operands; /* the call's */
    tn_constant *constants[TN_DELEGATE_INPUTS];
    size_t copies[TN_DELEGATE_OPERANDS]; /* offsets in the outer workspace, or SIZE_MAX */
    size_t workspace_offset;
} tn_delegate;

/* Makes a call like `outer` with these parameters, which must outlive it, and with no weights. The
 * caller may then change its threads, and name the weight of a view that has data. */
void tn_delegate_init(tn_delegate *delegate, const tn_call *outer, const void *params,
                      const tn_views *views);

/* Prepares the default of `algorithms`, none of which has a `release` hook. `operands` then has the
 * layouts that cost no copy. */
tn_status tn_delegate_prepare(tn_delegate *delegate, tn_call *outer,
                              const tn_algorithm *algorithms);

/* Gives one of the outer call's operands, of the same shape, such a layout. */
void tn_delegate_share_layout(const tn_delegate *delegate, size_t operand, tn_tensor_desc *outer);

/* Last, reserves room for the copies that views with these layouts need. */
void tn_delegate_reserve_copies(tn_delegate *delegate, tn_call *outer, const tn_views *views);

tn_status tn_delegate_run(tn_delegate *delegate, const tn_call *outer, const tn_views *views);

#endif
