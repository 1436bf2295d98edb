#include "config.h"

#include "backend/cpu/winograd_tiles.h"

#include "base/shape.h"
#include "base/vector.h"

#include <string.h>

enum { LANES = DPT_TILE_LANES, SPAN = DPT_TILE_SPAN };

#define INLINE __attribute__((always_inline)) static inline
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the variable */
#define EACH(i, count) _Pragma("GCC unroll 6") for (int i = 0; i < (count); i++)

/* NOLINTNEXTLINE(bugprone-macro-parentheses): likewise */
#define FOR_EACH(i) _Pragma("omp simd") for (int i = 0; i < LANES; i++)

/* The polynomials are evaluated at 0, +-a, +-b and infinity. These keep the coefficients
 * nearer to 1 than the usual 1 and 2 do, which limits rounding errors. */
#define A 0.75F
#define B 1.5F
#define NORM_OF_0 (1 / (A * A * B * B))
#define NORM_OF_A (1 / (2 * A * A * (A * A - B * B)))
#define NORM_OF_B (1 / (2 * B * B * (B * B - A * A)))

/* A transform along one axis, with a pointer to the lanes of each position. */
typedef void line_transform(float *const *y, float *const *x);

INLINE void from_inputs(float *const *y, float *const *x)
{
    FOR_EACH (i) {
        float even_a = x[4][i] - B * B * x[2][i];
        float even_b = x[4][i] - A * A * x[2][i];
        float odd_a = A * (x[3][i] - B * B * x[1][i]);
        float odd_b = B * (x[3][i] - A * A * x[1][i]);
        float last = A * A * B * B * x[1][i] - (A * A + B * B) * x[3][i] + x[5][i];
        y[0][i] = A * A * B * B * x[0][i] - (A * A + B * B) * x[2][i] + x[4][i];
        y[1][i] = even_a + odd_a;
        y[2][i] = even_a - odd_a;
        y[3][i] = even_b + odd_b;
        y[4][i] = even_b - odd_b;
        y[5][i] = last;
    }
}

INLINE void from_outputs(float *const *y, float *const *x)
{
    FOR_EACH (i) {
        float even_a = x[0][i] + A * A * x[2][i];
        float even_b = x[0][i] + B * B * x[2][i];
        float odd_a = A * x[1][i] + A * A * A * x[3][i];
        float odd_b = B * x[1][i] + B * B * B * x[3][i];
        y[0][i] = x[0][i];
        y[1][i] = even_a + odd_a;
        y[2][i] = even_a - odd_a;
        y[3][i] = even_b + odd_b;
        y[4][i] = even_b - odd_b;
        y[5][i] = x[3][i];
    }
}

INLINE void from_weights(float *const *y, float *const *x)
{
    FOR_EACH (i) {
        float even_a = x[0][i] + A * A * x[2][i];
        float even_b = x[0][i] + B * B * x[2][i];
        y[0][i] = NORM_OF_0 * x[0][i];
        y[1][i] = NORM_OF_A * (even_a + A * x[1][i]);
        y[2][i] = NORM_OF_A * (even_a - A * x[1][i]);
        y[3][i] = NORM_OF_B * (even_b + B * x[1][i]);
        y[4][i] = NORM_OF_B * (even_b - B * x[1][i]);
        y[5][i] = x[2][i];
    }
}

INLINE void to_outputs(float *const *y, float *const *x)
{
    FOR_EACH (i) {
        float even_a = x[1][i] + x[2][i];
        float even_b = x[3][i] + x[4][i];
        float odd_a = x[1][i] - x[2][i];
        float odd_b = x[3][i] - x[4][i];
        y[0][i] = x[0][i] + even_a + even_b;
        y[1][i] = A * odd_a + B * odd_b;
        y[2][i] = A * A * even_a + B * B * even_b;
        y[3][i] = A * A * A * odd_a + B * B * B * odd_b + x[5][i];
    }
}

INLINE void to_weights(float *const *y, float *const *x)
{
    FOR_EACH (i) {
        float even_a = NORM_OF_A * (x[1][i] + x[2][i]);
        float even_b = NORM_OF_B * (x[3][i] + x[4][i]);
        float odd_a = NORM_OF_A * (x[1][i] - x[2][i]);
        float odd_b = NORM_OF_B * (x[3][i] - x[4][i]);
        y[0][i] = NORM_OF_0 * x[0][i] + even_a + even_b;
        y[1][i] = A * odd_a + B * odd_b;
        y[2][i] = A * A * even_a + B * B * even_b + x[5][i];
    }
}

/* A tile's rows. Those outside the image lie where zeros are read, or where what is written is
 * lost. */
struct rows {
    float *firsts[SPAN];
    int left, right;
    int64_t channels;
};

INLINE void from_plane(line_transform *along, int side, const struct rows *rows, int64_t channel,
                       float *points, int64_t stride)
{
    _Alignas(64) float half_done[SPAN][SPAN][LANES];
    float *x[SPAN];
    float *y[SPAN];
    EACH (column, side) {
        EACH (i, SPAN) {
            x[i] = i < side ? rows->firsts[i] + channel : NULL;
            y[i] = half_done[i][column];
        }
        if (column >= rows->left && column < rows->right) {
            along(y, x);
            channel += rows->channels;
            continue;
        }
        EACH (row, SPAN) {
            FOR_EACH (i) {
                y[row][i] = 0;
            }
        }
    }
    EACH (row, SPAN) {
        EACH (i, SPAN) {
            x[i] = half_done[row][i];
            y[i] = points + (row * SPAN + i) * stride;
        }
        along(y, x);
    }
}

INLINE void to_plane(line_transform *along, int side, const struct rows *rows, int64_t channel,
                     float *points, int64_t stride)
{
    _Alignas(64) float half_done[SPAN][SPAN][LANES];
    float *x[SPAN];
    float *y[SPAN];
    EACH (row, SPAN) {
        EACH (i, SPAN) {
            x[i] = points + (row * SPAN + i) * stride;
            y[i] = half_done[i][row];
        }
        along(y, x);
    }
    for (int column = 0; column < rows->right; column++, channel += rows->channels) {
        EACH (i, SPAN) {
            x[i] = half_done[column][i];
            y[i] = i < side ? rows->firsts[i] + channel : NULL;
        }
        along(y, x);
    }
}

INLINE struct rows rows_of(const dpt_tile *tile, int side)
{
    struct rows rows = {.left = tile->left, .right = tile->right, .channels = tile->channels};
    EACH (i, side) {
        rows.firsts[i] = i >= tile->top && i < tile->bottom
                             ? tile->first + (i - tile->top) * tile->row_stride
                             : tile->outside;
    }
    return rows;
}

static void copy_pixels(dpt_tile to, dpt_tile from, int64_t channels)
{
    for (int row = 0; row < to.bottom - to.top; row++) {
        for (int column = 0; column < to.right - to.left; column++) {
            memcpy(to.first + row * to.row_stride + column * to.channels,
                   from.first + row * from.row_stride + column * from.channels,
                   (size_t)channels * sizeof *to.first);
        }
    }
}

typedef void conversion(const dpt_tile *tile, dpt_tile_points points);

/* The last channels, where they do not fill their lanes, go through a copy that has zeros too. */
static void convert_rest(conversion *convert, bool writes, dpt_tile tile, dpt_tile_points points)
{
    _Alignas(64) float spare[SPAN * SPAN * LANES] = {0};
    int64_t count = tile.channels % LANES;
    dpt_tile copy = tile;
    copy.first = spare;
    copy.row_stride = (int64_t)SPAN * LANES;
    copy.channels = LANES;
    tile.first += tile.channels - count;
    points.data += tile.channels / LANES * points.group_stride;
    if (!writes) {
        copy_pixels(copy, tile, count);
    }
    convert(&copy, points);
    if (writes) {
        copy_pixels(tile, copy, count);
    }
}

/* The clones stay private to this file. */
#define DEFINE_CONVERSION(name, along, side, writes)                                               \
    DPT_VECTORISED static void name(const dpt_tile *tile, dpt_tile_points points)                  \
    {                                                                                              \
        struct rows rows = rows_of(tile, side);                                                    \
        for (int64_t i = 0; i < rows.channels / LANES; i++) {                                      \
            float *group = points.data + i * points.group_stride;                                  \
            if (writes) {                                                                          \
                to_plane(along, side, &rows, i *LANES, group, points.stride);                      \
            } else {                                                                               \
                from_plane(along, side, &rows, i *LANES, group, points.stride);                    \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
    void dpt_##name(const dpt_tile *tile, dpt_tile_points points)                                  \
    {                                                                                              \
        name(tile, points);                                                                        \
        if (tile->channels % LANES) {                                                              \
            convert_rest(name, writes, *tile, points);                                             \
        }                                                                                          \
    }

DEFINE_CONVERSION(inputs_to_points, from_inputs, SPAN, false)
DEFINE_CONVERSION(outputs_to_points, from_outputs, DPT_TILE_SIDE, false)
DEFINE_CONVERSION(weights_to_points, from_weights, 3, false)
DEFINE_CONVERSION(points_to_outputs, to_outputs, DPT_TILE_SIDE, true)
DEFINE_CONVERSION(points_to_weights, to_weights, 3, true)
