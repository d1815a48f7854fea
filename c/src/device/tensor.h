/* What the library may do with a tensor beyond the public calls. */
#ifndef TN_DEVICE_TENSOR_H
#define TN_DEVICE_TENSOR_H

#include "tenon/tensor.h"

/* For a user's pointer: fails unless it is a tensor that this library made. */
tn_status tn_tensor_check(const tn_tensor *tensor);

/* A tensor over memory that outlives only the loan. It cannot be shared. */
tn_status tn_tensor_borrow(const tn_tensor_desc *memory, bool read_only, tn_tensor **tensor);

/* Ends a loan and drops the lender's reference. If the borrower has kept one to a tensor that still
 * shows the lent memory, that becomes empty and the result is false. */
bool tn_tensor_end_loan(tn_tensor *tensor);

#endif
