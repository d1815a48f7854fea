#include "base/cgroup.h"

#include "base/checked.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PATH_CAPACITY 1024

/* Reads the first two numbers of a file. One that is missing, or is "max", reads as 0. */
static void read_numbers(const char *mount, const char *controller, const char *group,
                         const char *name, int64_t numbers[2]) {
    char text[2 * PATH_CAPACITY];
    int length = snprintf(text, sizeof text, "%s/%s%s/%s", mount, controller, group, name);
    FILE *file = length > 0 && (size_t)length < sizeof text ? fopen(text, "re") : NULL;
    numbers[0] = numbers[1] = 0;
    if (!file) {
        return;
    }
    if (fgets(text, sizeof text, file)) {
        char *rest;
        numbers[0] = strtoll(text, &rest, 10);
        numbers[1] = strtoll(rest, NULL, 10);
    }
    (void)fclose(file);
}

static int64_t group_cores(const char *mount, const char *controller, const char *group) {
    int64_t quota[2];
    if (*controller) {
        int64_t period[2];
        read_numbers(mount, controller, group, "cpu.cfs_quota_us", quota);
        read_numbers(mount, controller, group, "cpu.cfs_period_us", period);
        quota[1] = period[0];
    } else {
        read_numbers(mount, controller, group, "cpu.max", quota);
    }
    return quota[0] > 0 && quota[1] > 0 ? tn_ceil_div(quota[0], quota[1]) : INT64_MAX;
}

static int64_t group_bytes(const char *mount, const char *controller, const char *group) {
    int64_t limit[2];
    read_numbers(mount, controller, group, *controller ? "memory.limit_in_bytes" : "memory.max",
                 limit);
    return limit[0] > 0 ? limit[0] : INT64_MAX;
}

typedef struct resource {
    const char *controller;
    int64_t (*quota)(const char *mount, const char *controller, const char *group);
} resource;

/* A line is "ID:CONTROLLERS:GROUP". Version 2 has no controllers; version 1 mounts each list of
 * them in a folder of that name. */
static int64_t line_quota(resource kind, const char *mount, char *line) {
    char *controller = strchr(line, ':');
    char *group = controller ? strchr(++controller, ':') : NULL;
    if (!group) {
        return INT64_MAX;
    }
    *group++ = '\0';
    char *newline = strchr(group, '\n');
    if (newline) {
        *newline = '\0';
    }
    if (*controller && !strstr(controller, kind.controller)) {
        return INT64_MAX;
    }
    int64_t quota = kind.quota(mount, controller, group);
    for (char *slash = strrchr(group, '/'); slash; slash = strrchr(group, '/')) {
        *slash = '\0';
        quota = tn_min(quota, kind.quota(mount, controller, group));
    }
    return quota;
}

static int64_t tightest(resource kind, const char *membership, const char *mount) {
    int64_t quota = INT64_MAX;
    FILE *file = fopen(membership, "re");
    if (file) {
        char line[PATH_CAPACITY];
        while (fgets(line, sizeof line, file)) {
            quota = tn_min(quota, line_quota(kind, mount, line));
        }
        (void)fclose(file);
    }
    return quota;
}

int64_t tn_cgroup_cores(const char *membership, const char *mount) {
    return tightest((resource){"cpu", group_cores}, membership, mount);
}

int64_t tn_cgroup_bytes(const char *membership, const char *mount) {
    return tightest((resource){"memory", group_bytes}, membership, mount);
}
