/* Paths are UTF-8 here, and UTF-16 in the system's calls. */
#include "base/file_system.h"

#ifdef _WIN32

#include <stdio.h>
#include <string.h>
#include <windows.h>

#define SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

typedef struct wide_path {
    wchar_t text[TN_PATH_CAPACITY];
} wide_path;

/* The system's own messages are in the user's language and code page. */
static tn_status system_failure(const char *action, const char *path) {
    DWORD error = GetLastError();
    char cause[32];
    switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
        return tn_file_failure(action, path, "No such file or directory");
    case ERROR_ACCESS_DENIED:
        return tn_file_failure(action, path, "Permission denied");
    case ERROR_SHARING_VIOLATION:
        return tn_file_failure(action, path, "another process is using it");
    case ERROR_DISK_FULL:
        return tn_file_failure(action, path, "No space left on device");
    case ERROR_NO_UNICODE_TRANSLATION:
        return tn_file_failure(action, path, "the path is not UTF-8");
    case ERROR_INSUFFICIENT_BUFFER:
    case ERROR_FILENAME_EXCED_RANGE:
        return tn_file_failure(action, path, "File name too long");
    default:
        (void)snprintf(cause, sizeof cause, "Windows error %lu", error);
        return tn_file_failure(action, path, cause);
    }
}

static bool widen(const char *path, wide_path *wide) {
    return MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide->text,
                               TN_PATH_CAPACITY) > 0;
}

static HANDLE open_path(const char *path, DWORD access, DWORD creation) {
    wide_path wide;
    /* The flag lets folders be opened too. */
    return widen(path, &wide) ? CreateFileW(wide.text, access, SHARE_ALL, NULL, creation,
                                            FILE_FLAG_BACKUP_SEMANTICS, NULL)
                              : INVALID_HANDLE_VALUE;
}

static tn_status open_regular(const char *action, const char *path, DWORD access, tn_file *file) {
    HANDLE handle = open_path(path, access, OPEN_EXISTING);
    *file = (tn_file){path, 0, (intptr_t)handle};
    if (handle == INVALID_HANDLE_VALUE) {
        return system_failure(action, path);
    }
    BY_HANDLE_FILE_INFORMATION about;
    tn_status status;
    if (GetFileType(handle) != FILE_TYPE_DISK) {
        status = tn_file_refuse_irregular(action, path, false);
    } else if (!GetFileInformationByHandle(handle, &about)) {
        status = system_failure(action, path);
    } else if (about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) {
        status = tn_file_refuse_irregular(action, path, true);
    } else {
        file->size = (uint64_t)about.nFileSizeHigh << 32 | about.nFileSizeLow;
        return TN_OK;
    }
    tn_file_close(file);
    return status;
}

tn_status tn_file_open(const char *path, tn_file *file) {
    return open_regular("read", path, GENERIC_READ, file);
}

void tn_file_close(tn_file *file) {
    if ((HANDLE)file->descriptor != INVALID_HANDLE_VALUE) {
        CloseHandle((HANDLE)file->descriptor);
    }
    file->descriptor = (intptr_t)INVALID_HANDLE_VALUE;
}

tn_status tn_file_read_some(const tn_file *file, uint64_t offset, size_t size, void *destination,
                            size_t *count) {
    OVERLAPPED at = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
    DWORD done = 0;
    if (!ReadFile((HANDLE)file->descriptor, destination, (DWORD)size, &done, &at) &&
        GetLastError() != ERROR_HANDLE_EOF) {
        return system_failure("read", file->path);
    }
    *count = done;
    return TN_OK;
}

/* The path of an open file or folder, with forward slashes and none at the end. */
static bool resolve(HANDLE handle, char real[TN_PATH_CAPACITY]) {
    wide_path wide;
    DWORD length = GetFinalPathNameByHandleW(handle, wide.text, TN_PATH_CAPACITY, 0);
    if (length >= TN_PATH_CAPACITY) {
        SetLastError(ERROR_FILENAME_EXCED_RANGE);
        return false;
    }
    if (length == 0) {
        return false;
    }
    /* It has the form \\?\C:\rest or \\?\UNC\server\rest. */
    wchar_t *start = wide.text + wcslen(L"\\\\?\\");
    if (wcsncmp(start, L"UNC\\", 4) == 0) {
        start += 2;
        *start = L'\\';
    }
    for (wchar_t *slash = start; (slash = wcschr(slash, L'\\')); slash++) {
        *slash = slash[1] ? L'/' : L'\0';
    }
    return WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, start, -1, real, TN_PATH_CAPACITY,
                               NULL, NULL) > 0;
}

static bool write_all(HANDLE handle, const tn_file_piece *pieces, size_t count) {
    for (const tn_file_piece *piece = pieces; piece < pieces + count; piece++) {
        DWORD written;
        for (size_t done = 0; done < piece->size; done += written) {
            if (!WriteFile(handle, (const char *)piece->bytes + done,
                           (DWORD)tn_transfer_size(piece->size - done), &written, NULL)) {
                return false;
            }
        }
    }
    return FlushFileBuffers(handle);
}

/* The draft takes the old file's access list, and then its place. */
static bool put_in_place(const char *draft, const char *target, bool replaces) {
    wide_path from;
    wide_path to;
    if (!widen(draft, &from) || !widen(target, &to)) {
        return false;
    }
    _Alignas(SECURITY_DESCRIPTOR) char access[1 << 16];
    DWORD bytes;
    if (replaces &&
        GetFileSecurityW(to.text, DACL_SECURITY_INFORMATION, access, sizeof access, &bytes)) {
        /* File systems without access lists refuse, which does no harm. */
        (void)SetFileSecurityW(from.text, DACL_SECURITY_INFORMATION, access);
    }
    return MoveFileExW(from.text, to.text, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH);
}

tn_status tn_file_write_pieces(const char *path, const tn_file_piece *pieces, size_t count) {
    char resolved[TN_PATH_CAPACITY];
    char draft[TN_PATH_CAPACITY];
    const char *target = path;
    bool replaces = tn_file_exists(path);
    if (replaces) {
        tn_file old;
        TN_TRY(open_regular("write", path, GENERIC_WRITE, &old));
        target = resolve((HANDLE)old.descriptor, resolved) ? resolved : path;
        tn_file_close(&old);
    }
    HANDLE handle;
    do {
        TN_TRY(tn_file_name_draft(target, GetCurrentProcessId(), draft));
        handle = open_path(draft, GENERIC_WRITE, CREATE_NEW);
    } while (handle == INVALID_HANDLE_VALUE && GetLastError() == ERROR_FILE_EXISTS);
    if (handle == INVALID_HANDLE_VALUE) {
        return system_failure("write", path);
    }
    tn_status status = write_all(handle, pieces, count) ? TN_OK : system_failure("write", path);
    CloseHandle(handle);
    if (status == TN_OK && !put_in_place(draft, target, replaces)) {
        status = system_failure("write", path);
    }
    if (status != TN_OK) {
        tn_file_remove(draft);
    }
    return status;
}

void tn_file_remove(const char *path) {
    wide_path wide;
    if (widen(path, &wide)) {
        DeleteFileW(wide.text);
    }
}

bool tn_file_exists(const char *path) {
    wide_path wide;
    return widen(path, &wide) && GetFileAttributesW(wide.text) != INVALID_FILE_ATTRIBUTES;
}

tn_status tn_file_rename(const char *path, const char *name) {
    return put_in_place(path, name, false) ? TN_OK : system_failure("rename", path);
}

tn_status tn_file_real_path(const char *path, char **real) {
    char resolved[TN_PATH_CAPACITY];
    *real = NULL;
    HANDLE handle = open_path(path, 0, OPEN_EXISTING);
    if (handle == INVALID_HANDLE_VALUE) {
        return system_failure("find", path);
    }
    tn_status status = resolve(handle, resolved) ? tn_file_copy_path(resolved, real)
                                                 : system_failure("find", path);
    CloseHandle(handle);
    return status;
}

size_t tn_file_folder_length(const char *path) {
    size_t length = strlen(path);
    while (length > 0 && !strchr("/\\:", path[length - 1])) {
        length--;
    }
    return length;
}

#endif
