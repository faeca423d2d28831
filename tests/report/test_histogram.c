/* The histogram against the sorted values themselves. */
#include "report/histogram.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#define COUNT 20000

static int compare(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static void quantiles_are_within_a_quarter_of_a_percent(G_GNUC_UNUSED void **state)
{
    static int64_t values[COUNT];
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_auto(histogram) h = { 0 };
    for (int i = 0; i < COUNT; i++)
        histogram_add(&h, values[i] = (int64_t)pow(10, g_rand_double_range(random, 0, 13)));
    qsort(values, COUNT, sizeof *values, compare);
    for (int rank = 1; rank <= COUNT; rank += 37)
        assert_true(fabs(histogram_quantile(&h, (double)rank / COUNT) / (double)values[rank - 1] - 1) <= 0.0025);
    assert_int_equal(histogram_quantile(&h, 1), values[COUNT - 1]);
}

static void a_round_bound_counts_itself_and_nothing_above(G_GNUC_UNUSED void **state)
{
    g_auto(histogram) h = { 0 };
    assert_int_equal(histogram_count_up_to(&h, 1), 0);
    int64_t below = 0;
    for (int64_t unit = 10; unit <= 1000000000; unit *= 10) {
        for (int64_t bound = 100 * unit; bound < 1000 * unit; bound += 25 * unit) {
            histogram_add(&h, bound + 1);
            histogram_add(&h, bound);
            assert_int_equal(histogram_count_up_to(&h, bound), below + 1);
            below += 2;
        }
    }
}

static void the_median_of_an_even_count_lies_between_the_middle_two(G_GNUC_UNUSED void **state)
{
    g_auto(histogram) h = { 0 };
    for (int i = 0; i < 4; i++)
        histogram_add(&h, (int64_t[]){ 900, 10, 30, 20 }[i]);
    assert_int_equal(histogram_median(&h), 25);
}

static void only_the_bins_in_use_take_memory(G_GNUC_UNUSED void **state)
{
    g_auto(histogram) h = { 0 };
    histogram_add(&h, 5000000);
    assert_int_equal(h.bins->len, 1);
    for (int64_t ns = 1000001; ns <= 10000000; ns += 101)
        histogram_add(&h, ns);
    assert_in_range(h.bins->len, 900, 2000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantiles_are_within_a_quarter_of_a_percent),
        cmocka_unit_test(a_round_bound_counts_itself_and_nothing_above),
        cmocka_unit_test(the_median_of_an_even_count_lies_between_the_middle_two),
        cmocka_unit_test(only_the_bins_in_use_take_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
