/* Convolution as one product. It can do any layer, and suits those whose weights outweigh their
 * images, because it never has to rearrange the weights. */
#include "backend/cpu/kernel.h"
#include "backend/cpu/stencil.h"
#include "backend/formulas.h"

#include <string.h>

struct unfolded {
    dpt_node node;
    dpt_cpu_call product;
    int64_t row_floats; /* of the scratch memory; the product has what follows */
    int threads;
    dpt_tap_place *places; /* a list for each thread */
};

/* Copies the image into the rows, or with `back` adds the rows up into the image. */
static void unfold_sample(const dpt_stencil *s, bool back, float *image, float *rows,
                          dpt_tap_place *places)
{
    int64_t taps = dpt_volume(s->size);
    int64_t channels = s->channels;
    int64_t each = channels / s->groups;
    if (back) {
        memset(image, 0, (size_t)(dpt_volume(s->input) * channels) * sizeof *image);
    }
    for (int64_t output = 0; output < dpt_volume(s->output); output++, rows += channels * taps) {
        int64_t count = dpt_list_taps(s, output, places);
        if (!back && count < taps) {
            memset(rows, 0, (size_t)(channels * taps) * sizeof *rows);
        }
        for (const dpt_tap_place *place = places; place < places + count; place++) {
            for (int64_t group = 0; group < s->groups; group++) {
                float *pixel = image + place->position * channels + group * each;
                float *entries = rows + (group * taps + place->tap) * each;
                if (!back) {
                    memcpy(entries, pixel, (size_t)each * sizeof *entries);
                    continue;
                }
#pragma omp simd
                for (int64_t c = 0; c < each; c++) {
                    pixel[c] += entries[c];
                }
            }
        }
    }
}

static void unfold(const dpt_cpu_call *call, dpt_cpu_share share)
{
    const struct unfolded *unfolded = call->state;
    const dpt_stencil *s = &call->node->stencil;
    int64_t taps = dpt_volume(s->size);
    bool back = call->node->direction == DPT_TO_INPUT;
    float *images = back ? call->outputs[0] : call->inputs[0];
    for (int64_t sample = share.first; sample < share.end; sample++) {
        unfold_sample(s, back, images + sample * dpt_volume(s->input) * s->channels,
                      call->scratch + sample * dpt_volume(s->output) * s->channels * taps,
                      unfolded->places + share.thread * taps);
    }
}

static dpt_error *run(const dpt_cpu_call *call)
{
    struct unfolded *unfolded = call->state;
    dpt_cpu_call *product = &unfolded->product;
    dpt_direction direction = call->node->direction;
    if (direction != DPT_TO_INPUT) {
        dpt_cpu_share_out(call, unfolded->threads, call->node->stencil.samples, unfold);
    }
    product->inputs[0] =
        direction == DPT_FORWARD ? call->scratch : call->inputs[direction == DPT_TO_WEIGHTS];
    product->inputs[1] = direction == DPT_TO_WEIGHTS ? call->scratch : call->inputs[1];
    product->outputs[0] = direction == DPT_TO_INPUT ? call->scratch : call->outputs[0];
    product->scratch = call->scratch + unfolded->row_floats;
    DPT_TRY(product->kernel->run(product));
    if (direction == DPT_TO_INPUT) {
        dpt_cpu_share_out(call, unfolded->threads, call->node->stencil.samples, unfold);
    }
    return NULL;
}

static dpt_error *prepare(dpt_cpu_call *call)
{
    const dpt_stencil *s = &call->node->stencil;
    int64_t rows = s->samples * dpt_volume(s->output);
    int64_t width = s->channels * dpt_volume(s->size);
    struct unfolded *unfolded;
    DPT_TRY(dpt_shape_check(DPT_SHAPE(rows, width)));
    DPT_TRY(DPT_NEW(call->graph->pool, unfolded, 1));
    call->state = unfolded;
    unfolded->row_floats = dpt_padded(rows * width);
    unfolded->threads = dpt_cpu_threads(call, rows * width);
    DPT_TRY(DPT_NEW(call->graph->pool, unfolded->places, unfolded->threads * dpt_volume(s->size)));
    unfolded->node = (dpt_node){.op = DPT_MATMUL,
                                .input_count = 2,
                                .output_count = 1,
                                .matmul = dpt_unfolded_product(s, call->node->direction)};
    DPT_TRY(dpt_cpu_prepare_inner(call, &unfolded->node, &unfolded->product));
    call->scratch_count = unfolded->row_floats + unfolded->product.scratch_count;
    return NULL;
}

const dpt_cpu_kernel dpt_cpu_convolution = {.prepare = prepare, .run = run};
