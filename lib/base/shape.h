/* Shapes of row-major arrays, checked against overflow, and the arithmetic of counts: rounding,
 * ranges and even shares. All are plain values. */
#ifndef DPT_BASE_SHAPE_H
#define DPT_BASE_SHAPE_H

#include "base/error.h"
#include "base/inline.h"

#include <stdbool.h>
#include <stdint.h>

enum { DPT_MOST_AXES = 8 };

/* No checked shape has more elements, so its size in bytes cannot overflow. */
#define DPT_MOST_ELEMENTS (INT64_C(1) << 56)

typedef struct dpt_shape {
    int axes;
    int64_t size[DPT_MOST_AXES];
} dpt_shape;

#define DPT_SHAPE(...) ((dpt_shape){DPT_COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

/* A short text returned by value, for use within one expression. */
typedef struct dpt_phrase {
    char text[200];
} dpt_phrase;

/* Call this on every shape that comes from a file or a recipe. */
DPT_CHECKED dpt_error *dpt_shape_check(dpt_shape shape);

int64_t dpt_shape_count(dpt_shape shape);
/* Of the axes from `first` to before `end`. */
int64_t dpt_count_between(dpt_shape shape, int first, int end);
bool dpt_shape_equal(dpt_shape a, dpt_shape b);
/* Equal but for axes of size 1. */
bool dpt_shape_alike(dpt_shape a, dpt_shape b);
/* A shape with one more axis in front; `shape` must have room for it. */
dpt_shape dpt_shape_prepend(int64_t size, dpt_shape shape);
dpt_shape dpt_shape_drop_first(dpt_shape shape);
/* The same with sizes of 1 in front, up to that many axes. */
dpt_shape dpt_shape_widen(dpt_shape shape, int axes);
/* What two shapes broadcast to, as in NumPy. Returns whether they do. */
bool dpt_shape_meet(dpt_shape a, dpt_shape b, dpt_shape *both);
/* "3 x 4", or "scalar". */
dpt_phrase dpt_shape_phrase(dpt_shape shape);

DPT_FORMULA int64_t dpt_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

DPT_FORMULA int64_t dpt_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

DPT_FORMULA int64_t dpt_divide_up(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

/* Rounds up to a cache line, which is also the widest vector. */
static inline size_t dpt_align(size_t bytes)
{
    return (bytes + 63) / 64 * 64;
}

typedef struct dpt_range {
    int64_t first, count;
} dpt_range;

/* One of `parts` nearly equal shares of `count` things; the first shares are the larger ones. */
static inline dpt_range dpt_share(int64_t count, int64_t part, int64_t parts)
{
    int64_t each = count / parts;
    int64_t larger = count % parts;
    return (dpt_range){part * each + dpt_min(part, larger), each + (part < larger)};
}

/* Which of those shares has a position. */
static inline int64_t dpt_share_of(int64_t count, int64_t position, int64_t parts)
{
    int64_t each = count / parts;
    int64_t larger = count % parts;
    return position < larger * (each + 1) ? position / (each + 1) : (position - larger) / each;
}

#endif
