#include "base/file.h"

#include "base/memory.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Some systems refuse to move 2 GB in one call. */
#define LARGEST_TRANSFER ((size_t)1 << 30)

static tn_status system_failure(const char *action, const char *path) {
    return TN_FAIL(TN_IO_ERROR, "cannot %s '%s': %s", action, path, strerror(errno));
}

static tn_status check_regular(const char *action, const char *path, const struct stat *about) {
    if (!S_ISREG(about->st_mode)) {
        return TN_FAIL(TN_IO_ERROR, "cannot %s '%s': it is %s, not a regular file", action, path,
                       S_ISDIR(about->st_mode) ? "a directory" : "a pipe, socket or device");
    }
    return TN_OK;
}

static size_t transfer_size(size_t left) {
    return left < LARGEST_TRANSFER ? left : LARGEST_TRANSFER;
}

tn_status tn_file_open(const char *path, tn_file *file) {
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    *file = (tn_file){path, 0, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
    struct stat about;
    tn_status status = file->descriptor >= 0 && fstat(file->descriptor, &about) == 0
                           ? check_regular("read", path, &about)
                           : system_failure("read", path);
    if (status == TN_OK) {
        file->size = (uint64_t)about.st_size;
    } else {
        tn_file_close(file);
    }
    return status;
}

void tn_file_close(tn_file *file) {
    if (file->descriptor >= 0) {
        close(file->descriptor);
    }
    file->descriptor = -1;
}

tn_status tn_file_read_range(const tn_file *file, uint64_t offset, size_t size, void *destination) {
    if (offset > file->size || size > file->size - offset) {
        return TN_FAIL(TN_IO_ERROR,
                       "cannot read %zu bytes at offset %" PRIu64 " of '%s': it has only %" PRIu64,
                       size, offset, file->path, file->size);
    }
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(file->descriptor, (char *)destination + done,
                              transfer_size(size - done), (off_t)(offset + done));
        if (count > 0) {
            done += (size_t)count;
        } else if (count == 0) {
            return TN_FAIL(TN_IO_ERROR, "cannot read '%s': it shrank while being read", file->path);
        } else if (errno != EINTR) {
            return system_failure("read", file->path);
        }
    }
    return TN_OK;
}

tn_status tn_file_read(const char *path, size_t limit, void **bytes, size_t *size) {
    *bytes = NULL;
    *size = 0;
    tn_file file;
    TN_TRY(tn_file_open(path, &file));
    void *contents = NULL;
    tn_status status;
    if (file.size > limit) {
        status = TN_FAIL(TN_LIMIT_EXCEEDED, "'%s' has %" PRIu64 " bytes; the limit is %zu", path,
                         file.size, limit);
    } else {
        contents = tn_allocate((size_t)file.size);
        status =
            contents ? tn_file_read_range(&file, 0, (size_t)file.size, contents) : TN_OUT_OF_MEMORY;
    }
    tn_file_close(&file);
    if (status != TN_OK) {
        tn_free(contents);
        return status;
    }
    *bytes = contents;
    *size = (size_t)file.size;
    return TN_OK;
}

static bool write_all(int descriptor, const char *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = write(descriptor, bytes + done, transfer_size(size - done));
        if (count >= 0) {
            done += (size_t)count;
        } else if (errno != EINTR) {
            return false;
        }
    }
    return fsync(descriptor) == 0;
}

/* Creates a file in the folder of `target`, from where renaming it is atomic. */
static int create_beside(const char *target, mode_t mode, char temporary[PATH_MAX]) {
    const char *slash = strrchr(target, '/');
    int folder_length = slash ? (int)(slash + 1 - target) : 0;
    int descriptor;
    do {
        if (snprintf(temporary, PATH_MAX, "%.*s.tenon-%ld-%" PRIx64, folder_length, target,
                     (long)getpid(), tn_now_ns()) >= PATH_MAX) {
            errno = ENAMETOOLONG;
            return -1;
        }
        descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    } while (descriptor < 0 && errno == EEXIST);
    return descriptor;
}

tn_status tn_file_write(const char *path, const void *bytes, size_t size) {
    char resolved[PATH_MAX];
    char temporary[PATH_MAX];
    const char *target = realpath(path, resolved) ? resolved : path;
    struct stat about;
    bool replaces = stat(path, &about) == 0;
    if (replaces) {
        TN_TRY(check_regular("write", path, &about));
        if (access(path, W_OK) != 0) {
            return system_failure("write", path);
        }
    }
    mode_t mode = replaces ? about.st_mode & 0777 : 0666;
    int descriptor = create_beside(target, mode, temporary);
    if (descriptor < 0) {
        return system_failure("write", path);
    }
    if (replaces) {
        /* Undoes the umask. File systems without permissions refuse, which does no harm. */
        (void)fchmod(descriptor, mode);
    }
    tn_status status = write_all(descriptor, bytes, size) ? TN_OK : system_failure("write", path);
    bool closed = close(descriptor) == 0;
    if (status == TN_OK && (!closed || rename(temporary, target) != 0)) {
        status = system_failure("write", path);
    }
    if (status != TN_OK) {
        unlink(temporary);
    }
    return status;
}

tn_status tn_file_set_aside(const char *path) {
    char name[PATH_MAX];
    struct stat about;
    unsigned number = 1;
    do {
        if (snprintf(name, sizeof name, "%s.old%u", path, number++) >= PATH_MAX) {
            errno = ENAMETOOLONG;
            return system_failure("rename", path);
        }
    } while (lstat(name, &about) == 0);
    return rename(path, name) == 0 ? TN_OK : system_failure("rename", path);
}

tn_status tn_file_real_path(const char *path, char **real) {
    char resolved[PATH_MAX];
    *real = NULL;
    if (!realpath(path, resolved)) {
        return system_failure("find", path);
    }
    size_t bytes = strlen(resolved) + 1;
    *real = tn_allocate(bytes);
    if (!*real) {
        return TN_OUT_OF_MEMORY;
    }
    memcpy(*real, resolved, bytes);
    return TN_OK;
}
