/* Recognizing the files that people mistake for ONNX. */
#ifndef TN_ONNX_OTHER_FORMATS_H
#define TN_ONNX_OTHER_FORMATS_H

#include "onnx/wire.h"

#define TN_SIGNATURE_BYTES 64

/* Fails, with what it is and what to do, if a file is empty or of a known other format. `start` is
 * the file, or at least its first TN_SIGNATURE_BYTES. */
tn_status tn_refuse_other_formats(tn_bytes start);

#endif
