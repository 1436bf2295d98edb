#include "format/unicode.h"

#include <errno.h>
#include <iconv.h>

struct dpt_decoder {
    const char *name;
    iconv_t converter;
};

/* In a sign, '?' stands for any ASCII character but zero. */
static const struct encoding {
    const char *name, *sign;
    size_t size;
    bool is_mark;
} encodings[] = {
    {NULL, "\xEF\xBB\xBF", 3, true},       {"UTF-32LE", "\xFF\xFE\0\0", 4, true},
    {"UTF-32BE", "\0\0\xFE\xFF", 4, true}, {"UTF-16LE", "\xFF\xFE", 2, true},
    {"UTF-16BE", "\xFE\xFF", 2, true},     {"UTF-16LE", "?\0?\0", 4, false},
    {"UTF-16BE", "\0?\0?", 4, false},
};

static bool has_sign(dpt_bytes start, const struct encoding *encoding)
{
    bool fits = start.size >= encoding->size;
    for (size_t i = 0; fits && i < encoding->size; i++) {
        fits = encoding->sign[i] == '?' ? start.data[i] > 0 && start.data[i] < 0x80
                                        : start.data[i] == (uint8_t)encoding->sign[i];
    }
    return fits;
}

static void release(void *resource)
{
    iconv_close(((dpt_decoder *)resource)->converter);
}

dpt_error *dpt_decoder_open(dpt_pool *pool, dpt_bytes *start, dpt_decoder **decoder)
{
    const struct encoding *encoding = encodings;
    *decoder = NULL;
    while (!has_sign(*start, encoding)) {
        if (++encoding == encodings + DPT_COUNT(encodings)) {
            return NULL;
        }
    }
    if (encoding->is_mark) {
        *start = (dpt_bytes){start->data + encoding->size, start->size - encoding->size};
    }
    if (!encoding->name) {
        return NULL;
    }
    DPT_TRY(DPT_NEW(pool, *decoder, 1));
    **decoder = (dpt_decoder){encoding->name, iconv_open("UTF-8", encoding->name)};
    if ((intptr_t)(*decoder)->converter == -1) {
        return dpt_fail_system("cannot read %s; save it as UTF-8", encoding->name);
    }
    return dpt_pool_defer(pool, release, *decoder);
}

dpt_error *dpt_decode(dpt_decoder *decoder, dpt_bytes *wide, bool is_last, dpt_buffer *text)
{
    size_t room = 2 * wide->size;
    DPT_TRY(DPT_RESERVE(text->pool, text->data, text->size + room + 1));
    char *from = (char *)wide->data;
    char *to = text->data + text->size;
    bool failed = wide->size &&
                  iconv(decoder->converter, &from, &wide->size, &to, &room) == (size_t)-1 &&
                  (errno != EINVAL || is_last);
    wide->data = (const uint8_t *)from;
    text->size = (size_t)(to - text->data);
    *to = '\0';
    return failed ? dpt_fail("it starts as %s text, but is damaged or cut short", decoder->name)
                  : NULL;
}
