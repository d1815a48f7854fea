/* Between file.c and each operating system's half of file.h. */
#ifndef TN_BASE_FILE_SYSTEM_H
#define TN_BASE_FILE_SYSTEM_H

#include "base/file.h"

#define TN_PATH_CAPACITY 4096

/* Some systems refuse to move 2 GB in one call. */
static inline size_t tn_transfer_size(size_t left) {
    const size_t largest = (size_t)1 << 30;
    return left < largest ? left : largest;
}

/* Each system has these. */

/* Reads at least one byte, unless the file ends at `offset`. */
tn_status tn_file_read_some(const tn_file *file, uint64_t offset, size_t size, void *destination,
                            size_t *count);
tn_status tn_file_rename(const char *path, const char *name);

/* file.c has these. */

tn_status tn_file_failure(const char *action, const char *path, const char *cause);
tn_status tn_file_refuse_irregular(const char *action, const char *path, bool is_folder);
/* A new name in the folder of `target`, from where renaming is atomic. */
tn_status tn_file_name_draft(const char *target, uint64_t process, char draft[TN_PATH_CAPACITY]);
tn_status tn_file_copy_path(const char *path, char **copy);

#endif
