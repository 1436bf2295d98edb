#include "config.h"

#include "backend/cpu/winograd_tiles.h"

#include "base/shape.h"
#include "base/vector.h"

#include <string.h>

enum { LANES = DPT_TILE_LANES, SIDE = 6 };

#define INLINE __attribute__((always_inline)) static inline
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the variable */
#define FOR_EACH(i) _Pragma("omp simd") for (int i = 0; i < LANES; i++)

/* The polynomials are evaluated at 0, +-a, +-b and infinity. These keep the coefficients
 * nearer to 1 than the usual 1 and 2 do, which limits rounding errors. */
#define A 0.75F
#define B 1.5F
#define NORM_OF_0 (1 / (A * A * B * B))
#define NORM_OF_A (1 / (2 * A * A * (A * A - B * B)))
#define NORM_OF_B (1 / (2 * B * B * (B * B - A * A)))

/* A transform along one axis, whose positions lie s apart in x and t apart in y. */
typedef void line_transform(float *restrict y, int64_t t, const float *restrict x, int64_t s);

INLINE void from_inputs(float *restrict y, int64_t t, const float *restrict x, int64_t s)
{
    FOR_EACH (i) {
        float even_a = x[i + 4 * s] - B * B * x[i + 2 * s];
        float even_b = x[i + 4 * s] - A * A * x[i + 2 * s];
        float odd_a = A * (x[i + 3 * s] - B * B * x[i + s]);
        float odd_b = B * (x[i + 3 * s] - A * A * x[i + s]);
        y[i] = A * A * B * B * x[i] - (A * A + B * B) * x[i + 2 * s] + x[i + 4 * s];
        y[i + t] = even_a + odd_a;
        y[i + 2 * t] = even_a - odd_a;
        y[i + 3 * t] = even_b + odd_b;
        y[i + 4 * t] = even_b - odd_b;
        y[i + 5 * t] = A * A * B * B * x[i + s] - (A * A + B * B) * x[i + 3 * s] + x[i + 5 * s];
    }
}

INLINE void from_outputs(float *restrict y, int64_t t, const float *restrict x, int64_t s)
{
    FOR_EACH (i) {
        float even_a = x[i] + A * A * x[i + 2 * s];
        float even_b = x[i] + B * B * x[i + 2 * s];
        float odd_a = A * x[i + s] + A * A * A * x[i + 3 * s];
        float odd_b = B * x[i + s] + B * B * B * x[i + 3 * s];
        y[i] = x[i];
        y[i + t] = even_a + odd_a;
        y[i + 2 * t] = even_a - odd_a;
        y[i + 3 * t] = even_b + odd_b;
        y[i + 4 * t] = even_b - odd_b;
        y[i + 5 * t] = x[i + 3 * s];
    }
}

INLINE void from_weights(float *restrict y, int64_t t, const float *restrict x, int64_t s)
{
    FOR_EACH (i) {
        float even_a = x[i] + A * A * x[i + 2 * s];
        float even_b = x[i] + B * B * x[i + 2 * s];
        y[i] = NORM_OF_0 * x[i];
        y[i + t] = NORM_OF_A * (even_a + A * x[i + s]);
        y[i + 2 * t] = NORM_OF_A * (even_a - A * x[i + s]);
        y[i + 3 * t] = NORM_OF_B * (even_b + B * x[i + s]);
        y[i + 4 * t] = NORM_OF_B * (even_b - B * x[i + s]);
        y[i + 5 * t] = x[i + 2 * s];
    }
}

INLINE void to_outputs(float *restrict y, int64_t t, const float *restrict x, int64_t s)
{
    FOR_EACH (i) {
        float even_a = x[i + s] + x[i + 2 * s];
        float even_b = x[i + 3 * s] + x[i + 4 * s];
        float odd_a = x[i + s] - x[i + 2 * s];
        float odd_b = x[i + 3 * s] - x[i + 4 * s];
        y[i] = x[i] + even_a + even_b;
        y[i + t] = A * odd_a + B * odd_b;
        y[i + 2 * t] = A * A * even_a + B * B * even_b;
        y[i + 3 * t] = A * A * A * odd_a + B * B * B * odd_b + x[i + 5 * s];
    }
}

INLINE void to_weights(float *restrict y, int64_t t, const float *restrict x, int64_t s)
{
    FOR_EACH (i) {
        float even_a = NORM_OF_A * (x[i + s] + x[i + 2 * s]);
        float even_b = NORM_OF_B * (x[i + 3 * s] + x[i + 4 * s]);
        float odd_a = NORM_OF_A * (x[i + s] - x[i + 2 * s]);
        float odd_b = NORM_OF_B * (x[i + 3 * s] - x[i + 4 * s]);
        y[i] = NORM_OF_0 * x[i] + even_a + even_b;
        y[i + t] = A * odd_a + B * odd_b;
        y[i + 2 * t] = A * A * even_a + B * B * even_b + x[i + 5 * s];
    }
}

/* A square of vectors, with the floats from a row and from a column to the next. */
struct square {
    float *data;
    int64_t side, row, column;
};

INLINE void transform(line_transform *along, struct square y, struct square x)
{
    _Alignas(64) float half_done[SIDE][SIDE][LANES];
#pragma GCC unroll 6
    for (int64_t column = 0; column < x.side; column++) {
        along(half_done[0][column], (int64_t)SIDE * LANES, x.data + column * x.column, x.row);
    }
#pragma GCC unroll 6
    for (int64_t row = 0; row < y.side; row++) {
        along(y.data + row * y.row, y.column, half_done[row][0], LANES);
    }
}

INLINE void copy_lanes(float *restrict y, const float *restrict x, int64_t count)
{
    if (count < LANES) {
        memcpy(y, x, (size_t)count * sizeof *y);
        return;
    }
    FOR_EACH (i) {
        y[i] = x[i];
    }
}

/* Moves what lies within the plane between it and a whole square. */
INLINE void copy_part(const dpt_tile *tile, int64_t channel, struct square whole, bool to_plane)
{
    static const float zeros[LANES];
    for (int64_t i = 0; i < whole.side; i++) {
        for (int64_t j = 0; j < whole.side; j++) {
            int64_t row = tile->top + i;
            int64_t column = tile->left + j;
            float *vector = whole.data + i * whole.row + j * whole.column;
            if (!to_plane) {
                copy_lanes(vector, zeros, LANES);
            }
            if (row >= 0 && row < tile->height && column >= 0 && column < tile->width) {
                float *pixel =
                    tile->plane + (row * tile->width + column) * tile->channels + channel;
                copy_lanes(to_plane ? pixel : vector, to_plane ? vector : pixel,
                           tile->channels - channel);
            }
        }
    }
}

INLINE void convert(line_transform *along, int64_t side, bool to_plane, const dpt_tile *tile,
                    dpt_tile_points points)
{
    _Alignas(64) float spare[SIDE * SIDE * LANES];
    bool fits = tile->top >= 0 && tile->top + side <= tile->height && tile->left >= 0 &&
                tile->left + side <= tile->width;
    for (int64_t channel = 0; channel < tile->channels; channel += LANES) {
        struct square all = {points.data + channel, SIDE, SIDE * points.stride, points.stride};
        struct square pixels = {spare, side, side * LANES, LANES};
        bool in_place = fits && channel + LANES <= tile->channels;
        if (in_place) {
            int64_t first = (tile->top * tile->width + tile->left) * tile->channels + channel;
            pixels = (struct square){tile->plane + first, side, tile->width * tile->channels,
                                     tile->channels};
        } else if (!to_plane) {
            copy_part(tile, channel, pixels, false);
        }
        transform(along, to_plane ? pixels : all, to_plane ? all : pixels);
        if (to_plane && !in_place) {
            copy_part(tile, channel, pixels, true);
        }
    }
}

/* The clones stay private to this file. */
#define DEFINE_CONVERSION(name, along, side, to_plane)                                             \
    DPT_VECTORISED static void name(const dpt_tile *tile, dpt_tile_points points)                  \
    {                                                                                              \
        convert(along, side, to_plane, tile, points);                                              \
    }                                                                                              \
    void dpt_##name(const dpt_tile *tile, dpt_tile_points points)                                  \
    {                                                                                              \
        name(tile, points);                                                                        \
    }

DEFINE_CONVERSION(inputs_to_points, from_inputs, SIDE, false)
DEFINE_CONVERSION(outputs_to_points, from_outputs, DPT_TILE_SIDE, false)
DEFINE_CONVERSION(weights_to_points, from_weights, 3, false)
DEFINE_CONVERSION(points_to_outputs, to_outputs, DPT_TILE_SIDE, true)
DEFINE_CONVERSION(points_to_weights, to_weights, 3, true)

void dpt_tile_fetch(const dpt_tile *tile, bool as_input)
{
    /* The tile before it has fetched the columns that they share. */
    int64_t side = as_input ? SIDE : DPT_TILE_SIDE;
    int64_t first = tile->left > 0 ? tile->left + side - DPT_TILE_SIDE : 0;
    int64_t floats = (dpt_min(tile->left + side, tile->width) - first) * tile->channels;
    for (int64_t row = dpt_max(0, tile->top); row < dpt_min(tile->top + side, tile->height);
         row++) {
        const float *pixels = tile->plane + (row * tile->width + first) * tile->channels;
        for (int64_t i = 0; i < floats; i += LANES) {
            __builtin_prefetch(pixels + i, 0, 2);
        }
    }
}
