/* Finds the name that a mistyped one stands for. */
#ifndef UTIL_SPELLING_H
#define UTIL_SPELLING_H

/* Borrowed from `names`, which ends with NULL: the first of those that are the fewest edits from `typed`, whatever its
 * letter case. NULL if over a third of each would have to change. */
const char *spelling_nearest(const char *typed, const char *const *names);

#endif
