/* The transforms of Winograd's F(4 x 4, 3 x 3). A tile of 4 x 4 outputs depends on 6 x 6 inputs and
 * 3 x 3 weights; as 36 points each, the outputs are the products of the other two. The first three
 * outputs along an axis need only its first five points.
 *
 * They run on the calling thread, in the caller's memory. */
#ifndef DPT_BACKEND_CPU_WINOGRAD_TILES_H
#define DPT_BACKEND_CPU_WINOGRAD_TILES_H

#include <stdbool.h>
#include <stdint.h>

enum { DPT_TILE_SIDE = 4, DPT_TILE_SPAN = 6, DPT_TILE_POINTS = 36, DPT_TILE_LANES = 16 };

/* A square of an image whose channels come last. Only some of its rows and columns lie within the
 * image; the others read as 0 and are not written. */
typedef struct dpt_tile {
    float *first; /* the first pixel that does */
    int64_t row_stride, channels;
    int top, bottom, left, right; /* of those, with the ends left out */
    float *outside; /* stands in for the other rows, and is as long: zeros, if the tile is read */
} dpt_tile;

/* Point i starts at data + i * stride. It has the channels in groups of DPT_TILE_LANES, the last
 * filled up with zeros. */
typedef struct dpt_tile_points {
    float *data;
    int64_t stride, group_stride;
} dpt_tile_points;

void dpt_inputs_to_points(const dpt_tile *tile, dpt_tile_points points);
void dpt_outputs_to_points(const dpt_tile *tile, dpt_tile_points points);
void dpt_weights_to_points(const dpt_tile *tile, dpt_tile_points points);
/* The transposes of the last two. */
void dpt_points_to_outputs(const dpt_tile *tile, dpt_tile_points points);
void dpt_points_to_weights(const dpt_tile *tile, dpt_tile_points points);

#endif
