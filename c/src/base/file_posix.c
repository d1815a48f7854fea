#include "base/file_system.h"

#ifndef _WIN32

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static tn_status system_failure(const char *action, const char *path) {
    return tn_file_failure(action, path, strerror(errno));
}

static tn_status check_regular(const char *action, const char *path, const struct stat *about) {
    return S_ISREG(about->st_mode)
               ? TN_OK
               : tn_file_refuse_irregular(action, path, S_ISDIR(about->st_mode));
}

tn_status tn_file_open(const char *path, tn_file *file) {
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    *file = (tn_file){path, 0, descriptor};
    struct stat about = {0};
    tn_status status = descriptor >= 0 && fstat(descriptor, &about) == 0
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
        close((int)file->descriptor);
    }
    file->descriptor = -1;
}

tn_status tn_file_read_some(const tn_file *file, uint64_t offset, size_t size, void *destination,
                            size_t *count) {
    ssize_t done;
    do {
        done = pread((int)file->descriptor, destination, size, (off_t)offset);
    } while (done < 0 && errno == EINTR);
    *count = done < 0 ? 0 : (size_t)done;
    return done < 0 ? system_failure("read", file->path) : TN_OK;
}

static bool write_piece(int descriptor, const char *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = write(descriptor, bytes + done, tn_transfer_size(size - done));
        if (count >= 0) {
            done += (size_t)count;
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

static bool write_all(int descriptor, const tn_file_piece *pieces, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!write_piece(descriptor, pieces[i].bytes, pieces[i].size)) {
            return false;
        }
    }
#ifdef F_FULLFSYNC
    /* On macOS, fsync leaves the data in the drive's cache. Not every file system has this. */
    if (fcntl(descriptor, F_FULLFSYNC) == 0) {
        return true;
    }
#endif
    return fsync(descriptor) == 0;
}

tn_status tn_file_write_pieces(const char *path, const tn_file_piece *pieces, size_t count) {
    char resolved[PATH_MAX];
    char draft[TN_PATH_CAPACITY];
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
    int descriptor;
    do {
        TN_TRY(tn_file_name_draft(target, (uint64_t)getpid(), draft));
        descriptor = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    } while (descriptor < 0 && errno == EEXIST);
    if (descriptor < 0) {
        return system_failure("write", path);
    }
    if (replaces) {
        /* Undoes the umask. File systems without permissions refuse, which does no harm. */
        (void)fchmod(descriptor, mode);
    }
    tn_status status = write_all(descriptor, pieces, count) ? TN_OK : system_failure("write", path);
    bool closed = close(descriptor) == 0;
    if (status == TN_OK && (!closed || rename(draft, target) != 0)) {
        status = system_failure("write", path);
    }
    if (status != TN_OK) {
        unlink(draft);
    }
    return status;
}

bool tn_file_exists(const char *path) {
    struct stat about;
    return lstat(path, &about) == 0;
}

void tn_file_remove(const char *path) {
    unlink(path);
}

tn_status tn_file_rename(const char *path, const char *name) {
    return rename(path, name) == 0 ? TN_OK : system_failure("rename", path);
}

tn_status tn_file_real_path(const char *path, char **real) {
    char resolved[PATH_MAX];
    *real = NULL;
    return realpath(path, resolved) ? tn_file_copy_path(resolved, real)
                                    : system_failure("find", path);
}

size_t tn_file_folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash + 1 - path) : 0;
}

#endif
