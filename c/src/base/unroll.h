/* TN_UNROLL(most) goes before a loop whose count, once its function is inlined, is a constant of at
 * most `most`. Given a count, older Clangs unroll before they inline, and keep a loop for the rest,
 * whose arrays of vectors then stay in memory. */
#ifndef TN_BASE_UNROLL_H
#define TN_BASE_UNROLL_H

#define TN_PRAGMA(text) _Pragma(#text)

#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#define TN_UNROLL(most) TN_PRAGMA(clang loop unroll(full))
#else
#define TN_UNROLL(most) TN_PRAGMA(GCC unroll most)
#endif

#endif
