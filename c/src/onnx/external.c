#include "onnx/external.h"

#include "base/checked.h"
#include "onnx/fields.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const tn_schema entry_schema = {
    "StringStringEntryProto",
    {[TN_ENTRY_KEY] = TN_FIELD_BYTES, [TN_ENTRY_VALUE] = TN_FIELD_BYTES},
};

typedef struct data_range {
    const char *location;
    int64_t offset;
    int64_t length; /* negative if it is not given */
} data_range;

const char *tn_folder_of(const char *path, tn_region *region) {
    size_t length = tn_file_folder_length(path);
    return length ? tn_region_text(region, path, length) : ".";
}

static tn_status parse_size(const char *key, const char *text, int64_t *size) {
    bool valid = *text != '\0';
    *size = 0;
    for (const char *digit = text; valid && *digit; digit++) {
        valid = *digit >= '0' && *digit <= '9' && tn_i64_mul(*size, 10, size) &&
                tn_i64_add(*size, *digit - '0', size);
    }
    if (!valid) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "the external data's %s is '%s'; expected a number of bytes", key, text);
    }
    return TN_OK;
}

static tn_status read_entry(tn_bytes bytes, tn_region *scratch, data_range *range) {
    tn_message entry;
    const char *key = NULL;
    const char *value = NULL;
    TN_TRY(tn_message_open(bytes, &entry_schema, &entry));
    TN_TRY(tn_message_text(&entry, TN_ENTRY_KEY, scratch, &key));
    TN_TRY(tn_message_text(&entry, TN_ENTRY_VALUE, scratch, &value));
    if (strcmp(key, "location") == 0) {
        range->location = value;
    } else if (strcmp(key, "offset") == 0) {
        return parse_size(key, value, &range->offset);
    } else if (strcmp(key, "length") == 0) {
        return parse_size(key, value, &range->length);
    }
    return TN_OK;
}

static tn_status refuse_location(const char *location, const char *reason) {
    return TN_FAIL(TN_INVALID_MODEL,
                   "the external data '%s' %s; expected a file inside the model's folder", location,
                   reason);
}

/* Windows' forms are refused everywhere, so that a model means the same on every system. */
static tn_status check_location(const char *location) {
    if (!*location) {
        return refuse_location(location, "has no location");
    }
    if (location[0] == '/' || location[0] == '\\' || location[1] == ':') {
        return refuse_location(location, "is an absolute path");
    }
    for (const char *part = location; *part; part += strspn(part, "/\\")) {
        size_t length = strcspn(part, "/\\");
        if (length == 2 && strncmp(part, "..", 2) == 0) {
            return refuse_location(location, "has '..' in its path");
        }
        part += length;
    }
    return TN_OK;
}

/* Whether `path` starts with the first `length` bytes of `folder`, and then with `rest`. */
static bool starts_with(const char *path, const char *folder, size_t length, const char *rest) {
    return strncmp(path, folder, length) == 0 && strncmp(path + length, rest, strlen(rest)) == 0;
}

/* In a Hugging Face cache, the files under CACHE/REPO/snapshots/ are links into CACHE/REPO/blobs/,
 * and from there perhaps into CACHE/blobs/. */
static bool is_cached_blob(const char *path, const char *folder) {
    const char *snapshots = folder;
    while ((snapshots = strstr(snapshots + 1, "/snapshots/"))) {
        const char *repository = snapshots - 1;
        while (repository > folder && *repository != '/') {
            repository--;
        }
        if (starts_with(path, folder, (size_t)(snapshots - folder), "/blobs/") ||
            starts_with(path, folder, (size_t)(repository - folder), "/blobs/")) {
            return true;
        }
    }
    return false;
}

/* Both are real paths. */
static bool is_allowed(const char *path, const char *folder) {
    return strcmp(folder, "/") == 0 || starts_with(path, folder, strlen(folder), "/") ||
           is_cached_blob(path, folder);
}

static void close_file(tn_external_data *external) {
    if (external->location) {
        tn_file_close(&external->file);
    }
    tn_free(external->real_path);
    external->location = NULL;
    external->real_path = NULL;
}

static tn_status open_file(tn_external_data *external, const char *location, tn_region *scratch) {
    if (external->location && strcmp(external->location, location) == 0) {
        return TN_OK;
    }
    close_file(external);
    TN_TRY(check_location(location));
    if (!external->folder) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "its data is in the external file '%s'; load the model from its path, or "
                       "set the external data folder",
                       location);
    }
    if (!external->real_folder) {
        TN_TRY(tn_file_real_path(external->folder, &external->real_folder));
    }
    size_t capacity = strlen(external->real_folder) + strlen(location) + sizeof("/");
    char *path = tn_region_allocate(scratch, capacity, 1);
    if (!path) {
        return TN_OUT_OF_MEMORY;
    }
    (void)snprintf(path, capacity, "%s/%s", external->real_folder, location);
    tn_status status = tn_file_real_path(path, &external->real_path);
    if (status != TN_OK) {
        tn_error_prefix("external data");
        return status;
    }
    if (!is_allowed(external->real_path, external->real_folder)) {
        return refuse_location(location, "leads out of the folder");
    }
    TN_TRY(tn_file_open(external->real_path, &external->file));
    external->location = location;
    return TN_OK;
}

tn_status tn_external_data_locate(tn_external_data *external, const tn_bytes *entries, size_t count,
                                  size_t bytes, tn_region *scratch, uint64_t *offset) {
    data_range range = {"", 0, -1};
    for (size_t i = 0; i < count; i++) {
        TN_TRY(read_entry(entries[i], scratch, &range));
    }
    TN_TRY(open_file(external, range.location, scratch));
    if (range.length >= 0 && (uint64_t)range.length != bytes) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "its external data has length %" PRId64 "; expected %zu bytes", range.length,
                       bytes);
    }
    *offset = (uint64_t)range.offset;
    if (*offset > external->file.size || bytes > external->file.size - *offset) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "the external data '%s' has only %" PRIu64 " bytes; expected %zu at offset "
                       "%" PRIu64 ". It may be truncated, or a Git LFS pointer",
                       range.location, external->file.size, bytes, *offset);
    }
    return TN_OK;
}

void tn_external_data_close(tn_external_data *external) {
    close_file(external);
    tn_free(external->real_folder);
    external->real_folder = NULL;
}
