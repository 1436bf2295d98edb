/* cmocka, and assertions on the library's errors. */
#ifndef DPT_TESTS_UNIT_H
#define DPT_TESTS_UNIT_H

#include "base/pool.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* cmocka leaves by longjmp, which the compiler cannot see. */
#define FAIL(...)                                                                                  \
    do {                                                                                           \
        fail_msg(__VA_ARGS__);                                                                     \
        abort();                                                                                   \
    } while (0)

static inline void assert_ok(const dpt_error *error)
{
    if (error) {
        FAIL("unexpected error: %s", error->message);
    }
}

static inline void assert_fails(dpt_error *error, const char *words)
{
    if (!error || !strstr(error->message, words)) {
        FAIL("expected an error with '%s', but got '%s'", words, error ? error->message : "none");
    }
    dpt_error_free(error);
}

static inline void assert_near(double value, double expected, double tolerance)
{
    if (!(fabs(value - expected) <= tolerance)) {
        FAIL("%.12g is not within %g of %.12g", value, tolerance, expected);
    }
}

static inline dpt_bytes bytes_of(const char *text)
{
    return (dpt_bytes){(const uint8_t *)text, strlen(text)};
}

#endif
