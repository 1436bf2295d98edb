/* Dates as tables and NetCDF units write them. */
#include "base/calendar.h"
#include "unit.h"

static void dates_become_seconds(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        double seconds;
    } rows[] = {
        {"1970-01-02", 86400},
        {"1970-1-1 0:0:1.5", 1.5},
        {"1970-01-01 06", 21600},
        {"1970-01-01T01:00Z", 3600},
        {"1970-01-01 01:00:00 UTC", 3600},
        {"1970-01-01T05:30:00+0530", 0},
        {"1970-01-01 00:00:00 -6:00", 21600},
        {"1970-01-01 00:00:00.0 0:00", 0},
        {"2024-02-29T00:00", 1709164800},
        {"1-1-1", -62135596800},
    };
    for (int i = 0; i < DPT_COUNT(rows); i++) {
        double seconds = NAN;
        assert_true(dpt_parse_time(rows[i].text, &seconds));
        assert_near(seconds, rows[i].seconds, 0);
    }
}

static void doubtful_dates_are_refused(void **state)
{
    (void)state;
    static const char *const texts[] = {"",
                                        "2024-02-31",
                                        "2024-00-10",
                                        "2024-05-00",
                                        "31-05-24",
                                        "31/05/2024",
                                        "2024-05-31 1405",
                                        "2024-05-31 0010",
                                        "2024-05-31 25:00",
                                        "2024-05-31 10:61",
                                        "2024-05-31 10:00 CET"};
    for (int i = 0; i < DPT_COUNT(texts); i++) {
        if (dpt_parse_time(texts[i], &(double){0})) {
            FAIL("'%s' was taken for a time", texts[i]);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dates_become_seconds),
        cmocka_unit_test(doubtful_dates_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
