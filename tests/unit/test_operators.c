/* Runs each operator case on every kind of kernel. Outputs must match the oracle's, gradients must
 * match its finite differences, and the guard zones around all arrays must stay untouched. */
#include "backend/cpu/kernel.h"
#include "backends.h"
#include "base/random.h"
#include "cases.h"
#include "graph/backward.h"
#include "graph/plan.h"
#include "graph/spatial.h"
#include "oracle.h"
#include "unit.h"

/* The ports: the inputs, their gradients, the output, and a copy of any random draws. */
enum { GRADIENTS = MOST_CASE_INPUTS, OUTPUT = 2 * MOST_CASE_INPUTS, DRAWS, PORTS };
enum { GUARD = 67, PROBES = 12 };
static const float guard_value = -7777;

struct trial {
    dpt_graph *g;
    dpt_value leaves[MOST_CASE_INPUTS];
    int input_count;
    dpt_value output, objective, draws;
};

/* A weight on each output element, so that no error in a gradient can cancel. */
static dpt_value weigh(dpt_graph *g, dpt_value y)
{
    float *weights;
    assert_ok(DPT_NEW(g->pool, weights, dpt_count_of(g, y)));
    for (int64_t i = 0; i < dpt_count_of(g, y); i++) {
        weights[i] = (float)dpt_random_normal(99, (uint64_t)i);
    }
    return dpt_multiply(g, y, dpt_constant(g, dpt_shape_of(g, y), weights));
}

static struct trial build(dpt_pool *pool, const operator_case *row)
{
    struct trial trial = {0};
    dpt_value inputs[MOST_CASE_INPUTS] = {0};
    assert_ok(dpt_graph_new(pool, NULL, &trial.g));
    dpt_graph *g = trial.g;
    for (int i = 0; i < MOST_CASE_INPUTS && row->shapes[i].axes; i++, trial.input_count++) {
        trial.leaves[i] = dpt_port(g, i, row->shapes[i]);
        inputs[i] = dpt_variable(g, trial.leaves[i], i);
    }
    trial.output = row->build(g, inputs, row->option);
    trial.objective = weigh(g, trial.output);
    assert_ok(dpt_graph_error(g));
    for (int i = 0; i < g->node_count; i++) {
        trial.draws = g->nodes[i].op == DPT_UNIFORM ? g->nodes[i].outputs[0] : trial.draws;
    }
    return trial;
}

static void store_in(dpt_graph *g, int port, dpt_value x)
{
    dpt_store(g, x, dpt_port(g, port, dpt_shape_of(g, x)));
}

static void store_gradient(void *context, dpt_graph *g, int tag, dpt_value gradient)
{
    (void)context;
    store_in(g, GRADIENTS + tag, gradient);
}

static float input_value(const operator_case *row, int input, int64_t index)
{
    double draw = dpt_random_uniform((uint64_t)input, (uint64_t)index);
    return (float)(row->positive ? 0.5 + 1.5 * draw : 3 * draw - 1.5);
}

enum { FLAVOURS = 4 };

/* The first is what the others are compared with. */
static const struct flavour {
    const char *device, *kernels;
    int threads;
} cpu_flavours[FLAVOURS] = {{"cpu", "plain", 1},
                            {"cpu", "plain", 3},
                            {"cpu", "fast", 1},
                            {"cpu", "fast", 2}},
  gpu_flavours[FLAVOURS] = {
      {"cpu", "plain", 1}, {"cpu", "fast", 1}, {"cuda", "plain", 1}, {"cuda", "fast", 1}};

static const struct flavour *flavours = cpu_flavours;

/* Nothing may carry over from a run, and the second is a CUDA graph. */
static void run_twice(dpt_graph *g, const struct flavour *flavour, float *const *ports,
                      const int64_t *counts)
{
    dpt_backend *backend = backend_for(flavour->device, flavour->threads, flavour->kernels);
    dpt_program *program;
    uint64_t hashes[2] = {0};
    assert_ok(dpt_plan(g));
    assert_ok(backend->prepare(backend, g, &program));
    for (int round = 0; round < 2; round++) {
        run_program(backend, program, ports);
        for (int port = 0; port < PORTS; port++) {
            hashes[round] =
                dpt_hash(hashes[round], ports[port], (size_t)counts[port] * sizeof(float));
        }
    }
    assert_true(hashes[0] == hashes[1]);
}

static void run_backend(dpt_pool *pool, const operator_case *row, const struct flavour *flavour,
                        float **ports, int64_t *counts)
{
    struct trial trial = build(pool, row);
    dpt_graph *g = trial.g;
    counts[OUTPUT] = dpt_count_of(g, trial.output);
    store_in(g, OUTPUT, trial.output);
    if (trial.draws) {
        counts[DRAWS] = dpt_count_of(g, trial.draws);
        store_in(g, DRAWS, trial.draws);
    }
    dpt_backward(g, trial.objective, store_gradient, NULL);
    for (int i = 0; i < trial.input_count; i++) {
        counts[i] = counts[GRADIENTS + i] = dpt_shape_count(row->shapes[i]);
    }
    for (int port = 0; port < PORTS; port++) {
        assert_ok(DPT_NEW(pool, ports[port], GUARD + counts[port] + GUARD));
        ports[port] += GUARD;
        for (int64_t i = -GUARD; i < counts[port] + GUARD; i++) {
            ports[port][i] = port < GRADIENTS && i >= 0 && i < counts[port]
                                 ? input_value(row, port, i)
                                 : guard_value;
        }
    }
    run_twice(g, flavour, ports, counts);
    for (int port = 0; port < PORTS; port++) {
        for (int64_t i = 0; i < GUARD; i++) {
            assert_true(ports[port][-1 - i] == guard_value &&
                        ports[port][counts[port] + i] == guard_value);
        }
        for (int64_t i = 0; port < GRADIENTS && i < counts[port]; i++) {
            assert_true(ports[port][i] == input_value(row, port, i));
        }
    }
}

static double objective_at(const oracle *o, const struct trial *trial, double *element,
                           double value)
{
    double original = *element;
    *element = value;
    oracle_run(o, true);
    *element = original;
    double sum = 0;
    for (int64_t i = 0; i < dpt_count_of(trial->g, trial->objective); i++) {
        sum += o->values[trial->objective][i];
    }
    return sum;
}

static void expect(const operator_case *row, const char *what, int64_t index, double value,
                   double expected)
{
    if (!(fabs(value - expected) <= 1e-4 * (1 + fabs(expected)))) {
        FAIL("%s (%d): %s, element %ld is %.9g, not %.9g", row->name, row->option, what,
             (long)index, value, expected);
    }
}

/* Finite differences probe some of a gradient. This takes in all of it, and the random draws. */
static void compare_with_first(const operator_case *row, float *const *first, float *const *ports,
                               const int64_t *counts)
{
    for (int port = GRADIENTS; port < DRAWS; port++) {
        for (int64_t i = 0; i < counts[port]; i++) {
            expect(row, "beside the plain kernels", i, ports[port][i], first[port][i]);
        }
    }
    assert_memory_equal(ports[DRAWS], first[DRAWS], (size_t)counts[DRAWS] * sizeof(float));
}

static void check_gradients(const operator_case *row, const struct trial *trial, const oracle *o,
                            float *(*ports)[PORTS])
{
    const double h = 1e-6;
    for (int input = 0; input < trial->input_count; input++) {
        int64_t count = dpt_shape_count(row->shapes[input]);
        int64_t probes = count <= 64 ? count : PROBES;
        for (int64_t probe = 0; probe < probes; probe++) {
            int64_t i = probe * (count - 1) / dpt_max(1, probes - 1);
            double *x = &o->values[trial->leaves[input]][i];
            double slope =
                (objective_at(o, trial, x, *x + h) - objective_at(o, trial, x, *x - h)) / (2 * h);
            for (int flavour = 0; flavour < FLAVOURS; flavour++) {
                expect(row, "a gradient", i, ports[flavour][GRADIENTS + input][i], slope);
            }
        }
    }
}

static void check_case(const operator_case *row)
{
    DPT_SCOPED_POOL(pool);
    float *ports[FLAVOURS][PORTS];
    for (int flavour = 0; flavour < FLAVOURS; flavour++) {
        int64_t counts[PORTS] = {0};
        run_backend(pool, row, &flavours[flavour], ports[flavour], counts);
        compare_with_first(row, ports[0], ports[flavour], counts);
    }
    if (tests_cuda()) {
        return; /* the run without a GPU holds the plain kernels to the oracle */
    }
    struct trial trial = build(pool, row);
    oracle o = oracle_new(trial.g);
    for (int input = 0; input < trial.input_count; input++) {
        dpt_value leaf = trial.leaves[input];
        for (int64_t i = 0; i < dpt_count_of(trial.g, leaf); i++) {
            o.values[leaf][i] = input_value(row, input, i);
        }
    }
    for (int64_t i = 0; trial.draws && i < dpt_count_of(trial.g, trial.draws); i++) {
        o.values[trial.draws][i] = ports[0][DRAWS][i];
    }
    oracle_run(&o, false);
    for (int flavour = 0; flavour < FLAVOURS; flavour++) {
        for (int64_t i = 0; i < dpt_count_of(trial.g, trial.output); i++) {
            expect(row, "the output", i, ports[flavour][OUTPUT][i], o.values[trial.output][i]);
        }
    }
    check_gradients(row, &trial, &o, ports);
}

static void every_case_matches_the_oracle(void **state)
{
    (void)state;
    for (int i = 0; i < operator_case_count; i++) {
        check_case(&operator_cases[i]);
    }
}

static void every_operator_has_a_case(void **state)
{
    (void)state;
    /* An update has no gradient; test_optimizer covers it. */
    bool operators[DPT_OPERATOR_COUNT] = {[DPT_UPDATE] = true};
    bool functions[DPT_FUNCTION_COUNT] = {0};
    for (int i = 0; i < operator_case_count; i++) {
        DPT_SCOPED_POOL(pool);
        struct trial trial = build(pool, &operator_cases[i]);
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
    assert_null(memchr(operators, false, sizeof operators));
    assert_null(memchr(functions, false, sizeof functions));
}

/* A kernel that takes only some shapes could else lose its cases unnoticed. */
static void the_choosy_kernels_have_cases(void **state)
{
    (void)state;
    const dpt_team team = {.threads = 1};
    bool tiled[2][3] = {0};  /* flat or deep, in each direction */
    bool sparse[2][2] = {0}; /* by the transposes of a and b */
    for (int i = 0; i < operator_case_count; i++) {
        DPT_SCOPED_POOL(pool);
        struct trial trial = build(pool, &operator_cases[i]);
        dpt_graph *g = trial.g;
        store_in(g, OUTPUT, trial.output);
        dpt_backward(g, trial.objective, store_gradient, NULL);
        assert_ok(dpt_plan(g));
        for (const dpt_node *node = g->nodes; node < g->nodes + g->node_count; node++) {
            dpt_cpu_call call = {.graph = g, .node = node, .team = &team};
            assert_ok(dpt_cpu_prepare(&call));
            if (call.kernel == &dpt_cpu_winograd) {
                tiled[node->stencil.size[0] > 1][node->direction] = true;
            } else if (call.kernel == &dpt_cpu_sparse) {
                sparse[node->matmul.transpose_a][node->matmul.transpose_b] = true;
            }
        }
    }
    assert_null(memchr(tiled, false, sizeof tiled));
    assert_null(memchr(sparse, false, sizeof sparse));
}

/* A dense product would make NaN of a zero times infinity. */
static void zeros_are_skipped_where_they_are_many(void **state)
{
    (void)state;
    DPT_SCOPED_POOL(pool);
    enum { SIDE = 64, COUNT = SIDE * SIDE };
    static float x[COUNT];
    static float weights[COUNT] = {INFINITY};
    static float y[COUNT];
    for (int spacing = 2; spacing <= 8; spacing += 6) {
        for (int i = 0; i < COUNT; i++) {
            x[i] = i % spacing == 1 ? 1 : 0;
        }
        dpt_graph *g;
        assert_ok(dpt_graph_new(pool, NULL, &g));
        dpt_shape square = DPT_SHAPE(SIDE, SIDE);
        store_in(g, 2,
                 dpt_product(g, dpt_port(g, 0, square), false, dpt_port(g, 1, square), false, 0));
        run_twice(g, &cpu_flavours[2], (float *[PORTS]){x, weights, y},
                  (const int64_t[PORTS]){[2] = COUNT});
        assert_true(spacing == 8 ? y[0] == 0 : isnan(y[0]));
    }
}

/* Fusion and the reuse of memory go wrong in combinations that nobody thinks to write down. */
static void random_graphs_survive_planning(void **state)
{
    (void)state;
    static const int64_t sizes[][2] = {{3, 5}, {4, 4}, {2, 530}, {1, 6}, {5, 1}};
    for (int seed = 0; seed < 150; seed++) {
        const int64_t *size = sizes[seed % DPT_COUNT(sizes)];
        check_case(&(operator_case){
            "a random graph",
            random_graph,
            seed,
            {DPT_SHAPE(size[0], size[1]), DPT_SHAPE(size[0], 1), DPT_SHAPE(size[1])},
            false});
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

static void the_gradients_of_slices_are_joined(void **state)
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
    int whole = 0;
    for (int i = 0; i < g->node_count; i++) {
        whole += dpt_count_of(g, g->nodes[i].outputs[0]) == dpt_count_of(g, x);
    }
    assert_int_equal(whole, 1);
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
    for (int flavour = 0; flavour < FLAVOURS; flavour++) {
        float variance = 0;
        dpt_graph *g;
        assert_ok(dpt_graph_new(pool, NULL, &g));
        store_in(g, 1, dpt_statistics_of(g, dpt_port(g, 0, DPT_SHAPE(COUNT, 1)), true).variance);
        run_twice(g, &flavours[flavour], (float *[PORTS]){x, &variance},
                  (const int64_t[PORTS]){COUNT, 1});
        assert_near(variance, 0.25, 1e-6);
    }
}

/* Finite differences say nothing of ties. */
static void the_first_of_equals_gets_a_pools_gradient(void **state)
{
    (void)state;
    DPT_SCOPED_POOL(pool);
    for (int flavour = 0; flavour < FLAVOURS; flavour++) {
        float x[] = {1, 3, 3, 3, 2, 2};
        float dx[DPT_COUNT(x)] = {0};
        dpt_graph *g;
        assert_ok(dpt_graph_new(pool, NULL, &g));
        dpt_value image = dpt_variable(g, dpt_port(g, 0, DPT_SHAPE(1, DPT_COUNT(x), 1)), 0);
        dpt_backward(g, dpt_max_pool(g, image, dpt_even_sweeps(3, 1, 1)), store_gradient, NULL);
        run_twice(g, &flavours[flavour], (float *[PORTS]){x, [GRADIENTS] = dx},
                  (const int64_t[PORTS]){[GRADIENTS] = DPT_COUNT(x)});
        assert_memory_equal(dx, ((float[]){0, 3, 1, 1, 1, 0}), sizeof dx);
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
        cmocka_unit_test(every_operator_has_a_case),
        cmocka_unit_test(the_choosy_kernels_have_cases),
        cmocka_unit_test(zeros_are_skipped_where_they_are_many),
        cmocka_unit_test(random_graphs_survive_planning),
        cmocka_unit_test(a_chain_is_one_pass_without_memory),
        cmocka_unit_test(layers_take_turns_in_two_buffers),
        cmocka_unit_test(the_gradients_of_slices_are_joined),
        cmocka_unit_test(a_variance_survives_a_large_mean),
        cmocka_unit_test(the_first_of_equals_gets_a_pools_gradient),
        cmocka_unit_test(a_wrong_shape_is_an_error),
    };
    flavours = tests_cuda() ? gpu_flavours : cpu_flavours;
    return cmocka_run_group_tests(tests, NULL, close_backends);
}
