#include "config.h"

#include "format/inflate.h"

#include "base/shape.h"

/* Both libraries count in 32 bits. */
enum { LARGEST_PIECE = 1 << 30 };

#ifdef HAVE_ISAL
#include <isa-l/igzip_lib.h>

struct dpt_inflater {
    struct inflate_state stream;
    dpt_wrapping wrapping;
    struct isal_gzip_header header;
    bool is_past_header;
};

dpt_error *dpt_inflater_open(dpt_pool *pool, dpt_wrapping wrapping, dpt_inflater **inflater)
{
    DPT_TRY(DPT_NEW(pool, *inflater, 1));
    (*inflater)->wrapping = wrapping;
    dpt_inflater_reset(*inflater);
    return NULL;
}

void dpt_inflater_reset(dpt_inflater *inflater)
{
    isal_inflate_init(&inflater->stream);
    inflater->stream.crc_flag =
        inflater->wrapping == DPT_GZIP_WRAPPED ? ISAL_GZIP_NO_HDR_VER : ISAL_ZLIB;
    inflater->header = (struct isal_gzip_header){0};
    inflater->is_past_header = inflater->wrapping != DPT_GZIP_WRAPPED;
}

bool dpt_inflater_ended(const dpt_inflater *inflater)
{
    return inflater->stream.block_state == ISAL_BLOCK_FINISH;
}

/* Returns the reason for a failure. */
static const char *advance(dpt_inflater *inflater)
{
    /* Left to itself, ISA-L forgets the flags of a header that comes in two pieces. */
    if (!inflater->is_past_header) {
        int found = isal_read_gzip_header(&inflater->stream, &inflater->header);
        if (found != ISAL_DECOMP_OK) {
            return found == ISAL_END_INPUT ? NULL : "it has no gzip header";
        }
        inflater->is_past_header = true;
    }
    int status = isal_inflate(&inflater->stream);
    if (status == ISAL_DECOMP_OK) {
        return NULL;
    }
    return status == ISAL_INCORRECT_CHECKSUM ? "its checksum is wrong" : "it is not deflated data";
}

#else
#include <zlib.h>

struct dpt_inflater {
    z_stream stream;
    bool ended;
};

static void release(void *stream)
{
    inflateEnd(stream);
}

dpt_error *dpt_inflater_open(dpt_pool *pool, dpt_wrapping wrapping, dpt_inflater **inflater)
{
    DPT_TRY(DPT_NEW(pool, *inflater, 1));
    z_stream *stream = &(*inflater)->stream;
    if (inflateInit2(stream, MAX_WBITS + (wrapping == DPT_GZIP_WRAPPED ? 16 : 0)) != Z_OK) {
        return dpt_fail("out of memory while unpacking");
    }
    return dpt_pool_defer(pool, release, stream);
}

void dpt_inflater_reset(dpt_inflater *inflater)
{
    inflateReset(&inflater->stream);
    inflater->ended = false;
}

bool dpt_inflater_ended(const dpt_inflater *inflater)
{
    return inflater->ended;
}

static const char *advance(dpt_inflater *inflater)
{
    int status = inflate(&inflater->stream, Z_NO_FLUSH);
    inflater->ended = status == Z_STREAM_END;
    if (status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR) {
        return NULL;
    }
    return inflater->stream.msg ? inflater->stream.msg : zError(status);
}
#endif

dpt_error *dpt_inflate(dpt_inflater *inflater, dpt_bytes *packed, uint8_t *plain, size_t size,
                       size_t *done)
{
    for (bool moves = true; moves && !dpt_inflater_ended(inflater);) {
        uint32_t offered = (uint32_t)dpt_min((int64_t)packed->size, LARGEST_PIECE);
        uint32_t room = (uint32_t)dpt_min((int64_t)(size - *done), LARGEST_PIECE);
        inflater->stream.next_in = (uint8_t *)packed->data;
        inflater->stream.avail_in = offered;
        inflater->stream.next_out = plain + *done;
        inflater->stream.avail_out = room;
        const char *reason = advance(inflater);
        size_t taken = offered - inflater->stream.avail_in;
        size_t given = room - inflater->stream.avail_out;
        *packed = (dpt_bytes){packed->data + taken, packed->size - taken};
        *done += given;
        if (reason) {
            return dpt_fail("%s", reason);
        }
        moves = (taken || given) && *done < size;
    }
    return NULL;
}

dpt_error *dpt_inflate_whole(dpt_inflater *inflater, dpt_bytes packed, uint8_t *plain, size_t size)
{
    size_t done = 0;
    size_t excess = 0;
    dpt_inflater_reset(inflater);
    DPT_TRY(dpt_inflate(inflater, &packed, plain, size, &done));
    DPT_TRY(dpt_inflate(inflater, &packed, &(uint8_t){0}, 1, &excess));
    return done == size && !excess && dpt_inflater_ended(inflater)
               ? NULL
               : dpt_fail("it does not unpack to %zu bytes", size);
}
