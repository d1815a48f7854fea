#include "base/file_system.h"

#include "base/memory.h"
#include "base/system.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define TOO_LONG "File name too long"

tn_status tn_file_failure(const char *action, const char *path, const char *cause) {
    return TN_FAIL(TN_IO_ERROR, "cannot %s '%s': %s", action, path, cause);
}

tn_status tn_file_refuse_irregular(const char *action, const char *path, bool is_folder) {
    return tn_file_failure(action, path,
                           is_folder ? "it is a directory, not a regular file"
                                     : "it is a pipe, socket or device, not a regular file");
}

tn_status tn_file_read_range(const tn_file *file, uint64_t offset, size_t size, void *destination) {
    if (offset > file->size || size > file->size - offset) {
        return TN_FAIL(TN_IO_ERROR,
                       "cannot read %zu bytes at offset %" PRIu64 " of '%s': it has only %" PRIu64,
                       size, offset, file->path, file->size);
    }
    size_t count = 0;
    for (size_t done = 0; done < size; done += count) {
        TN_TRY(tn_file_read_some(file, offset + done, tn_transfer_size(size - done),
                                 (char *)destination + done, &count));
        if (count == 0) {
            return tn_file_failure("read", file->path, "it shrank while being read");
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

tn_status tn_file_write(const char *path, const void *bytes, size_t size) {
    return tn_file_write_pieces(path, &(tn_file_piece){bytes, size}, 1);
}

tn_status tn_file_name_draft(const char *target, uint64_t process, char draft[TN_PATH_CAPACITY]) {
    int length = snprintf(draft, TN_PATH_CAPACITY, "%.*s.tenon-%" PRIu64 "-%" PRIx64,
                          (int)tn_file_folder_length(target), target, process, tn_now_ns());
    return length < TN_PATH_CAPACITY ? TN_OK : tn_file_failure("write", target, TOO_LONG);
}

tn_status tn_file_set_aside(const char *path) {
    char name[TN_PATH_CAPACITY];
    unsigned number = 1;
    do {
        if (snprintf(name, sizeof name, "%s.old%u", path, number++) >= TN_PATH_CAPACITY) {
            return tn_file_failure("rename", path, TOO_LONG);
        }
    } while (tn_file_exists(name));
    return tn_file_rename(path, name);
}

tn_status tn_file_copy_path(const char *path, char **copy) {
    size_t bytes = strlen(path) + 1;
    *copy = tn_allocate(bytes);
    if (!*copy) {
        return TN_OUT_OF_MEMORY;
    }
    memcpy(*copy, path, bytes);
    return TN_OK;
}
