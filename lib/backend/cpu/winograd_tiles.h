/* The transforms of Winograd's F(4 x 4, 3 x 3). A tile of 4 x 4 outputs depends on 6 x 6 inputs and
 * 3 x 3 weights; as 36 points each, the outputs are the products of the other two.
 *
 * They run on the calling thread, in the caller's memory. */
#ifndef DPT_BACKEND_CPU_WINOGRAD_TILES_H
#define DPT_BACKEND_CPU_WINOGRAD_TILES_H

#include <stdbool.h>
#include <stdint.h>

enum { DPT_TILE_SIDE = 4, DPT_TILE_POINTS = 36, DPT_TILE_LANES = 16 };

/* A plane of an image whose channels come last, and where a tile starts in it. What lies outside
 * the plane reads as 0 and is not written. */
typedef struct dpt_tile {
    float *plane;
    int64_t height, width, channels;
    int64_t top, left;
} dpt_tile;

/* Point i starts at data + i * stride. It has the channels, filled up with zeros to a multiple of
 * DPT_TILE_LANES. */
typedef struct dpt_tile_points {
    float *data;
    int64_t stride;
} dpt_tile_points;

void dpt_inputs_to_points(const dpt_tile *tile, dpt_tile_points points);
void dpt_outputs_to_points(const dpt_tile *tile, dpt_tile_points points);
void dpt_weights_to_points(const dpt_tile *tile, dpt_tile_points points);
/* The transposes of the last two. */
void dpt_points_to_outputs(const dpt_tile *tile, dpt_tile_points points);
void dpt_points_to_weights(const dpt_tile *tile, dpt_tile_points points);

/* Starts to bring its pixels into the cache. */
void dpt_tile_fetch(const dpt_tile *tile, bool as_input);

#endif
