/* The CPU's algorithms for the family of convolutions, each in a file of its name. Their `prepare`
 * hooks allocate their own state. */
#ifndef TN_OPS_CONV_ALGORITHMS_H
#define TN_OPS_CONV_ALGORITHMS_H

#include "kernels/depthwise.h"
#include "kernels/winograd.h"
#include "ops/conv.h"
#include "ops/packed_weights.h"

/* For a shared filter, by role. */
extern const tn_algorithm tn_conv_forward_algorithms[];
extern const tn_algorithm tn_conv_data_algorithms[];
extern const tn_algorithm tn_conv_filter_algorithms[];

tn_status tn_conv_reference_run(const tn_call *call);

/* Whether neither of the first two inputs is empty, and whether they are also float32. */
bool tn_conv_is_filled(const tn_call *call);
bool tn_conv_is_filled_f32(const tn_call *call);

/* Lays a filter out as [kernel..., IC / G, OC]. The second, for `prepare`, gives the call's w that
 * form. */
void tn_conv_set_tap_major(tn_tensor_desc *w);
tn_status tn_conv_prepare_tap_major(tn_call *call, tn_packed_input *packed);

bool tn_conv_depthwise_usable(const tn_call *call);
bool tn_conv_narrow_groups_usable(const tn_call *call); /* on the same hooks */
tn_status tn_conv_depthwise_prepare(tn_call *call);
tn_status tn_conv_depthwise_run(const tn_call *call);
/* The part of `prepare` that sets up the filter, and all of the job but its tensors. */
tn_status tn_conv_depthwise_prepare_job(tn_call *call, tn_depthwise *job, tn_packed_input *filter);

bool tn_conv_planar_usable(const tn_call *call);
bool tn_conv_planar_preferred(const tn_call *call);
tn_status tn_conv_planar_prepare(tn_call *call);
tn_status tn_conv_planar_run(const tn_call *call);

bool tn_conv_taps_fits_filter(const tn_call *call); /* needs no shape but the filter's */
bool tn_conv_taps_usable(const tn_call *call);
bool tn_conv_taps_preferred(const tn_call *call);
tn_status tn_conv_taps_prepare(tn_call *call);
tn_status tn_conv_taps_run(const tn_call *call);

bool tn_conv_winograd4_usable(const tn_call *call);
bool tn_conv_winograd2_usable(const tn_call *call);
bool tn_conv_winograd4_preferred(const tn_call *call);
bool tn_conv_winograd2_preferred(const tn_call *call);
tn_status tn_conv_winograd4_prepare(tn_call *call);
tn_status tn_conv_winograd2_prepare(tn_call *call);
tn_status tn_conv_winograd_run(const tn_call *call);
tn_winograd_output tn_conv_winograd_output(const tn_call *call);
/* The time of multiplying that many rows by one weight, in multiplications. */
double tn_conv_cost_per_weight(double rows);

bool tn_conv_line_winograd_fits_filter(const tn_call *call); /* needs no shape but the filter's */
bool tn_conv_line_winograd_usable(const tn_call *call);
bool tn_conv_line_winograd_preferred(const tn_call *call);
tn_status tn_conv_line_winograd_prepare(tn_call *call);
tn_status tn_conv_line_winograd_run(const tn_call *call);

bool tn_conv_direct_usable(const tn_call *call);
tn_status tn_conv_direct_pack(tn_call *call, uint32_t *replaced);
tn_status tn_conv_direct_prepare(tn_call *call);
tn_status tn_conv_direct_run(const tn_call *call);
tn_status tn_conv_direct_prepare_filter(tn_call *call, tn_packed_input *packed);

bool tn_conv_int8_usable(const tn_call *call);
tn_status tn_conv_int8_prepare(tn_call *call);
tn_status tn_conv_int8_run(const tn_call *call);

bool tn_conv_full_bias_usable(const tn_call *call);
tn_status tn_conv_full_bias_prepare(tn_call *call);
tn_status tn_conv_full_bias_run(const tn_call *call);

/* A gradient by the forward algorithms, and a forward convolution by spreading. */
bool tn_conv_data_forward_usable(const tn_call *call);
bool tn_conv_data_forward_preferred(const tn_call *call);
bool tn_conv_spread_usable(const tn_call *call);
bool tn_conv_spread_preferred(const tn_call *call);
bool tn_conv_spread_fits_filter(const tn_call *call); /* needs no shape but the filter's */
tn_status tn_conv_mirror_prepare(tn_call *call);
tn_status tn_conv_mirror_run(const tn_call *call);

bool tn_conv_data_blocks_usable(const tn_call *call);
bool tn_conv_data_blocks_preferred(const tn_call *call);
tn_status tn_conv_data_blocks_prepare(tn_call *call);
tn_status tn_conv_data_blocks_run(const tn_call *call);

/* Packs each group of `w`, a view of the call's filter: a row per channel of y, and the channels of
 * x for each tap in turn. */
void tn_conv_pack_columns(const tn_call *call, const tn_tensor_desc *w, float *packed);
tn_status tn_conv_data_spread_prepare(tn_call *call);
tn_status tn_conv_data_spread_run(const tn_call *call);

tn_status tn_conv_filter_gradient_prepare(tn_call *call);
tn_status tn_conv_filter_gradient_run(const tn_call *call);

bool tn_conv_pieces_usable(const tn_call *call);
tn_status tn_conv_pieces_prepare(tn_call *call);
tn_status tn_conv_pieces_run(const tn_call *call);

#endif
