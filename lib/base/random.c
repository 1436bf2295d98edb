#include "base/random.h"

#include <math.h>
#include <string.h>

enum { FEISTEL_ROUNDS = 6, FEWEST_HALF_BITS = 3 };

double dpt_random_normal(uint64_t key, uint64_t position)
{
    double radius = sqrt(-2 * log(1 - dpt_random_uniform(key, 2 * position)));
    return radius * cos(2 * M_PI * dpt_random_uniform(key, 2 * position + 1));
}

/* A Feistel network permutes a power of four; values past the end go through it again. */
int64_t dpt_permute(uint64_t key, int64_t count, int64_t position)
{
    int half = FEWEST_HALF_BITS;
    while ((count - 1) >> half >> half) {
        half++;
    }
    uint64_t mask = (UINT64_C(1) << half) - 1;
    uint64_t value = (uint64_t)position;
    do {
        uint64_t left = value >> half;
        uint64_t right = value & mask;
        for (uint64_t round = 0; round < FEISTEL_ROUNDS; round++) {
            uint64_t mixed = (left + dpt_random(key, right * FEISTEL_ROUNDS + round)) & mask;
            left = right;
            right = mixed;
        }
        value = left << half | right;
    } while (value >= (uint64_t)count);
    return (int64_t)value;
}

uint64_t dpt_hash(uint64_t key, const void *data, size_t size)
{
    uint64_t hash = dpt_random(key, size);
    for (size_t done = 0; done < size; done += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + done,
               size - done < sizeof word ? size - done : sizeof word);
        hash = dpt_random(hash, word);
    }
    return hash;
}
