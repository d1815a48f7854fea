#include "kernels/integer_weights.h"

#include "kernels/integer_columns.h"

#include <math.h>
#include <string.h>

#define LEAST_BALANCE 1e-12F
/* On average a column's energy is spread over at least this many rows, or a sixth of them. */
#define LEAST_SPREAD 8
/* With this relative error in b, the worst left side still keeps the promise. */
#define MOST_ERROR 1.7e-4F
/* The columns are cut into parts by the shape alone, so that no sum depends on the threads. */
#define MOST_PARTS 16
#define LEAST_PART_FLOATS 16384

double tn_quantizing_gain(int64_t rows, int64_t columns) {
    /* What the products save must pay for converting each element of the left side and of the
     * result, and for scaling each row. A panel's part costs as much as the whole. */
    if (rows <= 8 || (double)(rows - 8) * (double)(tn_round_up(columns, 16) - 17) < 900) {
        return 1;
    }
    if (tn_cpu_isa() == TN_ISA_AVX512 && tn_cpu_has_vnni()) {
        return 1.8;
    }
    return tn_cpu_isa() == TN_ISA_AVX2 ? 1.4 : 1;
}

int64_t tn_quantized_size(int64_t rows, int64_t columns) {
    return tn_balance_words(rows) +
           tn_packed_size(tn_quantized_words(tn_cut_blocks(rows)), columns);
}

/* The width of the panel that starts at `column`. */
static int64_t panel_width(int64_t columns, int64_t column) {
    const tn_integer_tile_kernels *kernels = tn_usable_integer_tile_kernels();
    return tn_min(kernels->panel_width, tn_round_up(columns - column, kernels->lanes));
}

static int64_t part_count(int64_t rows, int64_t columns) {
    const int64_t panels = tn_ceil_div(columns, tn_usable_integer_tile_kernels()->panel_width);
    return tn_min(tn_min(MOST_PARTS, panels), tn_ceil_div(rows * columns, LEAST_PART_FLOATS));
}

/* The measures are the balances, their inverses, the columns' norms, and each part's energies. */
int64_t tn_weight_measures_size(int64_t rows, int64_t columns) {
    return (2 + part_count(rows, columns)) * tn_balance_words(rows) + tn_round_up(columns, 16);
}

typedef struct matrix_job {
    const tn_float_matrix *matrix;
    enum {
        NORMALIZE,
        ASSESS,
        QUANTIZE
    } step;
    float *panels; /* the quantized ones */
    tn_column_risks risks[MOST_PARTS];
} matrix_job;

static float *norms_of(const tn_float_matrix *m) {
    return m->measures + 2 * tn_balance_words(m->rows);
}

static float *energy_of(const tn_float_matrix *m, int64_t part) {
    return norms_of(m) + tn_round_up(m->columns, 16) + part * tn_balance_words(m->rows);
}

static void run_part(void *argument, size_t index, size_t thread) {
    (void)thread;
    matrix_job *job = argument;
    const tn_float_matrix *m = job->matrix;
    const tn_integer_columns_kernels *kernels = tn_usable_integer_columns_kernels();
    const int64_t width = tn_usable_integer_tile_kernels()->panel_width;
    const int64_t panels = tn_ceil_div(m->columns, width);
    const int64_t parts = part_count(m->rows, m->columns);
    const int64_t part = (int64_t)index;
    tn_column_risks *risks = &job->risks[part];
    for (int64_t i = tn_part_start(panels, parts, part); i < tn_part_start(panels, parts, part + 1);
         i++) {
        const int64_t column = i * width;
        const tn_float_panel panel = {m->packed + column * m->rows, panel_width(m->columns, column),
                                      tn_cut_blocks(m->rows), norms_of(m) + column,
                                      m->measures + tn_balance_words(m->rows)};
        if (job->step == NORMALIZE) {
            risks->noise += kernels->normalize(&panel, energy_of(m, part)) ? 0 : INFINITY;
        } else if (job->step == ASSESS) {
            const tn_column_risks own = kernels->assess(&panel);
            risks->concentration += own.concentration;
            risks->noise += own.noise;
        } else {
            kernels->quantize(&panel, job->panels + column * tn_quantized_words(panel.blocks));
        }
    }
}

/* Gives whether the risks so far are low enough. */
static bool run_step(const tn_threads *threads, matrix_job job) {
    const tn_float_matrix *m = job.matrix;
    const int64_t parts = part_count(m->rows, m->columns);
    tn_parallel_for(threads, (size_t)parts, run_part, &job);
    tn_column_risks all = {0};
    for (int64_t part = 0; part < parts; part++) {
        all.concentration += job.risks[part].concentration;
        all.noise += job.risks[part].noise;
    }
    return all.concentration * fminf(LEAST_SPREAD, (float)m->rows / 6) <= (float)m->columns &&
           all.noise <= MOST_ERROR * MOST_ERROR * (float)m->columns;
}

bool tn_measure_weights(const tn_threads *threads, const tn_float_matrix *m) {
    memset(m->measures, 0, (size_t)tn_weight_measures_size(m->rows, m->columns) * sizeof(float));
    if (!run_step(threads, (matrix_job){.matrix = m, .step = NORMALIZE})) {
        return false;
    }
    float *balances = m->measures;
    for (int64_t part = 0, parts = part_count(m->rows, m->columns); part < parts; part++) {
        const float *energy = energy_of(m, part);
        for (int64_t k = 0; k < m->rows; k++) {
            balances[k] += energy[k];
        }
    }
    for (int64_t k = 0; k < m->rows; k++) {
        balances[k] = fmaxf(sqrtf(balances[k]), LEAST_BALANCE);
        balances[tn_balance_words(m->rows) + k] = 1 / balances[k];
    }
    return run_step(threads, (matrix_job){.matrix = m, .step = ASSESS});
}

void tn_quantize_weights(const tn_threads *threads, const tn_float_matrix *m, float *quantized) {
    memcpy(quantized, m->measures, (size_t)tn_balance_words(m->rows) * sizeof(float));
    (void)run_step(threads, (matrix_job){.matrix = m,
                                         .step = QUANTIZE,
                                         .panels = quantized + tn_balance_words(m->rows)});
}

void tn_multiply_row_slowly(const float *a, const float *scales, const float *quantized,
                            int64_t rows, int64_t columns, int64_t first, int64_t count,
                            float *sums) {
    tn_blocks blocks = tn_cut_blocks(rows);
    const float *panels = quantized + tn_balance_words(rows);
    for (int64_t n = first; n < first + count; n++) {
        int64_t start = n - n % tn_usable_integer_tile_kernels()->panel_width;
        int64_t width = panel_width(columns, start);
        const float *word = panels + start * tn_quantized_words(blocks) + (n - start);
        double total = 0;
        for (int64_t block = 0, k = 0; block < blocks.count; block++, word += width) {
            double sum = 0;
            for (int64_t i = 0; i < blocks.words; i++, word += width) {
                int16_t pair[2];
                memcpy(pair, word, sizeof pair);
                for (int half = 0; half < 2 && k < rows; half++, k++) {
                    sum += (double)(scales ? a[k] * scales[k] : a[k]) * quantized[k] * pair[half];
                }
            }
            total += sum * *word;
        }
        sums[n - first] = (float)total;
    }
}

int64_t tn_integer_packed_size(int64_t rows, int64_t columns) {
    return tn_ceil_div(rows, 2) * tn_round_up(columns, tn_usable_integer_tile_kernels()->lanes);
}
