/* The quotas of a Linux control group. */
#ifndef TN_BASE_CGROUP_H
#define TN_BASE_CGROUP_H

#include <stdint.h>

/* The tightest quota, in cores and rounded up, on the groups that the file `membership` lists and
 * on their ancestors, in version 1 or 2 under the folder `mount`. INT64_MAX if there is none. */
int64_t tn_cgroup_cores(const char *membership, const char *mount);

/* The same for memory. */
int64_t tn_cgroup_bytes(const char *membership, const char *mount);

#endif
