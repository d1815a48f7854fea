/* Testing in a child process. */
#ifndef TESTS_FORK_H
#define TESTS_FORK_H

/* Windows has no fork, and ThreadSanitizer cannot follow one, so there it does nothing. */
void check_in_forked_child(void (*test)(void));

#endif
