/* Making the library run out of memory. */
#ifndef TESTS_ALLOCATION_H
#define TESTS_ALLOCATION_H

/* From now on only this many allocations succeed. */
void ration_allocations(long allowed);
void end_rationing(void);

#endif
