/* Resize, and Upsample, which is its oldest form. */
#ifndef TN_OPS_RESIZE_H
#define TN_OPS_RESIZE_H

#include "graph/op.h"

typedef enum tn_resize_mode {
    TN_RESIZE_NEAREST,
    TN_RESIZE_LINEAR,
    TN_RESIZE_CUBIC
} tn_resize_mode;

typedef enum tn_resize_coordinates {
    TN_HALF_PIXEL,
    TN_HALF_PIXEL_SYMMETRIC,
    TN_PYTORCH_HALF_PIXEL,
    TN_ALIGN_CORNERS,
    TN_ASYMMETRIC,
    TN_TF_HALF_PIXEL_FOR_NN,
    TN_TF_CROP_AND_RESIZE
} tn_resize_coordinates;

typedef enum tn_resize_rounding {
    TN_ROUND_PREFER_FLOOR,
    TN_ROUND_PREFER_CEIL,
    TN_ROUND_FLOOR,
    TN_ROUND_CEIL,
    TN_ROUND_BY_SCALE /* before opset 11: up where the axis shrinks, and else down */
} tn_resize_rounding;

typedef enum tn_resize_policy {
    TN_STRETCH,
    TN_NOT_LARGER,
    TN_NOT_SMALLER
} tn_resize_policy;

typedef struct tn_resize_params {
    tn_resize_mode mode;
    tn_resize_coordinates coordinates;
    tn_resize_rounding rounding;
    tn_resize_policy policy;
    bool antialias;
    bool exclude_outside;
    float cubic_coefficient;
    float extrapolation_value;
} tn_resize_params;

typedef struct tn_resize_axis {
    int64_t input;
    int64_t output;
    /* The scale is their ratio. Kept apart, they give exact coordinates where `sizes` is used. */
    double stretched;
    double unstretched;
    bool by_scales;
    double roi_start;
    double roi_end;
} tn_resize_axis;

/* For a call whose shapes have been inferred. */
void tn_resize_call_axes(const tn_call *call, tn_resize_axis axes[TN_MAX_RANK]);

bool tn_resize_keeps_axis(const tn_resize_axis *axis);

/* Where an output position lies in the input. It is finite, and moves in one direction. */
double tn_resize_source(const tn_resize_params *params, const tn_resize_axis *axis,
                        int64_t position);

/* The input position that the mode `nearest` takes. */
int64_t tn_resize_nearest(const tn_resize_params *params, const tn_resize_axis *axis,
                          int64_t position);

extern const tn_algorithm tn_resize_algorithms[];

#endif
