#include "ops/resize_taps.h"

#include "base/checked.h"

#include <math.h>

/* How much narrower than the input's spacing the filter's is. */
static double filter_scale(const tn_resize_params *params, const tn_resize_axis *axis) {
    bool shrinks = axis->stretched < axis->unstretched;
    return params->antialias && shrinks ? axis->stretched / axis->unstretched : 1;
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
    double end = (double)axis->input + radius;
    at = at < -radius ? -radius : at > end ? end : at;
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
    for (int64_t i = 0; i < count && total != 0 && total != 1; i++) {
        terms[i].weight /= total;
    }
    if (count == 0) {
        terms[count++] = (tn_term){at < 0 ? 0 : (axis->input - 1) * stride, 0};
    }
    return count;
}

int64_t tn_resize_most_taps(const tn_resize_params *params, const tn_resize_axis *axis) {
    return params->mode == TN_RESIZE_NEAREST
               ? 1
               : tn_min(2 * (int64_t)ceil(filter_radius(params, axis)) + 1, axis->input);
}

void tn_resize_find_taps(const tn_resize_params *params, const tn_resize_axis *axis, int64_t first,
                         int64_t count, int64_t stride, tn_resize_taps taps) {
    taps.starts[0] = 0;
    for (int64_t i = 0; i < count; i++) {
        tn_term *terms = taps.terms + taps.starts[i];
        int64_t found = 1;
        if (params->mode == TN_RESIZE_NEAREST) {
            *terms = (tn_term){tn_resize_nearest(params, axis, first + i) * stride, 1};
        } else {
            found = filter_taps(params, axis, first + i, stride, terms);
        }
        taps.starts[i + 1] = taps.starts[i] + found;
    }
}
