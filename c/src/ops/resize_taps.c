#include "ops/resize_taps.h"

#include "base/checked.h"

#include <math.h>

/* How much narrower than the input's spacing the filter's is. */
static double filter_scale(const tn_resize_params *params, const tn_resize_axis *axis) {
    return params->antialias ? fmin(axis->stretched / axis->unstretched, 1) : 1;
}

static double filter_radius(const tn_resize_params *params, const tn_resize_axis *axis) {
    return (params->mode == TN_RESIZE_CUBIC ? 2 : 1) / filter_scale(params, axis);
}

/* Taps beyond an edge join the edge's own. Those of weight zero are left out, so that an infinity
 * reaches only the outputs that it has a share in. */
static int64_t filter_taps(const tn_resize_params *params, const tn_resize_axis *axis,
                           int64_t position, int64_t stride, tn_term *terms) {
    double scale = filter_scale(params, axis);
    double radius = filter_radius(params, axis);
    double at = tn_resize_source(params, axis, position);
    at = fmin(fmax(at, -radius), (double)axis->input + radius);
    int64_t count = 0;
    double total = 0;
    for (int64_t i = (int64_t)floor(at - radius) + 1; (double)i < at + radius; i++) {
        double distance = fabs((double)i - at) * scale;
        double weight = params->mode == TN_RESIZE_CUBIC
                            ? tn_cubic_weight(distance, params->cubic_coefficient)
                            : 1 - distance;
        int64_t inside = tn_min(tn_max(i, 0), axis->input - 1);
        if (weight == 0 || (params->exclude_outside && inside != i)) {
            continue;
        }
        if (count == 0 || terms[count - 1].offset != inside * stride) {
            terms[count++] = (tn_term){inside * stride, 0};
        }
        terms[count - 1].weight += weight;
        total += weight;
    }
    for (int64_t i = 0; i < count && total != 0; i++) {
        terms[i].weight /= total;
    }
    if (count == 0) {
        terms[count++] = (tn_term){at < 0 ? 0 : (axis->input - 1) * stride, 0};
    }
    return count;
}

tn_status tn_resize_taps_make(const tn_call *call, const tn_resize_axis *axis, int64_t stride,
                              tn_resize_taps *taps) {
    const tn_resize_params *params = call->params;
    bool nearest = params->mode == TN_RESIZE_NEAREST;
    size_t room = nearest ? 1 : 2 * (size_t)ceil(filter_radius(params, axis)) + 1;
    taps->terms = tn_region_allocate(call->region, (size_t)axis->output, room * sizeof(tn_term));
    taps->starts = tn_region_allocate(call->region, (size_t)axis->output + 1, sizeof(int64_t));
    if (!taps->terms || !taps->starts) {
        return TN_OUT_OF_MEMORY;
    }
    taps->most = 1;
    for (int64_t i = 0; i < axis->output; i++) {
        tn_term *terms = taps->terms + taps->starts[i];
        int64_t count = 1;
        if (nearest) {
            *terms = (tn_term){tn_resize_nearest(params, axis, i) * stride, 1};
        } else {
            count = filter_taps(params, axis, i, stride, terms);
        }
        taps->starts[i + 1] = taps->starts[i] + count;
        taps->most = tn_max(taps->most, count);
    }
    return TN_OK;
}
