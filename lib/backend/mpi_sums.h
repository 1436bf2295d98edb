/* Sums of many floats over all ranks. The ranks of a node add theirs up in a window of shared
 * memory that fits the cache, each its own slice, and only those slices cross the network. */
#ifndef DPT_BACKEND_MPI_SUMS_H
#define DPT_BACKEND_MPI_SUMS_H

#include <stdbool.h>
#include <stdint.h>

/* Does nothing and returns false, on every rank alike, where MPI's own sum is the better one. */
bool dpt_mpi_sum_by_nodes(float *values, int64_t count);
/* Is due on every rank before MPI ends. */
void dpt_mpi_sums_close(void);

#endif
