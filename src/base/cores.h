/* How many cores this process may really use. */
#ifndef ABR_BASE_CORES_H
#define ABR_BASE_CORES_H

/* The affinity mask's cores, or the cgroup's quota rounded up if that is less. At least 1. */
int abr_cores_allowed(void);

/* The tightest quota, in cores, on the groups that the file `membership` (as /proc/self/cgroup) names under `mount`,
 * and on their parents. 0 if there is none. */
int abr_cores_quota(const char *membership, const char *mount);

#endif
