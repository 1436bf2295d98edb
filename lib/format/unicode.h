/* Turns the UTF-16 and UTF-32 that some editors and spreadsheets save into UTF-8. */
#ifndef DPT_FORMAT_UNICODE_H
#define DPT_FORMAT_UNICODE_H

#include "base/pool.h"

typedef struct dpt_decoder dpt_decoder;

/* Tells the encoding by the first four bytes, and gives NULL for a text that needs no decoder. It
 * moves `start` past a byte order mark, also UTF-8's. */
DPT_CHECKED dpt_error *dpt_decoder_open(dpt_pool *pool, dpt_bytes *start, dpt_decoder **decoder);

/* Appends the UTF-8 of a piece of the text, and leaves in `wide` a character that is cut off. */
DPT_CHECKED dpt_error *dpt_decode(dpt_decoder *decoder, dpt_bytes *wide, bool is_last,
                                  dpt_buffer *text);

#endif
