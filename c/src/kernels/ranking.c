/* Elements that beat the worst of the best so far wait in a list. When that is full it is sorted
 * and merged with the best, which raises the bar. */
#include "kernels/ranking.h"

#include "base/checked.h"
#include "tensor/layout.h"

#include <string.h>

enum {
    FEW = 24,      /* so many are kept in order by insertion */
    FIRST_RUN = 8, /* and so many are sorted that way before merging begins */
    GROUP = 16     /* so many floats are tested against the bar at once */
};

typedef struct contest {
    int64_t count;
    tn_ranked *best;
    tn_ranked *waiting;
    tn_ranked *spare;
    int64_t best_count;
    int64_t waiting_count;
} contest;

/* Puts an entry in its place among the `count` before it. */
static inline void insert(tn_ranked *entries, int64_t count, tn_ranked entry) {
    for (; count > 0 && entries[count - 1].merit < entry.merit; count--) {
        entries[count] = entries[count - 1];
    }
    entries[count] = entry;
}

/* Stores the first `count` of two sorted lists. Ties go to `a`. */
static void merge(tn_ranked *to, int64_t count, const tn_ranked *a, int64_t a_count,
                  const tn_ranked *b, int64_t b_count) {
    const tn_ranked *a_end = a + a_count;
    const tn_ranked *b_end = b + b_count;
    for (; count > 0 && a < a_end && b < b_end; count--) {
        bool second = b->merit > a->merit;
        *to++ = *(second ? b : a);
        a += !second;
        b += second;
    }
    memcpy(to, a < a_end ? a : b, (size_t)count * sizeof *to);
}

static void swap(tn_ranked **a, tn_ranked **b) {
    tn_ranked *first = *a;
    *a = *b;
    *b = first;
}

static void admit_waiting(contest *c) {
    int64_t count = c->waiting_count;
    for (int64_t i = 0; i < count; i++) {
        insert(c->waiting + i - i % FIRST_RUN, i % FIRST_RUN, c->waiting[i]);
    }
    for (int64_t run = FIRST_RUN; run < count; run *= 2) {
        for (int64_t i = 0; i < count; i += 2 * run) {
            int64_t both = tn_min(2 * run, count - i);
            int64_t first = tn_min(run, both);
            merge(c->spare + i, both, c->waiting + i, first, c->waiting + i + first, both - first);
        }
        swap(&c->waiting, &c->spare);
    }
    int64_t kept = tn_min(c->count, c->best_count + count);
    merge(c->spare, kept, c->best, c->best_count, c->waiting, count);
    swap(&c->best, &c->spare);
    c->best_count = kept;
    c->waiting_count = 0;
}

static inline void enter(contest *c, tn_ranked entry) {
    bool full = c->best_count == c->count;
    if (full && entry.merit <= c->best[c->count - 1].merit) {
        return;
    }
    if (c->count <= FEW) {
        insert(c->best, full ? c->count - 1 : c->best_count++, entry);
        return;
    }
    c->waiting[c->waiting_count++] = entry;
    if (c->waiting_count >= (full ? c->count / 4 : c->count)) {
        admit_waiting(c);
    }
}

static inline uint64_t float_merit(float value, bool smallest) {
    const uint32_t sign = UINT32_C(1) << 31;
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    bits = bits & sign ? -bits : bits | sign;
    bits = isnan(value) ? UINT32_MAX : bits;
    return smallest ? ~bits : bits;
}

/* Most elements lose, which a vector comparison shows for a group of them. */
static void enter_floats(contest *c, const tn_ranking *ranking, const float *line) {
    float sign = ranking->smallest ? -1.0F : 1.0F;
    float bar = NAN;
    for (int64_t done = 0; done < ranking->length; done += GROUP) {
        int64_t count = tn_min(GROUP, ranking->length - done);
        const float *x = line + done * ranking->step;
        if (count == GROUP && ranking->step == 1) {
            int losers = 0;
#pragma GCC unroll 1
            for (int i = 0; i < GROUP; i++) {
                losers += sign * x[i] <= bar;
            }
            if (losers == GROUP) {
                continue;
            }
        }
        for (int64_t i = 0; i < count; i++) {
            float value = x[i * ranking->step];
            if (!(sign * value <= bar)) {
                enter(c, (tn_ranked){float_merit(value, ranking->smallest), done + i});
                if (c->best_count == c->count) {
                    bar = sign * line[c->best[c->count - 1].index * ranking->step];
                }
            }
        }
    }
}

static void enter_wide(contest *c, const tn_ranking *ranking, const char *line) {
    tn_dtype wide = tn_wide_type(ranking->dtype);
    int64_t bytes = ranking->step * (int64_t)tn_dtype_size(ranking->dtype);
    uint64_t flip = ranking->smallest ? UINT64_MAX : 0;
    for (int64_t done = 0; done < ranking->length; done += TN_BLOCK) {
        tn_block block;
        int64_t count = tn_min(TN_BLOCK, ranking->length - done);
        tn_widen(wide, &block, ranking->dtype, line + done * bytes, ranking->step, count);
        for (int64_t i = 0; i < count; i++) {
            enter(c, (tn_ranked){tn_order_key(&block, i, wide) ^ flip, done + i});
        }
    }
}

const tn_ranked *tn_rank(const tn_ranking *ranking, const void *line, tn_ranked *room) {
    contest c = {ranking->count, room, room + ranking->count, room + 2 * ranking->count, 0, 0};
    if (ranking->dtype == TN_F32) {
        enter_floats(&c, ranking, line);
    } else {
        enter_wide(&c, ranking, line);
    }
    if (c.waiting_count > 0) {
        admit_waiting(&c);
    }
    return c.best;
}
