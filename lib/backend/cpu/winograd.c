/* Convolutions whose last two axes are 3 x 3, with a quarter of the multiplications: by Winograd's
 * method, they are up to 36 products of tiles by channels and channels by filters. The taps of a
 * third axis count as further channels. A thread takes its tiles through all stages a block at a
 * time.
 *
 * Tiles that lie above each other share most of their layers. So where it can, it takes them in
 * stacks, transforms each layer of a stack once, and lets the rows of the product overlap. */
#include "backend/cpu/blocks.h"
#include "backend/cpu/kernel.h"
#include "backend/cpu/matrix.h"
#include "backend/cpu/winograd_tiles.h"

#include <string.h>

enum { POINTS = DPT_TILE_POINTS, LANES = DPT_TILE_LANES, SQUARE = LANES * LANES, TAPS = 9 };
/* A block's floats should fit the second-level cache, but have enough tiles to pay for reading the
 * weights. */
enum { BLOCK_FLOATS = 1 << 16, LEAST_TILES = 40 };

_Static_assert(LANES % DPT_BLOCK_ROWS == 0 && LANES % DPT_BLOCK_COLUMNS == 0,
               "channels and filters that fill their lanes can be a block's rows or columns");

struct winograd {
    dpt_stencil s;         /* to the input, that of the forward convolution that gives the same */
    int64_t down, across;  /* tiles in a plane of the output */
    int height, width;     /* of a tile */
    int64_t tiles, block;  /* all, and the most at a time */
    int64_t stack;         /* tiles above each other that come in turn */
    int64_t rows, columns; /* of each point's weights: layers x channels, and filters */
    int64_t weight_stride, input_stride, output_stride; /* from a point to the next */
    int64_t outside_floats;
    int64_t shared, each; /* floats of scratch memory: first for all threads, then for each */
    int threads;
};

/* The points in a thread's scratch memory. */
struct room {
    float *inputs, *outputs, *weights;
    float *zeros, *lost; /* for the rows of a tile that lie outside the image */
};

static int64_t round_up(int64_t count, int64_t multiple)
{
    return dpt_divide_up(count, multiple) * multiple;
}

static int64_t tiles_of(const dpt_stencil *s)
{
    return s->samples * s->output[0] * dpt_divide_up(s->output[1], DPT_TILE_SIDE) *
           dpt_divide_up(s->output[2], DPT_TILE_SIDE);
}

/* Where tiles of 3 are no more than those of 4, they save a sixth of the points. */
static int side_for(int64_t size)
{
    return dpt_divide_up(size, 3) == dpt_divide_up(size, DPT_TILE_SIDE) ? 3 : DPT_TILE_SIDE;
}

static int64_t points_of(const struct winograd *w)
{
    return (int64_t)(w->height + 2) * (w->width + 2);
}

static int64_t point_at(const struct winograd *w, int64_t turn)
{
    return turn / (w->width + 2) * DPT_TILE_SPAN + turn % (w->width + 2);
}

bool dpt_suits_winograd(const dpt_stencil *s)
{
    bool suits = s->groups == 1 && s->size[1] == 3 && s->size[2] == 3;
    for (int axis = 0; axis < 3; axis++) {
        suits &= s->stride[axis] == 1 && s->dilation[axis] == 1 && s->padding[axis] < s->size[axis];
    }
    /* Narrow layers and small planes leave lanes and tiles empty. */
    double direct = (double)(s->samples * dpt_volume(s->output)) * TAPS * (double)s->channels *
                    (double)s->filters;
    double tiled = (double)tiles_of(s) * POINTS * (double)round_up(s->channels, LANES) *
                   (double)round_up(s->filters, LANES);
    return suits && tiles_of(s) >= LEAST_TILES && 2 * tiled <= direct;
}

static bool is_to_weights(const dpt_cpu_call *call)
{
    return call->node->direction == DPT_TO_WEIGHTS;
}

/* Each thread sums its own gradient of the weights, but all read the same weights. */
static struct room room_of(const dpt_cpu_call *call, int thread)
{
    const struct winograd *w = call->state;
    struct room room = {.inputs = call->scratch + w->shared + thread * w->each};
    room.outputs = room.inputs + POINTS * w->input_stride;
    room.zeros = room.outputs + POINTS * w->output_stride;
    room.lost = room.zeros + w->outside_floats;
    room.weights = is_to_weights(call) ? room.lost + w->outside_floats : call->scratch;
    return room;
}

/* Converts a square of each point's weights from the stored layout, or its gradient to that. To the
 * input, channels and filters change places and the taps run backwards. */
static void convert_weights(const dpt_cpu_call *call, float *points, int64_t square)
{
    const struct winograd *w = call->state;
    const dpt_stencil *s = &w->s;
    int64_t row = square * LANES % w->rows;
    int64_t layer = row / (w->rows / s->size[0]);
    int64_t taps = s->size[0] * TAPS;
    bool turned = call->node->direction == DPT_TO_INPUT;
    dpt_matrix stored = {is_to_weights(call) ? call->outputs[0] : call->inputs[1], s->channels,
                         s->filters, turned ? taps * s->filters : 1,
                         turned ? 1 : taps * s->channels};
    stored = dpt_rows_of(stored, row % (w->rows / s->size[0]), LANES);
    stored = dpt_columns_of(stored, square * LANES / w->rows * LANES, LANES);
    _Alignas(64) float squares[TAPS][SQUARE];
    dpt_tile tile = {squares[0], 3L * SQUARE, SQUARE, .bottom = 3, .right = 3};
    dpt_tile_points place = {points + square * SQUARE, w->weight_stride, LANES};
    if (is_to_weights(call)) {
        dpt_points_to_weights(&tile, place);
    } else if (stored.rows * stored.columns < SQUARE) {
        memset(squares, 0, sizeof squares);
    }
    for (int64_t i = 0, tap = layer * TAPS; i < TAPS; i++, tap++) {
        dpt_matrix own = stored;
        own.data += turned ? (taps - 1 - tap) * s->filters : tap * s->channels;
        dpt_matrix copy = dpt_matrix_like(own, squares[i], LANES);
        dpt_matrix_copy(is_to_weights(call) ? own : copy, is_to_weights(call) ? copy : own);
    }
    if (!is_to_weights(call)) {
        dpt_weights_to_points(&tile, place);
    }
}

/* Where a tile starts in the output. */
struct place {
    int64_t sample, depth, top, left;
};

static struct place place_of(const struct winograd *w, int64_t index)
{
    int64_t stack = index / w->stack;
    int64_t row = stack / w->across;
    int64_t plane = row / w->down * w->stack + index % w->stack;
    return (struct place){.sample = plane / w->s.output[0],
                          .depth = plane % w->s.output[0],
                          .top = row % w->down * w->height,
                          .left = stack % w->across * w->width};
}

/* `margin` is what it has beyond the outputs. */
static inline dpt_tile tile_at(const struct winograd *w, float *image, const int64_t *size,
                               int64_t channels, struct place p, int margin)
{
    dpt_tile tile = {image,
                     size[2] * channels,
                     channels,
                     .top = (int)dpt_max(0, -p.top),
                     .bottom = (int)dpt_min(w->height + margin, size[1] - p.top),
                     .left = (int)dpt_max(0, -p.left),
                     .right = (int)dpt_min(w->width + margin, size[2] - p.left)};
    if (p.depth < 0 || p.depth >= size[0]) {
        tile.bottom = 0;
    } else {
        int64_t row = (p.sample * size[0] + p.depth) * size[1] + p.top + tile.top;
        tile.first += (row * size[2] + p.left + tile.left) * channels;
    }
    return tile;
}

static dpt_tile output_tile(const struct winograd *w, float *image, struct place place)
{
    return tile_at(w, image, w->s.output, w->s.filters, place, 0);
}

static dpt_tile input_tile(const struct winograd *w, float *image, struct place place,
                           int64_t layer)
{
    const dpt_stencil *s = &w->s;
    place.depth += layer - s->padding[0];
    place.top -= s->padding[1];
    place.left -= s->padding[2];
    return tile_at(w, image, s->input, s->channels, place, 2);
}

static dpt_tile_points output_points(const struct winograd *w, struct room room, int64_t tile)
{
    return (dpt_tile_points){room.outputs + tile * LANES, w->output_stride, w->block * LANES};
}

static int64_t layers_of_stack(const struct winograd *w)
{
    return w->stack + w->s.size[0] - 1;
}

/* Floats of each point's inputs for some whole stacks. */
static int64_t input_floats(const struct winograd *w, int64_t tiles)
{
    return tiles / w->stack * layers_of_stack(w) * (w->rows / w->s.size[0]);
}

static void load_inputs(const dpt_cpu_call *call, struct room room, dpt_range tiles)
{
    const struct winograd *w = call->state;
    float *next = room.inputs;
    for (int64_t i = 0; i < round_up(tiles.count, DPT_BLOCK_ROWS); i += w->stack) {
        /* The last tile fills the block up. */
        struct place place = place_of(w, tiles.first + dpt_min(i, tiles.count - 1));
        for (int64_t layer = 0; layer < layers_of_stack(w);
             layer++, next += w->rows / w->s.size[0]) {
            dpt_tile tile = input_tile(w, call->inputs[0], place, layer);
            tile.outside = room.zeros;
            dpt_inputs_to_points(&tile, (dpt_tile_points){next, w->input_stride, LANES});
        }
    }
}

/* Tiles are too scattered for the processor to foresee, but they pass through an image at an even
 * pace. This is the part of it that lies some planes and a row of tiles ahead of these. */
static dpt_floats image_ahead(const struct winograd *w, const float *image, const int64_t *size,
                              int64_t channels, dpt_range tiles, int64_t planes)
{
    int64_t total = w->s.samples * dpt_volume(size) * channels;
    int64_t each = dpt_divide_up(total, w->tiles);
    int64_t first = (int64_t)((double)total * (double)tiles.first / (double)w->tiles) +
                    (planes * size[1] + DPT_TILE_SIDE) * size[2] * channels;
    first = dpt_min(first, total);
    return (dpt_floats){image + first, dpt_min(each * tiles.count, total - first)};
}

/* Multiplies each point in turn, and meanwhile fetches the pixels that are needed next. */
static void multiply_points(const dpt_cpu_call *call, dpt_range tiles, const dpt_block *first)
{
    const struct winograd *w = call->state;
    const dpt_stencil *s = &w->s;
    bool sums = is_to_weights(call);
    dpt_range next = {tiles.first + tiles.count, tiles.count};
    dpt_floats images[] = {image_ahead(w, call->inputs[0], s->input, s->channels, next,
                                       layers_of_stack(w) - 1 - s->padding[0]),
                           image_ahead(w, sums ? call->inputs[1] : call->outputs[0], s->output,
                                       s->filters, sums ? next : tiles, w->stack - 1)};
    int64_t turns = points_of(w);
    int64_t of_inputs = dpt_min(turns - 1, 1 + turns * s->channels / (s->channels + s->filters));
    int64_t b_stride = sums ? w->output_stride : w->weight_stride;
    for (int64_t turn = 0, point = 0; turn < turns; turn++) {
        dpt_block block = *first;
        block.y += point * (sums ? w->weight_stride : w->output_stride);
        block.a += point * w->input_stride;
        block.b += point * b_stride;
        point = point_at(w, (turn + 1) % turns);
        block.ahead[0] = (dpt_floats){first->b + point * b_stride, b_stride};
        dpt_floats image = images[turn >= of_inputs];
        dpt_range part = turn < of_inputs
                             ? dpt_share(image.count, turn, of_inputs)
                             : dpt_share(image.count, turn - of_inputs, turns - of_inputs);
        block.ahead[1] = (dpt_floats){image.first + part.first, part.count};
        dpt_block_multiply(&block);
    }
}

static void convolve_block(const dpt_cpu_call *call, struct room room, dpt_range tiles)
{
    const struct winograd *w = call->state;
    multiply_points(call, tiles,
                    &(dpt_block){.rows = round_up(tiles.count, DPT_BLOCK_ROWS),
                                 .columns = w->columns,
                                 .depth = w->rows,
                                 .y = room.outputs,
                                 .a = room.inputs,
                                 .b = room.weights,
                                 .y_group = w->block * LANES,
                                 .b_group = w->rows * LANES,
                                 .a_band = input_floats(w, DPT_BLOCK_ROWS),
                                 .a_row = w->stack > 1 ? w->rows / w->s.size[0] : w->rows,
                                 .a_depth = 1});
    for (int64_t i = 0; i < tiles.count; i++) {
        dpt_tile tile = output_tile(w, call->outputs[0], place_of(w, tiles.first + i));
        tile.outside = room.lost;
        dpt_points_to_outputs(&tile, output_points(w, room, i));
    }
}

/* Sums the gradient of the weights over a block's tiles. */
static void correlate_block(const dpt_cpu_call *call, struct room room, dpt_range tiles, bool adds)
{
    const struct winograd *w = call->state;
    for (int64_t i = 0; i < tiles.count; i++) {
        dpt_tile tile = output_tile(w, call->inputs[1], place_of(w, tiles.first + i));
        tile.outside = room.zeros;
        dpt_outputs_to_points(&tile, output_points(w, room, i));
    }
    multiply_points(call, tiles,
                    &(dpt_block){.rows = w->rows,
                                 .columns = w->columns,
                                 .depth = tiles.count,
                                 .y = room.weights,
                                 .a = room.inputs,
                                 .b = room.outputs,
                                 .y_group = w->rows * LANES,
                                 .b_group = w->block * LANES,
                                 .a_band = DPT_BLOCK_ROWS,
                                 .a_row = 1,
                                 .a_depth = w->rows,
                                 .adds = adds});
}

static void run_stacks(const dpt_cpu_call *call, dpt_cpu_share share)
{
    const struct winograd *w = call->state;
    struct room room = room_of(call, share.thread);
    memset(room.zeros, 0, (size_t)w->outside_floats * sizeof *room.zeros);
    /* Points that are left out must add nothing. */
    float *sums = is_to_weights(call) ? room.weights : room.outputs;
    int64_t stride = is_to_weights(call) ? w->weight_stride : w->output_stride;
    for (int64_t point = 0; point < POINTS; point++) {
        if (point / DPT_TILE_SPAN >= w->height + 2 || point % DPT_TILE_SPAN >= w->width + 2) {
            memset(sums + point * stride, 0, (size_t)stride * sizeof *sums);
        }
    }
    int64_t end = share.end * w->stack;
    for (int64_t first = share.first * w->stack; first < end; first += w->block) {
        dpt_range tiles = {first, dpt_min(w->block, end - first)};
        load_inputs(call, room, tiles);
        if (is_to_weights(call)) {
            correlate_block(call, room, tiles, first > share.first * w->stack);
        } else {
            convolve_block(call, room, tiles);
        }
    }
}

static void add_square_of(const struct winograd *w, float *total, const float *part, int64_t square)
{
    for (int64_t at = square * SQUARE; at < POINTS * w->weight_stride; at += w->weight_stride) {
#pragma omp simd
        for (int64_t i = at; i < at + SQUARE; i++) {
            total[i] += part[i];
        }
    }
}

/* A thread owns some squares of every point. Their gradients are gathered in the first thread's
 * room, in the order of the threads. */
static void run_weights(const dpt_cpu_call *call, dpt_cpu_share share)
{
    const struct winograd *w = call->state;
    float *points = room_of(call, 0).weights;
    for (int64_t square = share.first; square < share.end; square++) {
        for (int other = 1; is_to_weights(call) && other < w->threads; other++) {
            add_square_of(w, points, room_of(call, other).weights, square);
        }
        convert_weights(call, points, square);
    }
}

static dpt_error *run(const dpt_cpu_call *call)
{
    const struct winograd *w = call->state;
    int64_t squares = w->rows * w->columns / SQUARE;
    if (is_to_weights(call)) {
        dpt_cpu_share_out(call, w->threads, w->tiles / w->stack, run_stacks);
        dpt_cpu_share_out(call, w->threads, squares, run_weights);
    } else {
        dpt_cpu_share_out(call, w->threads, squares, run_weights);
        dpt_cpu_share_out(call, w->threads, w->tiles / w->stack, run_stacks);
    }
    return NULL;
}

static dpt_stencil turn_round(dpt_stencil s)
{
    dpt_stencil turned = s;
    turned.channels = s.filters;
    turned.filters = s.channels;
    for (int axis = 0; axis < 3; axis++) {
        turned.input[axis] = s.output[axis];
        turned.output[axis] = s.input[axis];
        turned.padding[axis] = s.size[axis] - 1 - s.padding[axis];
    }
    return turned;
}

static dpt_error *prepare(dpt_cpu_call *call)
{
    struct winograd *w;
    const dpt_node *node = call->node;
    DPT_TRY(DPT_NEW(call->graph->pool, w, 1));
    call->state = w;
    w->s = node->direction == DPT_TO_INPUT ? turn_round(node->stencil) : node->stencil;
    w->down = dpt_divide_up(w->s.output[1], DPT_TILE_SIDE);
    w->across = dpt_divide_up(w->s.output[2], DPT_TILE_SIDE);
    w->height = side_for(w->s.output[1]);
    w->width = side_for(w->s.output[2]);
    w->tiles = tiles_of(&w->s);
    /* To the weights the tiles are the depth of the product, which has no bands. */
    bool stacks = !is_to_weights(call) && w->s.size[0] > 1 && w->s.output[0] % DPT_BLOCK_ROWS == 0;
    w->stack = stacks ? DPT_BLOCK_ROWS : 1;
    w->rows = w->s.size[0] * round_up(w->s.channels, LANES);
    w->columns = round_up(w->s.filters, LANES);
    /* No thread is without tiles, so each writes all of its part of a gradient. */
    w->threads = (int)dpt_min(call->team->threads, dpt_divide_up(w->tiles, 2L * DPT_BLOCK_ROWS));
    int64_t share = dpt_divide_up(w->tiles, w->threads);
    int64_t most = dpt_max(LEAST_TILES, BLOCK_FLOATS / POINTS / (w->rows + w->columns));
    w->block = round_up(dpt_divide_up(share, dpt_divide_up(share, most)), DPT_BLOCK_ROWS);
    /* One line more, or all points would compete for one set of the cache. */
    w->weight_stride = w->rows * w->columns + LANES;
    w->input_stride = input_floats(w, w->block) + LANES;
    w->output_stride = w->block * w->columns + LANES;
    w->outside_floats = DPT_TILE_SPAN * round_up(dpt_max(w->s.channels, w->s.filters), LANES);
    w->each = POINTS * (w->input_stride + w->output_stride) + 2 * w->outside_floats;
    if (is_to_weights(call)) {
        w->each += POINTS * w->weight_stride;
    } else {
        w->shared = POINTS * w->weight_stride;
    }
    call->scratch_count = w->shared + w->threads * w->each;
    return NULL;
}

const dpt_cpu_kernel dpt_cpu_winograd = {.prepare = prepare, .run = run};
