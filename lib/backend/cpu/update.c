/* The optimizers, with PyTorch's formulas, each as one pass over the arenas. They use only exactly
 * rounded operations, so ranks on different processors stay bit-equal. */
#include "config.h"

#include "backend/cpu/kernel.h"
#include "base/vector.h"
#include "graph/operators.h"

struct pass {
    float *weights, *first, *second;
    const float *gradients;
    float scale; /* of the gradients: averages and clips */
    float rate, weight_decay, shrink, epsilon;
    float first_decay, first_gain, second_decay, second_gain, second_correction;
};

static inline float gradient_at(const struct pass *p, int64_t i)
{
    return p->gradients[i] * p->scale + p->weight_decay * p->weights[i];
}

static inline float root_mean_square(const struct pass *p, int64_t i, float gradient)
{
    p->second[i] = p->second_decay * p->second[i] + p->second_gain * gradient * gradient;
    return sqrtf(p->second[i]) * p->second_correction + p->epsilon;
}

static inline float with_momentum(const struct pass *p, int64_t i, float direction)
{
    p->first[i] = p->first_decay * p->first[i] + p->first_gain * direction;
    return p->first[i];
}

/* Moves each weight against `direction`, an expression of i and g. */
#define DESCEND(direction)                                                                         \
    _Pragma("omp simd") for (int64_t i = first; i < end; i++)                                      \
    {                                                                                              \
        float g = gradient_at(&p, i);                                                              \
        p.weights[i] = p.weights[i] * p.shrink - p.rate * (direction);                             \
    }

DPT_VECTORISED static void descend(struct pass p, dpt_rule rule, int64_t first, int64_t end)
{
    bool momentum = p.first_decay != 0;
    if (rule == DPT_SGD && !momentum) { /* NOLINT(bugprone-branch-clone): it skips OpenMP loops */
        DESCEND(g)
    } else if (rule == DPT_SGD) {
        DESCEND(with_momentum(&p, i, g))
    } else if (rule == DPT_RMSPROP && !momentum) {
        DESCEND(g / root_mean_square(&p, i, g))
    } else if (rule == DPT_RMSPROP) {
        DESCEND(with_momentum(&p, i, g / root_mean_square(&p, i, g)))
    } else {
        DESCEND(with_momentum(&p, i, g) / root_mean_square(&p, i, g))
    }
}

static dpt_error *run(const dpt_cpu_call *call)
{
    const dpt_update *update = &call->node->update;
    const float *rates = call->inputs[DPT_UPDATE_RATES];
    double divisor = *call->inputs[DPT_UPDATE_DIVISOR];
    double norm = sqrt((double)*call->inputs[DPT_UPDATE_SQUARED_NORM]);
    if (!isfinite(norm)) {
        return NULL;
    }
    double scale = divisor > 0 ? 1 / divisor : 0;
    if (update->clip > 0) {
        scale *= fmin(1, update->clip / (norm * scale + 1e-6));
    }
    bool adam = update->rule == DPT_ADAM || update->rule == DPT_ADAMW;
    bool decoupled = update->rule == DPT_ADAMW;
    double rate = rates[DPT_LEARNING_RATE];
    struct pass pass = {
        .weights = call->inputs[DPT_UPDATE_WEIGHTS],
        .gradients = call->inputs[DPT_UPDATE_GRADIENTS],
        .first = call->inputs[DPT_UPDATE_FIRST_MOMENT],
        .second = call->inputs[DPT_UPDATE_SECOND_MOMENT],
        .scale = (float)scale,
        .rate = (float)(adam ? rate / rates[DPT_FIRST_CORRECTION] : rate),
        .weight_decay = (float)(decoupled ? 0 : update->weight_decay),
        .shrink = (float)(decoupled ? 1 - rate * update->weight_decay : 1),
        .epsilon = (float)update->epsilon,
        .first_decay = (float)update->first_decay,
        .first_gain = (float)(adam ? 1 - update->first_decay : 1),
        .second_decay = (float)update->second_decay,
        .second_gain = (float)(1 - update->second_decay),
        .second_correction = (float)(adam ? 1 / sqrt((double)rates[DPT_SECOND_CORRECTION]) : 1),
    };
    int64_t count = dpt_count_of(call->graph, call->node->outputs[0]);
    int threads = dpt_cpu_threads(call, 4 * count);
#pragma omp parallel for num_threads(threads) if (threads > 1)
    for (int thread = 0; thread < threads; thread++) {
        dpt_range share = dpt_share(count, thread, threads);
        descend(pass, update->rule, share.first, share.first + share.count);
    }
    return NULL;
}

const dpt_cpu_kernel dpt_cpu_update = {.run = run};
