/* Prints the floating-point operations that a core does in a second at best: fused multiply-adds
 * of its widest vectors, all in registers. It must be compiled for that core. */
#include "base/clock.h"

#include <stdio.h>

#ifdef __AVX512F__
enum { LANES = 16 };
#elif defined __AVX__
enum { LANES = 8 };
#else
enum { LANES = 4 };
#endif
enum { CHAINS = 12, TURNS = 1 << 22, TRIES = 30 };

typedef float vector __attribute__((vector_size(LANES * sizeof(float))));

static volatile float unknown = 0.5F;
static volatile vector kept;

static double time_turns(void)
{
    vector factor = (vector){0} + unknown;
    vector sums[CHAINS];
    for (int i = 0; i < CHAINS; i++) {
        sums[i] = factor + unknown;
    }
    double began = dpt_now();
    for (int turn = 0; turn < TURNS; turn++) {
#pragma GCC unroll 12
        for (int i = 0; i < CHAINS; i++) {
            sums[i] = sums[i] * factor + factor;
        }
    }
    for (int i = 0; i < CHAINS; i++) {
        kept += sums[i];
    }
    return dpt_now() - began;
}

int main(void)
{
    double best = time_turns();
    for (int i = 1; i < TRIES; i++) {
        double seconds = time_turns();
        best = seconds < best ? seconds : best;
    }
    printf("%.4g\n", 2.0 * LANES * CHAINS * TURNS / best);
    return 0;
}
