/* No damage to a stored file may pass unnoticed, or make its reader leave its memory. */
#include "format/gzip.h"
#include "format/npy.h"
#include "format/safetensors.h"
#include "unit.h"

static const float numbers[] = {1, 2, 3, 4, 5, 6};

static dpt_error *append(void *buffer, const void *data, size_t size)
{
    return dpt_buffer_add(buffer, data, size);
}

static dpt_bytes compress(dpt_pool *pool, dpt_bytes plain, dpt_compression compression, int threads)
{
    dpt_buffer packed = {.pool = pool};
    assert_ok(dpt_gzip(plain, compression, threads, append, &packed));
    return dpt_buffer_bytes(&packed);
}

static dpt_bytes small_file(dpt_pool *pool)
{
    dpt_safetensors file = {0};
    uint8_t *image;
    assert_ok(
        dpt_safetensors_add(pool, &file, (dpt_array){"a", DPT_F32, DPT_SHAPE(2, 3), numbers, 0}));
    assert_ok(dpt_safetensors_build(pool, &file, &image));
    return (dpt_bytes){image, file.size};
}

/* An exact copy, so that the sanitizers see a read past its end. */
static uint8_t *copy_of(dpt_pool *pool, dpt_bytes bytes)
{
    uint8_t *copy;
    assert_ok(DPT_NEW(pool, copy, bytes.size));
    memcpy(copy, bytes.data, bytes.size);
    return copy;
}

static void every_cut_is_noticed(void **state)
{
    (void)state;
    DPT_SCOPED_POOL(pool);
    dpt_bytes plain = small_file(pool);
    const dpt_bytes files[] = {plain, compress(pool, plain, DPT_COMPRESS_FAST, 1)};
    for (int i = 0; i < DPT_COUNT(files); i++) {
        dpt_safetensors file;
        assert_ok(dpt_safetensors_unpack(pool, files[i], &file));
        assert_memory_equal(file.arrays[0].data, numbers, sizeof numbers);
        for (dpt_bytes cut = {files[i].data, 0}; cut.size < files[i].size; cut.size++) {
            assert_fails(
                dpt_safetensors_unpack(pool, (dpt_bytes){copy_of(pool, cut), cut.size}, &file), "");
        }
    }
}

/* gzip's own header has a few bytes that mean nothing. */
static void no_flipped_bit_changes_a_value_unnoticed(void **state)
{
    (void)state;
    DPT_SCOPED_POOL(pool);
    dpt_bytes packed = compress(pool, small_file(pool), DPT_COMPRESS_NONE, 1);
    for (size_t bit = 0; bit < 8 * packed.size; bit++) {
        DPT_SCOPED_POOL(scratch);
        uint8_t *damaged = copy_of(scratch, packed);
        damaged[bit / 8] ^= 1U << bit % 8;
        dpt_safetensors file;
        dpt_error *error =
            dpt_safetensors_unpack(scratch, (dpt_bytes){damaged, packed.size}, &file);
        if (!error) {
            assert_string_equal(file.arrays[0].name, "a");
            assert_memory_equal(file.arrays[0].data, numbers, sizeof numbers);
        }
        dpt_error_free(error);
    }
}

static void gzip_is_the_same_on_any_number_of_threads(void **state)
{
    (void)state;
    DPT_SCOPED_POOL(pool);
    enum { SIZE = 9000001 };
    uint8_t *plain;
    uint8_t *unpacked;
    assert_ok(DPT_NEW(pool, plain, SIZE));
    assert_ok(DPT_NEW(pool, unpacked, SIZE));
    for (size_t i = 0; i < SIZE; i++) {
        plain[i] = (uint8_t)(i * i >> 9);
    }
    dpt_bytes one = compress(pool, (dpt_bytes){plain, SIZE}, DPT_COMPRESS_FAST, 1);
    dpt_bytes three = compress(pool, (dpt_bytes){plain, SIZE}, DPT_COMPRESS_FAST, 3);
    assert_int_equal(one.size, three.size);
    assert_memory_equal(one.data, three.data, one.size);
    dpt_gunzip *reader;
    assert_ok(dpt_gunzip_open(pool, three, &reader));
    assert_ok(dpt_gunzip_read(reader, unpacked, SIZE));
    assert_ok(dpt_gunzip_finish(reader));
    assert_memory_equal(plain, unpacked, SIZE);
}

static void a_header_cannot_claim_more_than_is_there(void **state)
{
    (void)state;
    static const char *const headers[] = {
        "{\"a\":{\"dtype\":\"F32\",\"shape\":[4611686018427387904,4],\"data_offsets\":[0,0]}}",
        "{\"a\":{\"dtype\":\"F32\",\"shape\":[-1],\"data_offsets\":[0,0]}}",
        "{\"a\":{\"dtype\":\"U8\",\"shape\":[1000000000000],\"data_offsets\":[0,1000000000000]}}",
        "{\"a\":{\"dtype\":\"U8\",\"shape\":[0],\"data_offsets\":[8,8]}}",
    };
    for (int i = 0; i < DPT_COUNT(headers); i++) {
        DPT_SCOPED_POOL(pool);
        dpt_buffer plain = {.pool = pool};
        uint64_t length = strlen(headers[i]);
        dpt_safetensors file;
        assert_ok(dpt_buffer_add(&plain, &length, sizeof length));
        assert_ok(dpt_buffer_add(&plain, headers[i], length));
        assert_fails(dpt_safetensors_unpack(pool, dpt_buffer_bytes(&plain), &file), "");
        assert_fails(
            dpt_safetensors_unpack(
                pool, compress(pool, dpt_buffer_bytes(&plain), DPT_COMPRESS_FAST, 1), &file),
            "");
    }
}

static void an_npy_file_must_be_whole(void **state)
{
    (void)state;
    DPT_SCOPED_POOL(pool);
    dpt_buffer file = {.pool = pool};
    dpt_npy npy;
    assert_ok(dpt_npy_header(&file, DPT_F32, DPT_SHAPE(2, 3)));
    assert_ok(dpt_buffer_add(&file, numbers, sizeof numbers));
    assert_ok(dpt_npy_parse(dpt_buffer_bytes(&file), file.size, &npy));
    assert_true(dpt_shape_equal(npy.shape, DPT_SHAPE(2, 3)) &&
                npy.data_offset == file.size - sizeof numbers);
    for (dpt_bytes cut = {(uint8_t *)file.data, 0}; cut.size < file.size; cut.size++) {
        assert_fails(dpt_npy_parse((dpt_bytes){copy_of(pool, cut), cut.size}, cut.size, &npy), "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cut_is_noticed),
        cmocka_unit_test(no_flipped_bit_changes_a_value_unnoticed),
        cmocka_unit_test(gzip_is_the_same_on_any_number_of_threads),
        cmocka_unit_test(a_header_cannot_claim_more_than_is_there),
        cmocka_unit_test(an_npy_file_must_be_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
