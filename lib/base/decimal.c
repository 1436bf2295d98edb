/* Digits and a power of ten that are both exact give the right result in one rounded operation. */
#include "base/decimal.h"

#include <float.h>
#include <stdint.h>
#include <stdlib.h>

enum { MOST_DIGITS = 19, EXACT_IN_DOUBLE = 22, EXACT_IN_64_BITS = 27, LARGEST_EXPONENT = 999 };

static const long double powers[EXACT_IN_64_BITS + 1] = {
    1e0L,  1e1L,  1e2L,  1e3L,  1e4L,  1e5L,  1e6L,  1e7L,  1e8L,  1e9L,
    1e10L, 1e11L, 1e12L, 1e13L, 1e14L, 1e15L, 1e16L, 1e17L, 1e18L, 1e19L,
    1e20L, 1e21L, 1e22L, 1e23L, 1e24L, 1e25L, 1e26L, 1e27L};

static const double short_powers[EXACT_IN_DOUBLE + 1] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* The number may wrap round; callers go by how many digits there were. */
static const char *add_digits(const char *text, uint64_t *number)
{
    uint64_t sum = *number;
    for (unsigned digit; (digit = (unsigned char)*text - (unsigned)'0') <= 9; text++) {
        sum = 10 * sum + digit;
    }
    *number = sum;
    return text;
}

static bool scale(uint64_t digits, long exponent, double *value)
{
    if (digits < UINT64_C(1) << DBL_MANT_DIG && labs(exponent) <= EXACT_IN_DOUBLE) {
        double power = short_powers[labs(exponent)];
        *value = exponent < 0 ? (double)(int64_t)digits / power : (double)(int64_t)digits * power;
        return true;
    }
    /* The pairs of doubles that some machines call long double do not round as this needs. */
    if ((LDBL_MANT_DIG != 64 && LDBL_MANT_DIG != 113) || labs(exponent) > EXACT_IN_64_BITS) {
        return false;
    }
    long double power = powers[labs(exponent)];
    long double wide = exponent < 0 ? (long double)digits / power : (long double)digits * power;
    *value = (double)wide;
    /* Rounding twice can go wrong only from the very middle between two doubles. */
    long double mirrored = wide + (wide - *value);
    return wide == *value || (double)mirrored != mirrored;
}

static bool read_exponent(const char *text, long *exponent)
{
    uint64_t size = 0;
    const char *first = text + (*text == '-' || *text == '+');
    const char *end = add_digits(first, &size);
    if (end == first || *end || end - first > MOST_DIGITS || size > LARGEST_EXPONENT) {
        return false;
    }
    *exponent += *text == '-' ? -(long)size : (long)size;
    return true;
}

bool dpt_quick_decimal(const char *text, double *value)
{
    uint64_t digits = 0;
    long exponent = 0;
    const char *first = text + ((*text == '-') | (*text == '+'));
    const char *end = add_digits(first, &digits);
    long count = end - first;
    if (*end == '.') {
        const char *fraction = end + 1;
        end = add_digits(fraction, &digits);
        exponent = fraction - end;
        count -= exponent;
    }
    for (; count > MOST_DIGITS && (*first == '0' || *first == '.'); first++) {
        count -= *first == '0';
    }
    if (count == 0 || count > MOST_DIGITS ||
        (*end && ((*end != 'e' && *end != 'E') || !read_exponent(end + 1, &exponent))) ||
        !scale(digits, exponent, value)) {
        return false;
    }
    static const double signs[] = {1, -1};
    *value *= signs[*text == '-'];
    return true;
}
