/* A temporary working directory for tests that need files. */
#ifndef TESTS_FOLDER_H
#define TESTS_FOLDER_H

#include "check.h"

/* Makes an empty folder the working directory, and gives its absolute path. */
const char *enter_temporary_folder(void);
/* Removes it, with all that is in it. */
void leave_temporary_folder(void);

/* These make the folders on the way to `path`. */
void write_file(const char *path, const tn_tensor *contents);
/* Not on Windows, where links take a privilege. */
void write_link(const char *path, const char *target);

#endif
