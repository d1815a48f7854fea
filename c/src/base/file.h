/* Regular files. Folders, pipes and devices are refused. Errors name the path and the cause. */
#ifndef TN_BASE_FILE_H
#define TN_BASE_FILE_H

#include "base/error.h"

typedef struct tn_file {
    const char *path; /* borrowed from the caller of tn_file_open */
    uint64_t size;
    intptr_t descriptor; /* on Windows, a handle */
} tn_file;

tn_status tn_file_open(const char *path, tn_file *file);
void tn_file_close(tn_file *file);

/* Fails unless the whole range is in the file. Several threads may read at once. */
tn_status tn_file_read_range(const tn_file *file, uint64_t offset, size_t size, void *destination);

/* The caller passes `*bytes` to tn_free. A file of more than `limit` bytes is refused unread. */
tn_status tn_file_read(const char *path, size_t limit, void **bytes, size_t *size);

/* Creates or replaces a file, whole or not at all. A link is followed, and a file that is replaced
 * keeps its permissions. */
tn_status tn_file_write(const char *path, const void *bytes, size_t size);

typedef struct tn_file_piece {
    const void *bytes;
    size_t size;
} tn_file_piece;

/* The same, with these contents one after another. */
tn_status tn_file_write_pieces(const char *path, const tn_file_piece *pieces, size_t count);

bool tn_file_exists(const char *path);

/* For cleaning up after a failure: it reports nothing. */
void tn_file_remove(const char *path);

/* Renames a file to the first of PATH.old1, PATH.old2 and so on that is free. */
tn_status tn_file_set_aside(const char *path);

/* The absolute path of a file or folder that exists, with every link resolved and with forward
 * slashes. The caller passes
 * `*real` to tn_free. */
tn_status tn_file_real_path(const char *path, char **real);

/* How much of a path names the folder, with its separator. */
size_t tn_file_folder_length(const char *path);

#endif
