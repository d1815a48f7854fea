/* How the CPU applies a formula. `prepare` turns a node into passes over the output, each with one
 * or two operands: most need one, but a Sum of n inputs needs n - 1. */
#include "kernels/elementwise.h"
#include "kernels/typed.h"
#include "kernels/wide.h"
#include "ops/elementwise.h"
#include "tensor/convert.h"
#include "tensor/iterate.h"

enum {
    Y,
    A,
    B,
    OPERANDS
};

/* Where an operand comes from, if not from an input. */
#define FROM_OUTPUT SIZE_MAX
#define FROM_INPUT_COUNT (SIZE_MAX - 1)

/* Rows up to this long go to a kernel several at a time. */
#define SHORT_ROW 1024

typedef struct pass {
    tn_formula formula;
    size_t sources[OPERANDS];
    tn_dtype dtypes[OPERANDS];
    tn_dtype wide;                /* the type that is computed in */
    tn_elementwise_kernel kernel; /* if that is f32 */
    tn_typed_kernel typed;        /* or this one, which gives bools for a test */
    tn_run_function run;
    int64_t grain;
    /* Not zero if the iteration counts whole rows, of this many elements. */
    int64_t row_length;
    int64_t row_steps[OPERANDS];
    tn_iteration iteration;
} pass;

typedef struct plan {
    pass first;
    pass *later;
    size_t later_count;
} plan;

static tn_operand_rows operand_rows(char *const *data, const int64_t *steps, const pass *self,
                                    int operand) {
    return (tn_operand_rows){(const float *)data[operand], steps[operand] / (int64_t)sizeof(float),
                             self->row_steps[operand] == 0};
}

/* For float32 operands that a kernel can read and write where they are. */
static void run_direct(void *argument, char *const *data, const int64_t *steps, int64_t length) {
    const pass *self = argument;
    tn_elementwise_rows rows = {
        .rows = self->row_length ? length : 1,
        .count = self->row_length ? self->row_length : length,
        .y = (float *)data[Y],
        .y_stride = steps[Y] / (int64_t)sizeof(float),
        .a = operand_rows(data, steps, self, A),
        .b = operand_rows(data, steps, self, B),
    };
    self->kernel(&self->formula, &rows);
}

/* For any types and strides: operands pass through blocks where they must. */
static void run_staged(void *argument, char *const *data, const int64_t *steps, int64_t length) {
    const pass *self = argument;
    int operands = tn_function_is_unary(self->formula.function) ? B : OPERANDS;
    tn_block blocks[OPERANDS];
    tn_dtype types[] = {self->typed && self->dtypes[Y] == TN_BOOL ? TN_BOOL : self->wide,
                        self->wide, self->wide};
    bool in_place[OPERANDS] = {0};
    bool all_in_place = true;
    for (int k = Y; k < operands; k++) {
        in_place[k] = self->dtypes[k] == types[k] && (self->row_steps[k] == 1 || length == 1);
        all_in_place = all_in_place && in_place[k];
    }
    int64_t room = all_in_place ? length : (int64_t)(sizeof(tn_block) / tn_dtype_size(self->wide));
    for (int64_t done = 0; done < length; done += room) {
        int64_t count = tn_min(room, length - done);
        void *arrays[OPERANDS] = {0};
        for (int k = Y; k < operands; k++) {
            char *elements = data[k] + done * steps[k];
            int64_t step = self->row_steps[k];
            arrays[k] = in_place[k] ? (void *)elements : &blocks[k];
            if (k != Y && !in_place[k] && (step != 0 || done == 0)) {
                tn_widen(self->wide, arrays[k], self->dtypes[k], elements, step, count);
            }
        }
        if (self->typed) {
            self->typed(&self->formula, arrays[Y], arrays[A], arrays[B], count);
        } else {
            tn_wide_apply(&self->formula, self->wide, arrays[Y], arrays[A], arrays[B], count);
        }
        if (!in_place[Y]) {
            tn_convert(self->dtypes[Y], data[Y] + done * steps[Y], types[Y], arrays[Y], count);
        }
    }
}

static bool fits_f32(tn_dtype dtype) {
    return dtype == TN_F32 || dtype == TN_F16 || dtype == TN_BF16;
}

/* The narrowest type with typed kernels that holds every value of `dtype`, if there is one. */
static tn_dtype typed_form(tn_dtype dtype) {
    if (fits_f32(dtype)) {
        return TN_F32;
    }
    return dtype == TN_I32 || tn_dtype_size(dtype) < sizeof(int32_t) ? TN_I32 : tn_wide_type(dtype);
}

static void choose_arithmetic(pass *self, bool vector) {
    tn_function function = self->formula.function;
    if (vector && fits_f32(self->dtypes[A])) {
        self->kernel = tn_select_elementwise_kernels()->by_function[function];
    }
    tn_dtype typed = typed_form(self->dtypes[A]);
    if (vector && !self->kernel && typed == typed_form(self->dtypes[B])) {
        self->typed = tn_select_typed_kernels()->find(function, typed);
    }
    if (self->kernel || self->typed) {
        self->wide = typed;
    } else if (tn_function_is_on_bits(function)) {
        self->wide = self->dtypes[A];
    } else if (tn_dtype_is_float(self->dtypes[B]) || !tn_wide_has_integer_form(function)) {
        self->wide = TN_F64;
    } else {
        self->wide = tn_wide_type(self->dtypes[A]);
    }
}

/* The fewest elements that are worth waking a thread for. */
static int64_t grain_of(const pass *self) {
    const tn_formula *formula = &self->formula;
    bool costly =
        tn_function_is_unary(formula->function) && formula->activation.kind != TN_ACTIVATION_CLIP;
    return self->run == run_staged || costly ? 4096 : 8192;
}

static void choose_loop(pass *self) {
    tn_iteration *iteration = &self->iteration;
    int last = iteration->rank - 1;
    bool direct = self->kernel != NULL;
    for (int k = Y; k < OPERANDS; k++) {
        int64_t step = iteration->steps[last][k] / (int64_t)tn_dtype_size(self->dtypes[k]);
        self->row_steps[k] = step;
        direct = direct && self->dtypes[k] == TN_F32 && (step == 0 || step == 1);
    }
    direct = direct && (self->row_steps[A] != 0 || self->row_steps[B] != 0);
    self->run = direct ? run_direct : run_staged;
    self->grain = grain_of(self);
    if (direct && last > 0 && iteration->shape[last] <= SHORT_ROW) {
        self->row_length = iteration->shape[last];
        self->grain /= self->row_length;
        iteration->count /= self->row_length;
        iteration->rank--;
    }
}

/* Fills a zeroed pass. A unary one has the same source twice. */
static void plan_pass(const tn_call *call, bool vector, pass *self, tn_formula formula, size_t a,
                      size_t b) {
    static const tn_tensor_desc input_count = {.dtype = TN_F64};
    const tn_tensor_desc *operands[OPERANDS];
    self->formula = formula;
    self->sources[Y] = FROM_OUTPUT;
    self->sources[A] = a;
    self->sources[B] = b;
    for (int k = Y; k < OPERANDS; k++) {
        size_t source = self->sources[k];
        operands[k] = source == FROM_OUTPUT        ? &call->outputs[0]
                      : source == FROM_INPUT_COUNT ? &input_count
                                                   : &call->inputs[source];
        self->dtypes[k] = operands[k]->dtype;
    }
    tn_iteration_init(&self->iteration, operands, OPERANDS);
    choose_arithmetic(self, vector);
    choose_loop(self);
}

/* Rewrites a formula whose later inputs are known into a cheaper one of the first input. */
static void specialize(const tn_call *call, tn_formula *formula) {
    const tn_tensor_desc *second = tn_call_has_input(call, 1) ? &call->inputs[1] : NULL;
    const tn_tensor_desc *third = tn_call_has_input(call, 2) ? &call->inputs[2] : NULL;
    if (formula->function == TN_FUNCTION_CLIP && call->inputs[0].dtype == TN_F32 &&
        tn_clip_activation(second, third, &formula->activation)) {
        formula->function = TN_FUNCTION_ACTIVATION;
    } else if (formula->function == TN_FUNCTION_POW && tn_dtype_is_float(call->inputs[0].dtype) &&
               second && second->data && tn_desc_count(second) == 1) {
        double exponent = tn_read_double(second);
        formula->function = exponent == 2   ? TN_FUNCTION_SQUARE
                            : exponent == 3 ? TN_FUNCTION_CUBE
                                            : TN_FUNCTION_POW;
    }
}

/* The function that takes in one more input. */
static tn_formula joining(tn_formula formula, size_t input) {
    if (formula.function == TN_FUNCTION_CLIP) {
        formula.function = input == 1 ? TN_FUNCTION_MAX : TN_FUNCTION_MIN;
    } else if (formula.function == TN_FUNCTION_MEAN) {
        formula.function = TN_FUNCTION_ADD;
    }
    return formula;
}

static tn_status prepare(tn_call *call, bool vector) {
    plan *state = call->state;
    tn_formula formula;
    tn_node_formula(call->node, &formula);
    if (vector) {
        specialize(call, &formula);
    }
    tn_elementwise_order_output(call);
    if (tn_function_is_unary(formula.function)) {
        for (size_t i = 1; i < call->input_count; i++) {
            call->inputs[i].dtype = TN_DTYPE_UNDEFINED;
        }
        plan_pass(call, vector, &state->first, formula, 0, 0);
        return TN_OK;
    }
    bool averages = formula.function == TN_FUNCTION_MEAN;
    if (call->input_count > 2 || averages) {
        state->later = tn_region_allocate(call->region, call->input_count - 1, sizeof(pass));
        if (!state->later) {
            return TN_OUT_OF_MEMORY;
        }
    }
    size_t so_far = 0;
    for (size_t i = 1; i < call->input_count; i++) {
        if (tn_call_has_input(call, i)) {
            pass *next = so_far == 0 ? &state->first : &state->later[state->later_count++];
            plan_pass(call, vector, next, joining(formula, i), so_far, i);
            so_far = FROM_OUTPUT;
        }
    }
    if (so_far == 0) {
        /* A copy, in any type. */
        plan_pass(call, vector, &state->first, (tn_formula){.function = TN_FUNCTION_MAX}, 0, 0);
    } else if (averages) {
        plan_pass(call, vector, &state->later[state->later_count++],
                  (tn_formula){.function = TN_FUNCTION_DIV}, FROM_OUTPUT, FROM_INPUT_COUNT);
    }
    return TN_OK;
}

static tn_status vector_prepare(tn_call *call) {
    return prepare(call, true);
}

static tn_status wide_prepare(tn_call *call) {
    return prepare(call, false);
}

static inline void run_pass(const tn_call *call, pass *self) {
    double input_count = (double)call->input_count;
    char *data[OPERANDS];
    for (int k = Y; k < OPERANDS; k++) {
        size_t source = self->sources[k];
        data[k] = source == FROM_OUTPUT        ? call->outputs[0].data
                  : source == FROM_INPUT_COUNT ? &input_count
                                               : call->inputs[source].data;
    }
    const tn_iteration *iteration = &self->iteration;
    if (iteration->rank == 1 && iteration->count <= self->grain) {
        self->run(self, data, iteration->steps[0], iteration->count);
    } else {
        tn_iterate(call->threads, iteration, (void *[]){data[Y], data[A], data[B]}, self->grain,
                   self->run, self);
    }
}

static tn_status run(const tn_call *call) {
    plan *state = call->state;
    run_pass(call, &state->first);
    for (size_t i = 0; i < state->later_count; i++) {
        run_pass(call, &state->later[i]);
    }
    return TN_OK;
}

const tn_algorithm tn_elementwise_algorithms[] = {
    {.name = "vector",
     .flags = TN_ALGORITHM_STRIDED,
     .state_size = sizeof(plan),
     .prepare = vector_prepare,
     .run = run},
    {.name = "naive",
     .flags = TN_ALGORITHM_STRIDED | TN_ALGORITHM_NAIVE,
     .state_size = sizeof(plan),
     .prepare = wide_prepare,
     .run = run},
    {0},
};
