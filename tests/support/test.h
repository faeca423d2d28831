/* cmocka, with the headers that it wants first. */
#ifndef ABR_TESTS_SUPPORT_TEST_H
#define ABR_TESTS_SUPPORT_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>
#include <string.h>

/* As assert_true, where what follows relies on it: an analyser cannot see that cmocka leaves the test. */
#define require(condition)              \
    do {                                \
        if (!(condition)) {             \
            fail_msg("%s", #condition); \
            abort();                    \
        }                               \
    } while (0)

#define assert_mentions(text, part)                             \
    do {                                                        \
        if (!strstr(text, part))                                \
            fail_msg("'%s' does not mention '%s'", text, part); \
    } while (0)

#endif
