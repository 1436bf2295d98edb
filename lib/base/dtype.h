/* Element types of stored arrays, and conversion between them. Data need not be aligned. */
#ifndef DPT_BASE_DTYPE_H
#define DPT_BASE_DTYPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum dpt_dtype {
    DPT_F32,
    DPT_F64,
    DPT_F16,
    DPT_BF16,
    DPT_I8,
    DPT_I16,
    DPT_I32,
    DPT_I64,
    DPT_U8,
    DPT_U16,
    DPT_U32,
    DPT_U64,
    DPT_BOOL,
    DPT_DTYPE_COUNT
} dpt_dtype;

typedef struct dpt_dtype_info {
    const char *name; /* as in safetensors */
    char kind;        /* as in NumPy: f, i, u or b */
    size_t size;
} dpt_dtype_info;

extern const dpt_dtype_info dpt_dtypes[DPT_DTYPE_COUNT];

static inline size_t dpt_dtype_size(dpt_dtype dtype)
{
    return dpt_dtypes[dtype].size;
}

static inline bool dpt_dtype_is_float(dpt_dtype dtype)
{
    return dpt_dtypes[dtype].kind == 'f';
}

bool dpt_dtype_from_name(const char *name, dpt_dtype *dtype);
bool dpt_dtype_from_kind(char kind, size_t size, dpt_dtype *dtype);

/* A type that holds the values of both: one of them, F32, F64, or a signed integer. */
dpt_dtype dpt_dtype_promote(dpt_dtype a, dpt_dtype b);

/* `to` is `from`, F32, F64, or a signed type that holds an integer `from`. */
void dpt_convert(dpt_dtype to, void *target, dpt_dtype from, const void *source, int64_t count);

double dpt_element(dpt_dtype dtype, const void *array, int64_t index);

void dpt_swap_bytes(void *array, size_t element_size, int64_t count);

#endif
