#include "base/cgroup.h"

#include "base/numbers.h"

#include <abreast/abreast.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MEMBERSHIP "/proc/self/cgroup"
#define MOUNT "/sys/fs/cgroup"

/* Number `index` after `key`, on the first line that starts with it. INT64_MAX for "max", for -1, or if it is absent.
 */
static int64_t read_limit(const char *folder, const char *name, const char *key, int index)
{
    char path[PATH_MAX];
    FILE *file = snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path ? fopen(path, "re") : NULL;
    if (!file)
        return INT64_MAX;
    int64_t number = 0;
    for (char line[128]; !number && fgets(line, sizeof line, file);) {
        char *rest = line + strlen(key);
        for (int i = 0; i <= index && strncmp(line, key, strlen(key)) == 0; i++)
            number = strtoll(rest, &rest, 10);
    }
    fclose(file);
    return number > 0 ? number : INT64_MAX;
}

static int64_t cores_of(const char *folder, bool unified)
{
    const int64_t quota = read_limit(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", "", 0);
    const int64_t period = read_limit(folder, unified ? "cpu.max" : "cpu.cfs_period_us", "", unified);
    return quota == INT64_MAX || period == INT64_MAX ? INT64_MAX : abr_divide_up(quota, period);
}

/* Past memory.high a group is all but stopped. Version 1's statistics also know of parents that a container hides. */
static int64_t memory_of(const char *folder, bool unified)
{
    return unified ? abr_min(read_limit(folder, "memory.max", "", 0), read_limit(folder, "memory.high", "", 0))
                   : abr_min(read_limit(folder, "memory.limit_in_bytes", "", 0),
                             read_limit(folder, "memory.stat", "hierarchical_memory_limit ", 0));
}

static bool lists(char *controllers, const char *wanted)
{
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

static int64_t lowest(const char *membership, const char *mount, const char *controller,
                      int64_t (*limit_of)(const char *folder, bool unified))
{
    FILE *file = fopen(membership, "re");
    if (!file)
        return INT64_MAX;
    int64_t limit = INT64_MAX;
    /* A line is NUMBER:CONTROLLERS:GROUP, with no controllers in version 2. */
    for (char line[PATH_MAX], folder[PATH_MAX]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = 0;
        char *group = line;
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        const bool unified = group && !*controllers;
        if (!group || !(unified || lists(controllers, controller)))
            continue;
        for (char *end = strchr(group, 0); end; end = strrchr(group, '/')) {
            *end = 0;
            if (snprintf(folder, sizeof folder, "%s/%s%s", mount, unified ? "" : controller, group) < PATH_MAX)
                limit = abr_min(limit, limit_of(folder, unified));
        }
    }
    fclose(file);
    return limit;
}

int64_t abr_cgroup_cores(const char *membership, const char *mount)
{
    return lowest(membership, mount, "cpu", cores_of);
}

int64_t abr_cgroup_memory(const char *membership, const char *mount)
{
    return lowest(membership, mount, "memory", memory_of);
}

int abr_cores_allowed(void)
{
    cpu_set_t mask[8]; /* The call fails if the kernel's mask is wider than ours. */
    const int cores = sched_getaffinity(0, sizeof mask, mask) == 0 ? CPU_COUNT_S(sizeof mask, mask) : 1;
    return (int)abr_min(cores, abr_cgroup_cores(MEMBERSHIP, MOUNT));
}

size_t abr_memory_limit(void)
{
    return abr_min((int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), abr_cgroup_memory(MEMBERSHIP, MOUNT));
}
