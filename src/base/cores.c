#include "base/cores.h"

#include "base/numbers.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Reads up to two numbers from a group's file. "max" reads as 0. */
static void read_numbers(const char *folder, const char *group, const char *name, long *first, long *second)
{
    char *path, line[64], *rest;
    if (asprintf(&path, "%s%s/%s", folder, group, name) < 0)
        return;
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return;
    if (fgets(line, sizeof line, file)) {
        *first = strtol(line, &rest, 10);
        if (second)
            *second = strtol(rest, NULL, 10);
    }
    fclose(file);
}

static int tightest_quota(const char *mount, char *group)
{
    char version1[PATH_MAX];
    snprintf(version1, sizeof version1, "%s/cpu", mount);
    int cores = INT_MAX;
    for (char *end = strchr(group, 0); end; end = strrchr(group, '/')) {
        *end = 0;
        long quota = 0, period = 0;
        read_numbers(mount, group, "cpu.max", &quota, &period);
        read_numbers(version1, group, "cpu.cfs_quota_us", &quota, NULL);
        read_numbers(version1, group, "cpu.cfs_period_us", &period, NULL);
        if (quota > 0 && period > 0)
            cores = abr_min(cores, abr_divide_up(quota, period));
    }
    return cores;
}

int abr_cores_quota(const char *membership, const char *mount)
{
    FILE *file = fopen(membership, "re");
    if (!file)
        return 0;
    int cores = INT_MAX;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = 0;
        char *group = strchr(line, '/');
        if (group && (strstr(line, "::/") || strstr(line, ":cpu,") || strstr(line, "cpu:/")))
            cores = abr_min(cores, tightest_quota(mount, group));
    }
    fclose(file);
    return cores == INT_MAX ? 0 : cores;
}

int abr_cores_allowed(void)
{
    cpu_set_t mask[8]; /* The call fails if the kernel's mask is wider than ours. */
    const int cores = sched_getaffinity(0, sizeof mask, mask) == 0 ? CPU_COUNT_S(sizeof mask, mask) : 1;
    const int quota = abr_cores_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    return quota ? abr_min(cores, quota) : cores;
}
