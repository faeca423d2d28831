#include "spelling.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum { LONGEST = 63 };

static bool same(char a, char b)
{
    return g_ascii_tolower(a == '_' ? '-' : a) == g_ascii_tolower(b == '_' ? '-' : b);
}

/* Letters added, dropped or changed, and neighbours swapped. */
static size_t count_edits(const char *typed, const char *name)
{
    const size_t rows = strlen(typed), columns = strlen(name);
    if (rows > LONGEST || columns > LONGEST)
        return G_MAXSIZE;
    size_t edits[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t fewest = i + j;
            if (i && j)
                fewest = MIN(MIN(edits[i - 1][j], edits[i][j - 1]) + 1,
                             edits[i - 1][j - 1] + !same(typed[i - 1], name[j - 1]));
            if (i > 1 && j > 1 && same(typed[i - 1], name[j - 2]) && same(typed[i - 2], name[j - 1]))
                fewest = MIN(fewest, edits[i - 2][j - 2] + 1);
            edits[i][j] = fewest;
        }
    }
    return edits[rows][columns];
}

const char *spelling_nearest(const char *typed, const char *const *names)
{
    const char *nearest = NULL;
    for (size_t fewest = G_MAXSIZE; *names; names++) {
        const size_t edits = count_edits(typed, *names);
        if (edits < fewest && edits <= strlen(*names) / 3) {
            fewest = edits;
            nearest = *names;
        }
    }
    return nearest;
}
