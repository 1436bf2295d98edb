/* The operator table, what kernels must do beyond it, and what planning must achieve. */
#include "backend/cpu/kernel.h"
#include "backends.h"
#include "base/random.h"
#include "graph/backward.h"
#include "graph/parameters.h"
#include "graph/plan.h"
#include "graph/spatial.h"
#include "model/layers.h"
#include "trial.h"
#include "unit.h"

static void every_case_matches_the_oracle(void **state)
{
    (void)state;
    for (int i = 0; i < operator_case_count; i++) {
        check_case(&operator_cases[i]);
    }
}

static void every_case_takes_bf16(void **state)
{
    (void)state;
    for (int i = 0; tests_cuda() && i < operator_case_count; i++) {
        if (strstr(operator_cases[i].name, "far from 0")) {
            continue; /* they need the digits of a float */
        }
        check_case_in_bf16(&operator_cases[i], "fast", 0.01);
        check_case_in_bf16(&operator_cases[i], "plain", 0.03);
    }
    if (!tests_cuda()) {
        skip();
    }
}

enum { MOST_SHARES = 8, PLACE = 16 };

/* The negation gives a lone share something to make in place. */
static dpt_graph *build_sum(dpt_pool *pool, const sum_case *row, int share)
{
    dpt_parameters *parameters;
    dpt_graph *g;
    assert_ok(DPT_NEW(pool, parameters, 1));
    parameters->trained_end = dpt_padded(PLACE + row->count + 1);
    assert_ok(dpt_graph_new(pool, parameters, &g));
    g->share = !row->shares       ? DPT_NO_SHARE
               : row->shares == 1 ? DPT_ONLY_SHARE
               : share            ? DPT_LATER_SHARE
                                  : DPT_FIRST_SHARE;
    dpt_shape shape = DPT_SHAPE(row->count);
    row->build(g, dpt_scale(g, dpt_port(g, 0, shape), -1),
               dpt_arena(g, DPT_GRADIENTS, PLACE, shape));
    return g;
}

/* Of a branch of `width` shares, of which only those before `end` exist. */
static float sum_of_branch(float *const *x, int64_t i, int first, int width, int end)
{
    if (width == 1) {
        return -x[first][i];
    }
    int half = width / 2;
    float left = sum_of_branch(x, i, first, half, end);
    return first + half < end ? left + sum_of_branch(x, i, first + half, half, end) : left;
}

static void check_sum(const sum_case *row, struct flavour flavour)
{
    DPT_SCOPED_POOL(pool);
    dpt_backend *backend =
        backend_with_shares(flavour.device, flavour.threads, flavour.kernels, row->shares);
    dpt_piece arena = {{0, dpt_padded(PLACE + row->count + 1)}, 0};
    int count = (int)dpt_max(1, row->shares);
    dpt_start starts[MOST_SHARES] = {0};
    float *x[MOST_SHARES] = {0};
    float *sums;
    assert_ok(backend->reserve(backend, DPT_GRADIENTS, &arena, 1));
    for (int share = 0; share < count; share++) {
        dpt_graph *g = build_sum(pool, row, share);
        g->target = target_of(flavour);
        assert_ok(dpt_plan(g));
        assert_ok(backend->prepare(backend, g, &starts[share].program));
        assert_ok(DPT_NEW(pool, x[share], row->count));
        for (int64_t i = 0; i < row->count; i++) {
            x[share][i] = (float)(dpt_random_uniform((uint64_t)share, (uint64_t)i) - 0.3);
        }
        starts[share].ports = &x[share];
    }
    if (row->shares) {
        assert_ok(backend->run_shares(backend, starts));
    } else {
        run_program(backend, starts->program, x);
    }
    assert_ok(DPT_NEW(pool, sums, arena.range.count));
    assert_ok(backend->read(backend, DPT_GRADIENTS, arena.range, sums));
    for (int64_t i = -PLACE; i < arena.range.count - PLACE; i++) {
        float expected = i >= 0 && i < row->count ? sum_of_branch(x, i, 0, MOST_SHARES, count) : 0;
        if (sums[PLACE + i] != expected) {
            FAIL("%s on %s: element %ld is %.9g, not %.9g", row->name, flavour.device, (long)i,
                 sums[PLACE + i], expected);
        }
    }
}

static void every_sum_has_the_bits_of_the_tree(void **state)
{
    (void)state;
    for (int i = 0; i < sum_case_count; i++) {
        check_sum(&sum_cases[i], flavour_at(0));
        check_sum(&sum_cases[i], flavour_at(flavour_count() - 1));
    }
}

/* The ranks decide how many blocks of the gradient's norm a rank sums at once. */
static void a_rows_sum_does_not_depend_on_the_others(void **state)
{
    (void)state;
    DPT_SCOPED_POOL(pool);
    enum { ROWS = 21, COLUMNS = 512 };
    static float x[ROWS * COLUMNS];
    for (int i = 0; i < DPT_COUNT(x); i++) {
        x[i] = (float)dpt_random_normal(5, (uint64_t)i);
    }
    for (int flavour = 0; flavour < flavour_count(); flavour++) {
        static const int heights[] = {ROWS, 1, 3};
        float sums[DPT_COUNT(heights)][ROWS];
        for (int i = 0; i < DPT_COUNT(heights); i++) {
            for (int64_t row = 0; row < ROWS; row += heights[i]) {
                dpt_graph *g;
                assert_ok(dpt_graph_new(pool, NULL, &g));
                store_in(g, 1, dpt_sum_rows(g, dpt_port(g, 0, DPT_SHAPE(heights[i], COLUMNS))));
                run_twice(g, flavour_at(flavour),
                          (float *[PORTS]){x + row * COLUMNS, sums[i] + row},
                          (const int64_t[PORTS]){0, heights[i]});
            }
            assert_memory_equal(sums[i], sums[0], sizeof sums[0]);
        }
    }
}

/* The parts of a batch are added up there, and their norm is taken next. */
static void stored_gradients_are_read_in_a_later_map(void **state)
{
    (void)state;
    DPT_SCOPED_POOL(pool);
    dpt_graph *g;
    assert_ok(dpt_graph_new(pool, NULL, &g));
    dpt_shape shape = DPT_SHAPE(64);
    dpt_store(g, dpt_port(g, 0, shape), dpt_arena(g, DPT_GRADIENTS, 0, shape));
    store_in(g, 1, dpt_unary(g, DPT_SQUARE, dpt_arena(g, DPT_GRADIENTS, 0, shape)));
    assert_ok(dpt_plan(g));
    assert_int_equal(g->node_count, 2);
}

static void every_operator_has_a_case(void **state)
{
    (void)state;
    /* An update has no gradient; test_optimizer covers it. */
    bool operators[DPT_OPERATOR_COUNT] = {[DPT_UPDATE] = true};
    bool functions[DPT_FUNCTION_COUNT] = {0};
    for (int i = 0; i < operator_case_count; i++) {
        DPT_SCOPED_POOL(pool);
        struct trial trial = build_trial(pool, &operator_cases[i], (dpt_target){0});
        dpt_graph *g = trial.g;
        for (const dpt_node *node = g->nodes; node < g->nodes + g->node_count; node++) {
            operators[node->op] = true;
            if (node->op == DPT_ELEMENTWISE) {
                functions[node->pointwise.function] = true;
            }
        }
        store_in(g, OUTPUT, trial.output);
        assert_ok(dpt_plan(g)); /* which makes the maps and the transfers */
        for (const dpt_node *node = g->nodes; node < g->nodes + g->node_count; node++) {
            operators[node->op] = true;
        }
    }
    for (int i = 0; i < sum_case_count; i++) {
        DPT_SCOPED_POOL(pool);
        const dpt_graph *g = build_sum(pool, &sum_cases[i], 0);
        for (const dpt_node *node = g->nodes; node < g->nodes + g->node_count; node++) {
            operators[node->op] = true;
        }
    }
    assert_null(memchr(operators, false, sizeof operators));
    assert_null(memchr(functions, false, sizeof functions));
}

/* A kernel that takes only some shapes could else lose its cases unnoticed. */
static void the_choosy_kernels_have_cases(void **state)
{
    (void)state;
    const dpt_team team = {.threads = 1};
    bool tiled[2][3] = {0}; /* flat or deep, in each direction */
    bool own[2][2] = {0};   /* by the transposes of a and b */
    for (int i = 0; i < operator_case_count; i++) {
        DPT_SCOPED_POOL(pool);
        struct trial trial = build_trial(pool, &operator_cases[i], (dpt_target){0});
        dpt_graph *g = trial.g;
        store_in(g, OUTPUT, trial.output);
        dpt_backward(g, trial.objective, store_gradient, NULL);
        assert_ok(dpt_plan(g));
        for (const dpt_node *node = g->nodes; node < g->nodes + g->node_count; node++) {
            dpt_cpu_call call = {.graph = g, .node = node, .team = &team};
            assert_ok(dpt_cpu_prepare(&call));
            if (call.kernel == &dpt_cpu_winograd) {
                tiled[node->stencil.size[0] > 1][node->direction] = true;
            } else if (call.kernel == &dpt_cpu_product) {
                own[node->matmul.transpose_a][node->matmul.transpose_b] = true;
            }
        }
    }
    assert_null(memchr(tiled, false, sizeof tiled));
    assert_null(memchr(own, false, sizeof own));
}

/* Fusion and the reuse of memory go wrong in combinations that nobody thinks to write down. */
static void random_graphs_survive_planning(void **state)
{
    (void)state;
    static const int64_t sizes[][2] = {{3, 5}, {4, 4}, {2, 530}, {1, 6}, {5, 1}, {37, 16}};
    for (int seed = 0; seed < 180; seed++) {
        const int64_t *size = sizes[seed % DPT_COUNT(sizes)];
        operator_case row = {
            "a random graph",
            random_graph,
            seed,
            {DPT_SHAPE(size[0], size[1]), DPT_SHAPE(size[0], 1), DPT_SHAPE(size[1])},
            false};
        check_case(&row);
        if (tests_cuda()) {
            check_case_in_bf16(&row, "fast", 0.03);
        }
    }
}

static void a_chain_is_one_pass_without_memory(void **state)
{
    (void)state;
    DPT_SCOPED_POOL(pool);
    dpt_graph *g;
    assert_ok(dpt_graph_new(pool, NULL, &g));
    dpt_value x = dpt_port(g, 0, DPT_SHAPE(64, 64));
    dpt_value twice = dpt_add(g, dpt_unary(g, DPT_EXP, x), dpt_unary(g, DPT_EXP, x));
    store_in(g, 1, dpt_fold_last(g, DPT_SUM, dpt_relu(g, twice)));
    assert_ok(dpt_plan(g));
    assert_int_equal(g->node_count, 1);
    assert_int_equal(g->nodes[0].map->step_count, 3);
    assert_int_equal(g->activation_count, 0);
}

static void layers_take_turns_in_two_buffers(void **state)
{
    (void)state;
    DPT_SCOPED_POOL(pool);
    dpt_graph *g;
    assert_ok(dpt_graph_new(pool, NULL, &g));
    dpt_value x = dpt_port(g, 0, DPT_SHAPE(32, 32));
    for (int layer = 0; layer < 10; layer++) {
        x = dpt_relu(g, dpt_product(g, x, false, dpt_port(g, 1, DPT_SHAPE(32, 32)), true, 0));
    }
    store_in(g, 2, x);
    assert_ok(dpt_plan(g));
    assert_int_equal(g->node_count, 10);
    assert_int_equal(g->activation_count, 2 * 32 * 32);
}

static void slices_and_their_gradients_are_not_copied_or_padded(void **state)
{
    (void)state;
    DPT_SCOPED_POOL(pool);
    enum { STEPS = 40 };
    dpt_graph *g;
    assert_ok(dpt_graph_new(pool, NULL, &g));
    dpt_value x = dpt_variable(g, dpt_port(g, 0, DPT_SHAPE(STEPS, 8)), 0);
    dpt_value state_so_far = dpt_scalar(g, 0);
    for (int i = 0; i < STEPS; i++) {
        state_so_far =
            dpt_unary(g, DPT_TANH, dpt_add(g, state_so_far, dpt_slice(g, x, 0, (dpt_range){i, 1})));
    }
    dpt_backward(g, state_so_far, store_gradient, NULL);
    assert_ok(dpt_plan(g));
    int64_t written = 0;
    for (const dpt_node *node = g->nodes; node < g->nodes + g->node_count; node++) {
        assert_int_equal(node->op, DPT_MAP);
        for (int i = 0; i < node->output_count; i++) {
            written += dpt_count_of(g, node->outputs[i]);
        }
    }
    assert_in_range(written, dpt_count_of(g, x), 3 * dpt_count_of(g, x));
}

static void a_gradient_reads_a_piece_where_it_was_joined(void **state)
{
    (void)state;
    DPT_SCOPED_POOL(pool);
    dpt_graph *g;
    assert_ok(dpt_graph_new(pool, NULL, &g));
    dpt_value x = dpt_variable(g, dpt_port(g, 0, DPT_SHAPE(32, 32)), 0);
    dpt_value pieces[] = {dpt_unary(g, DPT_EXP, x), dpt_unary(g, DPT_TANH, x)};
    dpt_value y = dpt_product(g, dpt_join(g, pieces, 2, 0), false, x, false, 0);
    dpt_backward(g, y, store_gradient, NULL);
    assert_ok(dpt_plan(g));
    assert_int_equal(g->nodes[0].map->step_count, 2); /* and no copies */
    assert_int_equal(g->nodes[0].output_count, 2);
}

/* In floats, the mean square less the squared mean would leave nothing of this variance. */
static void a_variance_survives_a_large_mean(void **state)
{
    (void)state;
    DPT_SCOPED_POOL(pool);
    enum { COUNT = 5000 };
    float x[COUNT];
    for (int i = 0; i < COUNT; i++) {
        x[i] = 30000 + (i % 2 ? 0.5F : -0.5F);
    }
    for (int flavour = 0; flavour < flavour_count(); flavour++) {
        float variance = 0;
        dpt_graph *g;
        assert_ok(dpt_graph_new(pool, NULL, &g));
        store_in(g, 1, dpt_statistics_of(g, dpt_port(g, 0, DPT_SHAPE(COUNT, 1)), true).variance);
        run_twice(g, flavour_at(flavour), (float *[PORTS]){x, &variance},
                  (const int64_t[PORTS]){COUNT, 1});
        assert_near(variance, 0.25, 1e-6);
    }
}

/* Finite differences say nothing of ties. */
static void the_first_of_equals_gets_a_pools_gradient(void **state)
{
    (void)state;
    DPT_SCOPED_POOL(pool);
    for (int flavour = 0; flavour < flavour_count(); flavour++) {
        float x[] = {1, 3, 3, 3, 2, 2};
        float dx[DPT_COUNT(x)] = {0};
        dpt_graph *g;
        assert_ok(dpt_graph_new(pool, NULL, &g));
        dpt_value image = dpt_variable(g, dpt_port(g, 0, DPT_SHAPE(1, DPT_COUNT(x), 1)), 0);
        dpt_backward(g, dpt_max_pool(g, image, dpt_even_sweeps(3, 1, 1)), store_gradient, NULL);
        run_twice(g, flavour_at(flavour), (float *[PORTS]){x, [GRADIENTS] = dx},
                  (const int64_t[PORTS]){[GRADIENTS] = DPT_COUNT(x)});
        assert_memory_equal(dx, ((float[]){0, 3, 1, 1, 1, 0}), sizeof dx);
    }
}

/* It is how a bad input reaches the loss. */
static void nan_survives_a_products_relu(void **state)
{
    (void)state;
    DPT_SCOPED_POOL(pool);
    for (int flavour = 0; flavour < flavour_count(); flavour++) {
        float x[] = {NAN, 1, 2, 3};
        float weights[] = {1, -1, 1, -1};
        float y[DPT_COUNT(x)] = {0};
        dpt_graph *g;
        assert_ok(dpt_graph_new(pool, NULL, &g));
        dpt_shape square = DPT_SHAPE(2, 2);
        dpt_value product =
            dpt_product(g, dpt_port(g, 0, square), false, dpt_port(g, 1, square), false, 0);
        store_in(g, 2, dpt_relu(g, product));
        run_twice(g, flavour_at(flavour), (float *[PORTS]){x, weights, y},
                  (const int64_t[PORTS]){[2] = DPT_COUNT(y)});
        assert_true(isnan(y[0]) && isnan(y[1]) && y[2] == 5 && y[3] == 0);
    }
}

/* The table's cases stay near 1, and counts and dispersions do not. */
static void the_gamma_functions_hold_at_every_scale(void **state)
{
    (void)state;
    DPT_SCOPED_POOL(pool);
    enum { COUNT = 6000 };
    static float x[COUNT];
    static float y[2][COUNT];
    for (int i = 0; i < COUNT; i++) {
        x[i] = (float)(i % 2 ? i / 500.0 : pow(10, i / 100.0 - 30));
    }
    for (int flavour = 0; flavour < flavour_count(); flavour++) {
        dpt_graph *g;
        assert_ok(dpt_graph_new(pool, NULL, &g));
        store_in(g, 1, dpt_unary(g, DPT_LOG_GAMMA, dpt_port(g, 0, DPT_SHAPE(COUNT))));
        store_in(g, 2, dpt_unary(g, DPT_DIGAMMA, dpt_port(g, 0, DPT_SHAPE(COUNT))));
        run_twice(g, flavour_at(flavour), (float *[PORTS]){x, y[0], y[1]},
                  (const int64_t[PORTS]){0, COUNT, COUNT});
        for (int i = 0; i < COUNT; i++) {
            double a = x[i];
            double slope = (lgamma(a * (1 + 1e-5)) - lgamma(a * (1 - 1e-5))) / (2e-5 * a);
            assert_near(y[0][i], lgamma(a), 2e-6 * fmax(1, fabs(lgamma(a))));
            assert_near(y[1][i], slope, 2e-6 * fmax(1, fabs(slope)));
        }
    }
}

/* With one stream for both, the second would drop what the first has, and half would be left. */
static void each_dropout_has_its_own_draws(void **state)
{
    (void)state;
    DPT_SCOPED_POOL(pool);
    enum { COUNT = 4096 };
    static float y[COUNT];
    for (int flavour = 0; flavour < flavour_count(); flavour++) {
        float key[] = {1, 2};
        dpt_graph *g;
        assert_ok(dpt_graph_new(pool, NULL, &g));
        dpt_value keys = dpt_port(g, 0, DPT_SHAPE(1, 2));
        dpt_value ones = dpt_broadcast(g, dpt_scalar(g, 1), DPT_SHAPE(1, COUNT));
        store_in(g, 1, dpt_dropout(g, dpt_dropout(g, ones, keys, 0.5), keys, 0.5));
        run_twice(g, flavour_at(flavour), (float *[PORTS]){key, y},
                  (const int64_t[PORTS]){2, COUNT});
        double kept = 0;
        for (int i = 0; i < COUNT; i++) {
            kept += y[i] == 4;
        }
        assert_near(kept / COUNT, 0.25, 0.03);
    }
}

/* The products have more digits than bf16 holds. Each column's largest must be found again after it
 * has been moved, and its position, which is beyond 256, must stay whole. */
static void bf16_keeps_maxima_and_positions(void **state)
{
    (void)state;
    DPT_SCOPED_POOL(pool);
    enum { ROWS = 600, COLUMNS = 4, COUNT = ROWS * COLUMNS };
    static float x[COUNT];
    static float positions[ROWS];
    for (int i = 0; i < COUNT; i++) {
        int row = i / COLUMNS;
        positions[row] = (float)row;
        x[i] = row == ROWS - 1 - 2 * (i % COLUMNS) ? 1.0078125F : 0.5F;
    }
    for (int plain = 0; tests_cuda() && plain < 2; plain++) {
        float found[COLUMNS];
        dpt_graph *g;
        assert_ok(dpt_graph_new(pool, NULL, &g));
        dpt_value factor = dpt_reshape(g, dpt_scalar(g, 1.0078125), DPT_SHAPE(1, 1));
        dpt_value h = dpt_product(g, factor, false, dpt_port(g, 0, DPT_SHAPE(1, COUNT)), false, 0);
        h = dpt_reshape(g, h, DPT_SHAPE(ROWS, COLUMNS));
        dpt_value largest = dpt_fold_last(g, DPT_MAXIMUM, dpt_rotate(g, h, 0, 1));
        dpt_value is_largest =
            dpt_binary(g, DPT_EQUAL, h, dpt_reshape(g, largest, DPT_SHAPE(COLUMNS)));
        dpt_value chosen = dpt_gate(g, dpt_port(g, 1, DPT_SHAPE(ROWS, 1)), is_largest);
        dpt_value turned = dpt_rotate(
            g, dpt_rotate(g, dpt_reshape(g, chosen, DPT_SHAPE(2, ROWS / 2, COLUMNS)), 1, 2), 0, 1);
        dpt_value sums =
            dpt_fold_last(g, DPT_SUM, dpt_reshape(g, turned, DPT_SHAPE(COLUMNS, ROWS)));
        store_in(g, 2, sums);
        run_twice(g, (struct flavour){"cuda", plain ? "plain" : "fast", 1, true},
                  (float *[PORTS]){x, positions, found}, (const int64_t[PORTS]){[2] = COLUMNS});
        assert_memory_equal(found, ((float[]){599, 597, 595, 593}), sizeof found);
    }
    if (!tests_cuda()) {
        skip();
    }
}

static void a_wrong_shape_is_an_error(void **state)
{
    (void)state;
    DPT_SCOPED_POOL(pool);
    dpt_graph *g;
    assert_ok(dpt_graph_new(pool, NULL, &g));
    dpt_value x = dpt_port(g, 0, DPT_SHAPE(3, 4));
    store_in(g, 1, dpt_relu(g, dpt_product(g, x, false, x, false, 0)));
    assert_fails(dpt_plan(g), "cannot multiply tensors of shapes 3 x 4 and 3 x 4");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_case_matches_the_oracle),
        cmocka_unit_test(every_case_takes_bf16),
        cmocka_unit_test(every_sum_has_the_bits_of_the_tree),
        cmocka_unit_test(a_rows_sum_does_not_depend_on_the_others),
        cmocka_unit_test(stored_gradients_are_read_in_a_later_map),
        cmocka_unit_test(every_operator_has_a_case),
        cmocka_unit_test(the_choosy_kernels_have_cases),
        cmocka_unit_test(random_graphs_survive_planning),
        cmocka_unit_test(a_chain_is_one_pass_without_memory),
        cmocka_unit_test(layers_take_turns_in_two_buffers),
        cmocka_unit_test(slices_and_their_gradients_are_not_copied_or_padded),
        cmocka_unit_test(a_gradient_reads_a_piece_where_it_was_joined),
        cmocka_unit_test(a_variance_survives_a_large_mean),
        cmocka_unit_test(the_first_of_equals_gets_a_pools_gradient),
        cmocka_unit_test(nan_survives_a_products_relu),
        cmocka_unit_test(each_dropout_has_its_own_draws),
        cmocka_unit_test(the_gamma_functions_hold_at_every_scale),
        cmocka_unit_test(bf16_keeps_maxima_and_positions),
        cmocka_unit_test(a_wrong_shape_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, close_backends);
}
