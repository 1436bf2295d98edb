/* The CPU's fast products and convolutions on seeded random shapes, beside its plain kernels. The
 * values are small integers, so only Winograd's method may round. */
#include "backend/cpu/kernel.h"
#include "backend/cpu/products.h"
#include "base/random.h"
#include "unit.h"

#include <inttypes.h>

enum { GUARD = 64 };
static const float untouched = 1e30F;

static uint64_t draws;

static int64_t below(int64_t count)
{
    return (int64_t)(dpt_random(26, draws++) % (uint64_t)count);
}

/* On either side of what the kernels' tiles and blocks hold. */
static int64_t any_size(int64_t most)
{
    static const int64_t edges[] = {1, 2, 6, 8, 16, 32, 64, 128, 256, 360, 512};
    int64_t size = dpt_max(1, edges[below(DPT_COUNT(edges))] + below(5) - 2);
    return size <= most ? size : any_size(most);
}

static float *filled(dpt_pool *pool, int64_t count, float value)
{
    float *values;
    assert_ok(DPT_NEW(pool, values, count));
    for (int64_t i = 0; i < count; i++) {
        values[i] = value;
    }
    return values;
}

/* About one in `sparsity` is not zero. */
static float *integers(dpt_pool *pool, int64_t count, int64_t sparsity)
{
    float *values = filled(pool, count, 0);
    for (int64_t i = 0; i < count; i++) {
        values[i] = below(sparsity) ? 0 : (float)(2 * below(4) - 3);
    }
    return values;
}

/* Gives the result and the guard zone after it. The scratch memory starts as NaN. */
static float *run_kernel(dpt_pool *pool, dpt_cpu_call call, int64_t count)
{
    dpt_graph graph = {.pool = pool};
    call.graph = &graph;
    assert_ok(call.kernel->prepare ? call.kernel->prepare(&call) : NULL);
    call.scratch = filled(pool, call.scratch_count + GUARD, NAN);
    call.outputs[0] = filled(pool, count + GUARD, untouched);
    assert_ok(call.kernel->run(&call));
    for (int i = 0; i < GUARD; i++) {
        assert_true(isnan(call.scratch[call.scratch_count + i]));
    }
    return call.outputs[0];
}

static void compare(dpt_pool *pool, dpt_cpu_call fast, const dpt_cpu_kernel *plain_kernel,
                    int64_t count, double tolerance)
{
    dpt_team team = {.threads = 1 + (int)below(3)};
    fast.team = &team;
    dpt_cpu_call plain = fast;
    plain.kernel = plain_kernel;
    plain.plain = true;
    const float *found = run_kernel(pool, fast, count);
    const float *expected = run_kernel(pool, plain, count);
    for (int64_t i = 0; i < count + GUARD; i++) {
        if (!(fabsf(found[i] - expected[i]) <= tolerance)) {
            FAIL("after %" PRIu64 " draws, element %" PRId64 " is %g, not %g", draws, i, found[i],
                 expected[i]);
        }
    }
}

static void products_match_the_plain_kernel(void **state)
{
    (void)state;
    for (int trial = 0; trial < 300; trial++) {
        DPT_SCOPED_POOL(pool);
        dpt_node node = {.op = DPT_MATMUL, .output_count = 1};
        dpt_matmul *m = &node.matmul;
        m->batches = below(5) ? 1 : 3;
        m->rows = any_size(m->batches > 1 ? 70 : 520);
        m->columns = any_size(m->batches > 1 ? 70 : 520);
        m->depth = any_size(m->rows * m->columns > 20000 ? 70 : 520);
        m->transpose_a = below(2);
        m->transpose_b = below(2);
        m->relu = below(2);
        node.input_count = m->batches > 1 ? 2 : 2 + (int)below(2);
        dpt_cpu_call call = {.node = &node, .kernel = &dpt_cpu_product};
        call.inputs[0] = integers(pool, m->batches * m->rows * m->depth, below(2) ? 1 : 12);
        call.inputs[1] = integers(pool, m->batches * m->depth * m->columns, below(2) ? 1 : 12);
        call.inputs[2] = integers(pool, m->columns, 1);
        compare(pool, call, &dpt_cpu_matmul, m->batches * m->rows * m->columns, 0);
        call.kernel = dpt_library_product();
        compare(pool, call, &dpt_cpu_matmul, m->batches * m->rows * m->columns, 0);
    }
}

static void compare_convolutions(dpt_stencil s, const dpt_cpu_kernel *kernel, double tolerance)
{
    DPT_SCOPED_POOL(pool);
    for (int axis = 0; axis < 3; axis++) {
        int64_t span = (s.size[axis] - 1) * s.dilation[axis] + 1;
        s.input[axis] = dpt_max(s.input[axis], span - 2 * s.padding[axis]);
        s.output[axis] = (s.input[axis] + 2 * s.padding[axis] - span) / s.stride[axis] + 1;
    }
    int64_t inputs = s.samples * dpt_volume(s.input) * s.channels;
    int64_t outputs = s.samples * dpt_volume(s.output) * s.filters;
    int64_t weights = dpt_volume(s.size) * s.channels * s.filters;
    const struct {
        dpt_direction direction;
        int64_t first, second, result;
    } passes[] = {{DPT_FORWARD, inputs, weights, outputs},
                  {DPT_TO_INPUT, outputs, weights, inputs},
                  {DPT_TO_WEIGHTS, inputs, outputs, weights}};
    for (int i = 0; i < DPT_COUNT(passes); i++) {
        dpt_node node = {.op = DPT_CONVOLUTION, .direction = passes[i].direction, .stencil = s};
        dpt_cpu_call call = {.node = &node, .kernel = kernel};
        call.inputs[0] = integers(pool, passes[i].first, 1 + 2 * below(2));
        call.inputs[1] = integers(pool, passes[i].second, 1);
        compare(pool, call, &dpt_cpu_convolution, passes[i].result, tolerance);
    }
}

static void products_by_taps_match_the_plain_kernel(void **state)
{
    (void)state;
    if (!dpt_dense_multiplier()) {
        skip();
    }
    for (int trial = 0; trial < 40; trial++) {
        dpt_stencil s = {.axes = 3, .samples = 1 + below(3), .groups = 1};
        s.channels = any_size(trial % 8 ? 130 : 70);
        s.filters = any_size(trial % 8 ? 130 : 70);
        for (int axis = 0; axis < 3; axis++) {
            s.input[axis] = 1 + below(trial % 8 ? 5 : 14);
            s.size[axis] = 1 + below(3);
            s.stride[axis] = trial % 8 ? 1 + below(3) : 1;
            s.dilation[axis] = 1 + below(2);
            s.padding[axis] = below(3);
        }
        compare_convolutions(s, &dpt_cpu_tap_convolution, 0);
    }
}

static void winograds_method_matches_the_plain_kernel(void **state)
{
    (void)state;
    for (int trial = 0; trial < 40; trial++) {
        dpt_stencil s = {.axes = 3, .groups = 1, .stride = {1, 1, 1}, .dilation = {1, 1, 1}};
        s.samples = 1 + below(3);
        s.channels = any_size(40);
        s.filters = any_size(70);
        for (int axis = 0; axis < 3; axis++) {
            s.input[axis] = axis ? 1 + below(14) : below(4) ? 1 + below(3) : 8;
            s.size[axis] = axis ? 3 : 1 + below(3);
            s.padding[axis] = below(2) ? s.size[axis] / 2 : below(s.size[axis]);
        }
        compare_convolutions(s, &dpt_cpu_winograd, 0.02);
    }
}

/* Both methods give the same numbers, so only this shows which has run. */
static void zeros_are_skipped_where_they_are_many(void **state)
{
    (void)state;
    DPT_SCOPED_POOL(pool);
    enum { SIDE = 64, COUNT = SIDE * SIDE };
    dpt_node node = {.op = DPT_MATMUL,
                     .input_count = 2,
                     .matmul = {.batches = 1, .rows = SIDE, .columns = SIDE, .depth = SIDE}};
    for (int factor = 0; factor < 2; factor++) {
        for (int sparsity = 1; sparsity <= 12; sparsity += 11) {
            dpt_cpu_call call = {
                .node = &node, .team = &(dpt_team){.threads = 1}, .kernel = &dpt_cpu_product};
            call.inputs[factor] = integers(pool, COUNT, sparsity);
            call.inputs[!factor] = integers(pool, COUNT, 1);
            call.inputs[factor][0] = 0;
            call.inputs[!factor][0] = INFINITY;
            assert_int_equal(isnan(run_kernel(pool, call, COUNT)[0]) != 0, sparsity == 1);
        }
    }
}

/* It is how a bad input reaches the loss. */
static void nan_is_no_zero_and_survives_the_relu(void **state)
{
    (void)state;
    DPT_SCOPED_POOL(pool);
    enum { SIDE = 64, COUNT = SIDE * SIDE };
    dpt_node node = {
        .op = DPT_MATMUL,
        .input_count = 2,
        .matmul = {.batches = 1, .rows = SIDE, .columns = SIDE, .depth = SIDE, .relu = true}};
    for (int sparsity = 1; sparsity <= 12; sparsity += 11) {
        dpt_cpu_call call = {
            .node = &node, .team = &(dpt_team){.threads = 1}, .kernel = &dpt_cpu_product};
        call.inputs[0] = integers(pool, COUNT, sparsity);
        call.inputs[1] = integers(pool, COUNT, 1);
        call.inputs[0][SIDE - 1] = NAN;
        const float *y = run_kernel(pool, call, COUNT);
        for (int i = 0; i < COUNT; i++) {
            assert_int_equal(isnan(y[i]) != 0, i < SIDE);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_match_the_plain_kernel),
        cmocka_unit_test(products_by_taps_match_the_plain_kernel),
        cmocka_unit_test(winograds_method_matches_the_plain_kernel),
        cmocka_unit_test(zeros_are_skipped_where_they_are_many),
        cmocka_unit_test(nan_is_no_zero_and_survives_the_relu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
