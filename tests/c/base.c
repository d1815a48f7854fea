/* Error messages, memory, files and the CPU quota. */
#include "base/cgroup.h"
#include "base/file_system.h"
#include "base/memory.h"
#include "support/folder.h"

#include <dirent.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#ifndef _WIN32
#include <sys/resource.h>
#endif

static void test_messages(void) {
    tn_error_set("b%d", 1);
    tn_error_append(" and %s", tn_last_error());
    tn_error_prefix("a");
    CHECK(strcmp(tn_last_error(), "a: b1 and b1") == 0);

    tn_error_prefix("%20000s", "a long name");
    CHECK(strstr(tn_last_error(), "...: a: b1 and b1"));

    for (int skew = 0; skew < 3; skew++) {
        tn_error_set("%.*s", skew, "xx");
        for (int i = 0; i < TN_ERROR_CAPACITY / 3 + 5; i++) {
            tn_error_append("\xE2\x82\xAC");
        }
        const char *message = tn_last_error();
        const char *dots = strchr(message, '.');
        CHECK(dots && strcmp(dots, "...") == 0 && (dots - message - skew) % 3 == 0);
    }
}

static void test_memory(void) {
    for (size_t bytes = 0; bytes < (size_t)20 << 20; bytes = bytes * 5 + 1) {
        char *memory = tn_allocate(bytes);
        CHECK(memory && (uintptr_t)memory % TN_ALIGNMENT == 0);
        memset(memory, 1, bytes);
        tn_free(memory);
    }
    CHECK(!tn_allocate(SIZE_MAX) && strstr(tn_last_error(), "out of memory"));
    CHECK(!tn_allocate_zeroed(SIZE_MAX / 2 + 2, 2));

    tn_region region = {0};
    int *numbers = NULL;
    for (int i = 0; i < 3000; i++) {
        numbers = tn_region_grow(&region, numbers, (size_t)i, sizeof(int));
        size_t count = (size_t)random_int(0, i % 100 ? 40 : 300000);
        char *bytes = tn_region_allocate(&region, count, 1);
        CHECK(numbers && bytes && (uintptr_t)bytes % 16 == 0);
        CHECK(!memchr(bytes, 0xFF, count));
        memset(bytes, 0xFF, count);
        numbers[i] = i;
    }
    for (int i = 0; i < 3000; i++) {
        CHECK(numbers[i] == i);
    }
    CHECK(strcmp(tn_region_text(&region, "tenon", 3), "ten") == 0);
    CHECK(!tn_region_allocate(&region, SIZE_MAX, 1));
    tn_region_free(&region);
}

static void write_text(const char *path, const char *text) {
    CHECK_OK(tn_file_write(path, text, strlen(text)));
}

static void check_contents(const char *path, const char *text) {
    void *bytes;
    size_t size;
    CHECK_OK(tn_file_read(path, SIZE_MAX, &bytes, &size));
    CHECK(size == strlen(text) && memcmp(bytes, text, size) == 0);
    tn_free(bytes);
}

#ifndef _WIN32
static void test_failed_write_changes_nothing(void) {
    write_text("data", "old");
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_FSIZE, &limit) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, limit.rlim_max}) == 0);
    tn_status status = tn_file_write("data", "far too long", 12);
    CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
    CHECK_STATUS(status, TN_IO_ERROR, "cannot write 'data'");
    check_contents("data", "old");

    DIR *folder = opendir(".");
    CHECK(folder);
    int entries = 0;
    while (readdir(folder)) {
        entries++;
    }
    closedir(folder);
    CHECK(entries == 3);
}

static void test_links_permissions_and_pipes(void) {
    CHECK(chmod("data", 0600) == 0);
    write_link("link", "data");
    write_text("link", "new");
    check_contents("data", "new");
    struct stat about;
    CHECK(stat("data", &about) == 0 && (about.st_mode & 0777) == 0600);

    char *real;
    CHECK_OK(tn_file_real_path("./link", &real));
    CHECK(real[0] == '/' && strcmp(strrchr(real, '/'), "/data") == 0);
    tn_free(real);

    void *bytes;
    size_t size;
    CHECK(mkfifo("pipe", 0600) == 0);
    CHECK_STATUS(tn_file_read("pipe", 5, &bytes, &size), TN_IO_ERROR, "a pipe");
    CHECK_STATUS(tn_file_write("pipe", "", 0), TN_IO_ERROR, "a pipe");
}

static void test_quota(void) {
    CHECK(tn_cgroup_cores("membership", ".") == INT64_MAX);
    CHECK(mkdir("pod", 0700) == 0 && mkdir("pod/app", 0700) == 0);
    write_text("membership", "0::/pod/app\n");
    write_text("pod/app/cpu.max", "max 100000\n");
    CHECK(tn_cgroup_cores("membership", ".") == INT64_MAX);
    write_text("pod/cpu.max", "250000 100000\n");
    CHECK(tn_cgroup_cores("membership", ".") == 3);

    CHECK(tn_cgroup_bytes("membership", ".") == INT64_MAX);
    write_text("pod/memory.max", "1073741824\n");
    CHECK(tn_cgroup_bytes("membership", ".") == 1 << 30);

    /* Version 1, in a container that has its own group mounted at the top. */
    CHECK(mkdir("cpu,cpuacct", 0700) == 0);
    write_text("membership", "5:memory:/pod\n4:cpu,cpuacct:/docker/1f\n");
    write_text("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    write_text("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    CHECK(tn_cgroup_cores("membership", ".") == INT64_MAX);
    write_text("cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
    CHECK(tn_cgroup_cores("membership", ".") == 1);
}
#endif

static void test_files(void) {
    const char *name = "\xE6\xA8\xA1 \xC3\xA9";
    write_text(name, "replaced");
    write_text(name, "abcdef");
    check_contents(name, "abcdef");
    char *real;
    CHECK_OK(tn_file_real_path(name, &real));
    CHECK(strcmp(real + tn_file_folder_length(real), name) == 0);
    CHECK_OK(tn_file_rename(real, "data"));
    tn_free(real);

    tn_file file;
    char part[3];
    CHECK_OK(tn_file_open("data", &file));
    CHECK_OK(tn_file_read_range(&file, 3, 3, part));
    CHECK(memcmp(part, "def", 3) == 0);
    CHECK_STATUS(tn_file_read_range(&file, 4, 3, part), TN_IO_ERROR, "only 6");
    CHECK_STATUS(tn_file_read_range(&file, UINT64_MAX, 3, part), TN_IO_ERROR, "only 6");
    tn_file_close(&file);

    void *bytes;
    size_t size;
    CHECK_STATUS(tn_file_read("data", 5, &bytes, &size), TN_LIMIT_EXCEEDED, "limit is 5");
    CHECK_STATUS(tn_file_read("absent", 5, &bytes, &size), TN_IO_ERROR, "'absent': No such file");
    CHECK_STATUS(tn_file_read(".", 5, &bytes, &size), TN_IO_ERROR, "a directory");
    CHECK_STATUS(tn_file_write("absent/data", "", 0), TN_IO_ERROR, "No such file");
}

int main(void) {
    test_messages();
    test_memory();
    enter_temporary_folder();
    test_files();
#ifndef _WIN32
    test_failed_write_changes_nothing();
    test_links_permissions_and_pipes();
    test_quota();
#endif
    leave_temporary_folder();
    return 0;
}
