/* Attention within packed samples, a query at a time, so that its pairs stay in the cache. A thread
 * takes whole samples, so each sum has one order. */
#include "config.h"

#include "backend/cpu/kernel.h"
#include "base/vector.h"

#include <string.h>

#define LANES_AT(pointer) (*(dpt_octet *)(pointer))
#define EACH_OCTET(d, width)                                                                       \
    _Pragma("GCC unroll 4") for (; (d) + DPT_OCTET <= (width); (d) += DPT_OCTET)

/* One query and its sample's keys. What starts with d is a gradient. */
struct query {
    int64_t keys, heads, width, hidden;
    float scale;
    bool goes_back;
    float *q, *k, *terms, *logarithms, *mixed; /* a key's value follows it */
    float *dq, *dk, *dterms, *dlogarithms;     /* and `mixed` is then its gradient */
    float *shares, *slopes, *totals;           /* scratch: twice keys x heads, and heads */
};

/* Inlined into callers whose width is a constant, a head's loop becomes a few instructions. */
#define INLINED __attribute__((always_inline)) static inline

/* The sums along a head have one order for every vector width: in lanes, and in floats for the
 * rest.
 */
INLINED float score(float *q, float *k, float *a, int64_t width)
{
    float *b = a + width;
    dpt_octet sums = {0};
    float rest = 0;
    int64_t d = 0;
    EACH_OCTET (d, width) {
        sums += LANES_AT(q + d) * (LANES_AT(k + d) + LANES_AT(a + d)) +
                LANES_AT(k + d) * LANES_AT(b + d);
    }
    for (; d < width; d++) {
        rest += q[d] * (k[d] + a[d]) + k[d] * b[d];
    }
    return dpt_octet_sum(&sums) + rest;
}

INLINED float dot(float *x, float *y, int64_t width)
{
    dpt_octet sums = {0};
    float rest = 0;
    int64_t d = 0;
    EACH_OCTET (d, width) {
        sums += LANES_AT(x + d) * LANES_AT(y + d);
    }
    for (; d < width; d++) {
        rest += x[d] * y[d];
    }
    return dpt_octet_sum(&sums) + rest;
}

INLINED void add_scaled(float *y, float factor, float *x, int64_t width)
{
    int64_t d = 0;
    EACH_OCTET (d, width) {
        LANES_AT(y + d) += factor * LANES_AT(x + d);
    }
    for (; d < width; d++) {
        y[d] += factor * x[d];
    }
}

/* NOLINTBEGIN(bugprone-macro-parentheses): OpenMP wants a bare name */
#define EACH_SCORE(c, j, h)                                                                        \
    for (int64_t j = 0; j < (c).keys; j++)                                                         \
    _Pragma("omp simd") for (int64_t h = 0; h < (c).heads; h++)
/* NOLINTEND(bugprone-macro-parentheses) */

INLINED void find_shares(struct query c)
{
#pragma omp simd
    for (int64_t i = 0; i < c.keys * c.heads; i++) {
        c.shares[i] = expf(c.logarithms[i]);
    }
}

INLINED void attend(struct query c)
{
    float *scores = c.logarithms;
    float *largest = c.slopes;
    for (int64_t j = 0; j < c.keys; j++) {
        for (int64_t h = 0; h < c.heads; h++) {
            scores[j * c.heads + h] =
                c.scale * score(c.q + h * c.width, c.k + 3 * j * c.hidden + h * c.width,
                                c.terms + 2 * j * c.width, c.width);
        }
    }
    memcpy(largest, scores, (size_t)c.heads * sizeof *scores);
    memset(c.totals, 0, (size_t)c.heads * sizeof *c.totals);
    EACH_SCORE (c, j, h) {
        largest[h] = scores[j * c.heads + h] > largest[h] ? scores[j * c.heads + h] : largest[h];
    }
    EACH_SCORE (c, j, h) {
        scores[j * c.heads + h] -= largest[h];
    }
    find_shares(c);
    EACH_SCORE (c, j, h) {
        c.totals[h] += c.shares[j * c.heads + h];
    }
    float *shifts = largest;
#pragma omp simd
    for (int64_t h = 0; h < c.heads; h++) {
        shifts[h] = logf(c.totals[h]);
    }
    EACH_SCORE (c, j, h) {
        scores[j * c.heads + h] -= shifts[h];
        c.shares[j * c.heads + h] /= c.totals[h];
    }
    for (int64_t j = 0; j < c.keys; j++) {
        for (int64_t h = 0; h < c.heads; h++) {
            add_scaled(c.mixed + h * c.width, c.shares[j * c.heads + h],
                       c.k + (3 * j + 1) * c.hidden + h * c.width, c.width);
        }
    }
}

INLINED void pass_back(struct query c)
{
    find_shares(c);
    for (int64_t j = 0; j < c.keys; j++) {
        for (int64_t h = 0, at = j * c.heads; h < c.heads; h++, at++) {
            int64_t value = (3 * j + 1) * c.hidden + h * c.width;
            c.slopes[at] = c.shares[at] * dot(c.mixed + h * c.width, c.k + value, c.width) +
                           (c.dlogarithms ? c.dlogarithms[at] : 0);
            add_scaled(c.dk + value, c.shares[at], c.mixed + h * c.width, c.width);
        }
    }
    memset(c.totals, 0, (size_t)c.heads * sizeof *c.totals);
    EACH_SCORE (c, j, h) {
        c.totals[h] += c.slopes[j * c.heads + h];
    }
    EACH_SCORE (c, j, h) {
        c.slopes[j * c.heads + h] =
            c.scale * (c.slopes[j * c.heads + h] - c.shares[j * c.heads + h] * c.totals[h]);
    }
    for (int64_t j = 0; j < c.keys; j++) {
        float *a = c.terms + 2 * j * c.width;
        float *da = c.dterms + 2 * j * c.width;
        for (int64_t h = 0; h < c.heads; h++) {
            float slope = c.slopes[j * c.heads + h];
            int64_t own = h * c.width;
            int64_t key = 3 * j * c.hidden + own;
#pragma omp simd
            for (int64_t d = 0; d < c.width; d++) {
                float q = c.q[own + d];
                float k = c.k[key + d];
                c.dq[own + d] += slope * (k + a[d]);
                c.dk[key + d] += slope * (q + a[c.width + d]);
                da[d] += slope * q;
                da[c.width + d] += slope * k;
            }
        }
    }
}

INLINED void run_with_width(struct query c, int64_t width)
{
    c.width = width;
    if (c.goes_back) {
        pass_back(c);
    } else {
        attend(c);
    }
}

DPT_VECTORISED static void run_query(struct query c)
{
    switch (c.width) {
    case 8:
        run_with_width(c, 8);
        break;
    case 16:
        run_with_width(c, 16);
        break;
    case 32:
        run_with_width(c, 32);
        break;
    default:
        run_with_width(c, c.width);
    }
}

static int64_t scratch_each(const dpt_cpu_call *call)
{
    const dpt_contraction *form = &call->node->contraction;
    int64_t pairs =
        dpt_count_of(call->graph, call->node->inputs[DPT_ATTENTION_TERMS]) / (2 * form->width);
    return dpt_padded((2 * (int64_t)sqrt((double)pairs) + 3) * form->heads) +
           DPT_THREAD_GAP / (int64_t)sizeof(float);
}

static void run_sample(const dpt_cpu_call *call, dpt_sample_start start, int64_t size,
                       float *scratch)
{
    const dpt_contraction *form = &call->node->contraction;
    float *const *in = call->inputs;
    int64_t hidden = form->heads * form->width;
    struct query c = {size,
                      form->heads,
                      form->width,
                      hidden,
                      .scale = 1 / sqrtf((float)form->width),
                      .goes_back = call->node->direction != DPT_FORWARD};
    c.shares = scratch;
    c.slopes = scratch + size * c.heads;
    c.totals = scratch + 2 * size * c.heads;
    c.k = in[DPT_ATTENTION_QKV] + (3 * start.token + 1) * hidden;
    for (int64_t token = start.token, pair = start.pair; token < start.token + size;
         token++, pair += size) {
        c.q = in[DPT_ATTENTION_QKV] + 3 * token * hidden;
        c.terms = in[DPT_ATTENTION_TERMS] + 2 * pair * c.width;
        if (!c.goes_back) {
            c.mixed = call->outputs[0] + token * hidden;
            c.logarithms = call->outputs[1] + pair * c.heads;
            run_query(c);
            continue;
        }
        c.mixed = in[DPT_ATTENTION_OF_MIXED] + token * hidden;
        c.logarithms = in[DPT_ATTENTION_LOGARITHMS] + pair * c.heads;
        c.dlogarithms = in[DPT_ATTENTION_OF_LOGARITHMS]
                            ? in[DPT_ATTENTION_OF_LOGARITHMS] + pair * c.heads
                            : NULL;
        c.dq = call->outputs[0] + 3 * token * hidden;
        c.dk = call->outputs[0] + (3 * start.token + 1) * hidden;
        c.dterms = call->outputs[1] + 2 * pair * c.width;
        run_query(c);
    }
}

static dpt_error *run(const dpt_cpu_call *call)
{
    const dpt_contraction *form = &call->node->contraction;
    const dpt_sample_start *starts = dpt_cpu_find_starts(call);
    for (int i = 0; i < 2; i++) {
        memset(call->outputs[i], 0, dpt_bytes_of(call->graph, call->node->outputs[i]));
    }
    int threads = dpt_cpu_threads(call, starts[form->samples].pair * form->heads * form->width);
#pragma omp parallel for num_threads(threads) if (threads > 1)
    for (int thread = 0; thread < threads; thread++) {
        for (int64_t i = thread; i < form->samples; i += threads) {
            run_sample(call, starts[i], starts[i + 1].token - starts[i].token,
                       call->scratch + thread * scratch_each(call));
        }
    }
    return NULL;
}

static dpt_error *prepare(dpt_cpu_call *call)
{
    call->scratch_count = call->team->threads * scratch_each(call);
    return dpt_cpu_prepare_starts(call);
}

const dpt_cpu_kernel dpt_cpu_attention = {.prepare = prepare, .run = run};
