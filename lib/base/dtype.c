#include "base/dtype.h"

#include <math.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "stored arrays are used in place, which needs a little-endian processor"
#endif

const dpt_dtype_info dpt_dtypes[DPT_DTYPE_COUNT] = {
    [DPT_F32] = {"F32", 'f', 4},   [DPT_F64] = {"F64", 'f', 8}, [DPT_F16] = {"F16", 'f', 2},
    [DPT_BF16] = {"BF16", 'f', 2}, [DPT_I8] = {"I8", 'i', 1},   [DPT_I16] = {"I16", 'i', 2},
    [DPT_I32] = {"I32", 'i', 4},   [DPT_I64] = {"I64", 'i', 8}, [DPT_U8] = {"U8", 'u', 1},
    [DPT_U16] = {"U16", 'u', 2},   [DPT_U32] = {"U32", 'u', 4}, [DPT_U64] = {"U64", 'u', 8},
    [DPT_BOOL] = {"BOOL", 'b', 1},
};

bool dpt_dtype_from_name(const char *name, dpt_dtype *dtype)
{
    for (int i = 0; i < DPT_DTYPE_COUNT; i++) {
        if (strcmp(dpt_dtypes[i].name, name) == 0) {
            *dtype = (dpt_dtype)i;
            return true;
        }
    }
    return false;
}

bool dpt_dtype_from_kind(char kind, size_t size, dpt_dtype *dtype)
{
    for (int i = 0; i < DPT_DTYPE_COUNT; i++) {
        if (dpt_dtypes[i].kind == kind && dpt_dtypes[i].size == size) {
            *dtype = (dpt_dtype)i;
            return true;
        }
    }
    return false;
}

static bool fits_float(dpt_dtype dtype)
{
    return dtype == DPT_F32 || dpt_dtype_size(dtype) <= 2;
}

static size_t signed_size(dpt_dtype dtype)
{
    return dpt_dtype_size(dtype) * (dpt_dtypes[dtype].kind == 'u' ? 2 : 1);
}

dpt_dtype dpt_dtype_promote(dpt_dtype a, dpt_dtype b)
{
    if (a == b) {
        return a;
    }
    if (!dpt_dtype_is_float(a) && !dpt_dtype_is_float(b) && a != DPT_U64 && b != DPT_U64) {
        size_t size = signed_size(a) > signed_size(b) ? signed_size(a) : signed_size(b);
        return size <= 2 ? DPT_I16 : size == 4 ? DPT_I32 : DPT_I64;
    }
    return fits_float(a) && fits_float(b) ? DPT_F32 : DPT_F64;
}

static float from_half(uint16_t bits)
{
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    float magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                      : exponent == 0 ? ldexpf((float)fraction, -24)
                                      : ldexpf((float)(fraction + 1024), exponent - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

static float from_bfloat(uint16_t bits)
{
    uint32_t widened = (uint32_t)bits << 16;
    float value;
    memcpy(&value, &widened, sizeof value);
    return value;
}

#define CONVERT_CASE(dtype, From, To, expression)                                                  \
    case dtype:                                                                                    \
        for (int64_t i = 0; i < count; i++) {                                                      \
            From value;                                                                            \
            memcpy(&value, source + i * (int64_t)sizeof value, sizeof value);                      \
            To converted = (To)(expression);                                                       \
            memcpy(target + i * (int64_t)sizeof converted, &converted, sizeof converted);          \
        }                                                                                          \
        break;

#define DEFINE_CONVERSION(name, To)                                                                \
    static void name(char *restrict target, dpt_dtype from, const char *restrict source,           \
                     int64_t count)                                                                \
    {                                                                                              \
        switch (from) {                                                                            \
            CONVERT_CASE(DPT_F32, float, To, value)                                                \
            CONVERT_CASE(DPT_F64, double, To, value)                                               \
            CONVERT_CASE(DPT_F16, uint16_t, To, from_half(value))                                  \
            CONVERT_CASE(DPT_BF16, uint16_t, To, from_bfloat(value))                               \
            CONVERT_CASE(DPT_I8, int8_t, To, value)                                                \
            CONVERT_CASE(DPT_I16, int16_t, To, value)                                              \
            CONVERT_CASE(DPT_I32, int32_t, To, value)                                              \
            CONVERT_CASE(DPT_I64, int64_t, To, value)                                              \
            CONVERT_CASE(DPT_U8, uint8_t, To, value)                                               \
            CONVERT_CASE(DPT_U16, uint16_t, To, value)                                             \
            CONVERT_CASE(DPT_U32, uint32_t, To, value)                                             \
            CONVERT_CASE(DPT_U64, uint64_t, To, value)                                             \
            CONVERT_CASE(DPT_BOOL, uint8_t, To, value != 0)                                        \
        case DPT_DTYPE_COUNT:                                                                      \
            break;                                                                                 \
        }                                                                                          \
    }

DEFINE_CONVERSION(to_floats, float)
DEFINE_CONVERSION(to_doubles, double)
DEFINE_CONVERSION(to_shorts, int16_t)
DEFINE_CONVERSION(to_ints, int32_t)
DEFINE_CONVERSION(to_integers, int64_t)

void dpt_convert(dpt_dtype to, void *target, dpt_dtype from, const void *source, int64_t count)
{
    if (count == 0) {
        return;
    }
    if (to == from) {
        memcpy(target, source, (size_t)count * dpt_dtype_size(to));
    } else if (to == DPT_F32) {
        to_floats(target, from, source, count);
    } else if (to == DPT_F64) {
        to_doubles(target, from, source, count);
    } else if (to == DPT_I16) {
        to_shorts(target, from, source, count);
    } else if (to == DPT_I32) {
        to_ints(target, from, source, count);
    } else {
        to_integers(target, from, source, count);
    }
}

double dpt_element(dpt_dtype dtype, const void *array, int64_t index)
{
    double value = 0;
    to_doubles((char *)&value, dtype, (const char *)array + (size_t)index * dpt_dtype_size(dtype),
               1);
    return value;
}

void dpt_swap_bytes(void *array, size_t element_size, int64_t count)
{
    uint8_t *element = array;
    for (int64_t i = 0; element_size > 1 && i < count; i++, element += element_size) {
        for (size_t low = 0, high = element_size - 1; low < high; low++, high--) {
            uint8_t kept = element[low];
            element[low] = element[high];
            element[high] = kept;
        }
    }
}
