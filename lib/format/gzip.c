#include "config.h"

#include "format/gzip.h"

#include "base/shape.h"
#include "format/inflate.h"

#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#ifdef HAVE_ISAL
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#endif

enum {
    MEMBER_BYTES = 2 << 20,
    MEMBER_ROOM = MEMBER_BYTES + MEMBER_BYTES / 4,
    GZIP_WINDOW = 16 + MAX_WBITS,
    BEST_RATIO = 1032, /* deflate's limit */
};

struct member {
    uint8_t *data;
    size_t size; /* 0 after a failure */
};

#ifdef HAVE_ISAL
/* It shrinks floats as much as zlib's Huffman codes do, several times as fast. */
static dpt_error *compress_with_isal(dpt_bytes plain, struct member *member)
{
    DPT_SCOPED_POOL(scratch);
    struct isal_zstream *stream;
    DPT_TRY(DPT_NEW(scratch, stream, 1));
    isal_deflate_stateless_init(stream);
    stream->gzip_flag = IGZIP_GZIP;
    stream->level = 1;
    stream->level_buf_size = ISAL_DEF_LVL1_DEFAULT;
    DPT_TRY(DPT_NEW(scratch, stream->level_buf, stream->level_buf_size));
    stream->next_in = (uint8_t *)plain.data;
    stream->avail_in = (uint32_t)plain.size;
    stream->end_of_stream = 1;
    stream->next_out = member->data;
    stream->avail_out = MEMBER_ROOM;
    member->size = isal_deflate_stateless(stream) == COMP_OK ? stream->total_out : 0;
    return NULL;
}
#endif

static void compress_member(dpt_bytes plain, dpt_compression compression, struct member *member)
{
    member->size = 0;
#ifdef HAVE_ISAL
    if (compression == DPT_COMPRESS_FAST) {
        dpt_error_free(compress_with_isal(plain, member));
        return;
    }
#endif
    z_stream stream = {0};
    int level = compression == DPT_COMPRESS_NONE ? Z_NO_COMPRESSION : Z_DEFAULT_COMPRESSION;
    int strategy = compression == DPT_COMPRESS_FAST ? Z_HUFFMAN_ONLY : Z_DEFAULT_STRATEGY;
    if (deflateInit2(&stream, level, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL, strategy) != Z_OK) {
        return;
    }
    stream.next_in = plain.data;
    stream.avail_in = (uInt)plain.size;
    stream.next_out = member->data;
    stream.avail_out = MEMBER_ROOM;
    if (deflate(&stream, Z_FINISH) == Z_STREAM_END) {
        member->size = stream.total_out;
    }
    deflateEnd(&stream);
}

dpt_error *dpt_gzip_evenly(dpt_bytes plain, int64_t count, dpt_compression compression, int threads,
                           dpt_emit *emit, void *context)
{
    DPT_SCOPED_POOL(scratch);
    threads = (int)dpt_min(threads, count);
    struct member *members;
    DPT_TRY(DPT_NEW(scratch, members, threads));
    for (int i = 0; i < threads; i++) {
        DPT_TRY(DPT_NEW(scratch, members[i].data, MEMBER_ROOM));
    }
    for (int64_t first = 0; first < count; first += threads) {
        int together = (int)dpt_min(threads, count - first);
#pragma omp parallel for num_threads(threads) if (together > 1)
        for (int i = 0; i < together; i++) {
            dpt_range own = dpt_share((int64_t)plain.size, first + i, count);
            compress_member((dpt_bytes){plain.data + own.first, (size_t)own.count}, compression,
                            &members[i]);
        }
        for (int i = 0; i < together; i++) {
            if (members[i].size == 0) {
                return dpt_fail("out of memory while compressing");
            }
            DPT_TRY(emit(context, members[i].data, members[i].size));
        }
    }
    return NULL;
}

dpt_error *dpt_gzip(dpt_bytes plain, dpt_compression compression, int threads, dpt_emit *emit,
                    void *context)
{
    int64_t count = dpt_max(1, dpt_divide_up((int64_t)plain.size, MEMBER_BYTES));
    return dpt_gzip_evenly(plain, count, compression, threads, emit, context);
}

bool dpt_is_gzip(dpt_bytes bytes)
{
    return bytes.size >= 3 && memcmp(bytes.data, "\x1F\x8B\x08", 3) == 0;
}

struct dpt_gunzip {
    dpt_inflater *inflater;
    dpt_bytes packed, rest;
};

dpt_error *dpt_gunzip_open(dpt_pool *pool, dpt_bytes packed, dpt_gunzip **reader)
{
    DPT_TRY(DPT_NEW(pool, *reader, 1));
    **reader = (dpt_gunzip){.packed = packed, .rest = packed};
    return dpt_inflater_open(pool, DPT_GZIP_WRAPPED, &(*reader)->inflater);
}

static dpt_error *read_at_most(dpt_gunzip *reader, uint8_t *plain, size_t size, size_t *got)
{
    for (*got = 0; *got < size && (reader->rest.size || !dpt_inflater_ended(reader->inflater));) {
        if (dpt_inflater_ended(reader->inflater)) {
            dpt_inflater_reset(reader->inflater);
        }
        dpt_error *error = dpt_inflate(reader->inflater, &reader->rest, plain, size, got);
        DPT_TRY(
            dpt_context(error, "damaged near byte %zu", reader->packed.size - reader->rest.size));
        if (*got < size && !dpt_inflater_ended(reader->inflater)) {
            return dpt_fail("cut short");
        }
    }
    return NULL;
}

dpt_error *dpt_gunzip_read(dpt_gunzip *reader, uint8_t *plain, size_t size)
{
    size_t got;
    DPT_TRY(read_at_most(reader, plain, size, &got));
    return got == size ? NULL : dpt_fail("cut short");
}

dpt_error *dpt_gunzip_finish(dpt_gunzip *reader)
{
    uint8_t extra;
    size_t got;
    DPT_TRY(read_at_most(reader, &extra, 1, &got));
    return got == 0 ? NULL : dpt_fail("damaged: it holds more than its header says");
}

dpt_error *dpt_gunzip_expect(const dpt_gunzip *reader, size_t size)
{
    if (size / BEST_RATIO > reader->packed.size) {
        return dpt_fail("cut short: %zu bytes cannot unpack to %zu", reader->packed.size, size);
    }
    return NULL;
}

uint32_t dpt_crc32(dpt_bytes bytes)
{
#ifdef HAVE_ISAL
    return crc32_gzip_refl(0, bytes.data, bytes.size);
#else
    return (uint32_t)crc32_z(0, bytes.data, bytes.size);
#endif
}
