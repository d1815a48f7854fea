#include "folder.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[PATH_MAX];

#ifdef _WIN32
#define TEMPORARY_VARIABLE "TEMP"
#define mkdir(path, mode) mkdir(path)
#define mkdtemp(path) (mktemp(path) && mkdir(path, 0700) == 0)
#else
#define TEMPORARY_VARIABLE "TMPDIR"
#endif

const char *enter_temporary_folder(void) {
    const char *parent = getenv(TEMPORARY_VARIABLE);
    snprintf(folder, sizeof(folder), "%s/tenon-test-XXXXXX", parent ? parent : "/tmp");
    CHECK(mkdtemp(folder) && chdir(folder) == 0 && getcwd(folder, sizeof(folder)));
    return folder;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place) {
    (void)about;
    (void)place;
    return kind == FTW_DP ? rmdir(path) : unlink(path);
}

void leave_temporary_folder(void) {
    CHECK(chdir("..") == 0 && nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

static void make_parents(const char *path) {
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        char parent[PATH_MAX];
        snprintf(parent, sizeof(parent), "%.*s", (int)(slash - path), path);
        CHECK(mkdir(parent, 0700) == 0 || errno == EEXIST);
    }
}

void write_file(const char *path, const tn_tensor *contents) {
    make_parents(path);
    FILE *file = fopen(path, "wb");
    CHECK(file);
    CHECK(contents->byte_size == 0 || fwrite(contents->desc.data, contents->byte_size, 1, file));
    CHECK(fclose(file) == 0);
}

#ifndef _WIN32
void write_link(const char *path, const char *target) {
    make_parents(path);
    CHECK(symlink(target, path) == 0);
}
#endif
