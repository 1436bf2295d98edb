#include "config.h"

#include "backend/transport.h"

#include "backend/mpi_sums.h"
#include "base/shape.h"

#include <mpi.h>
#include <stdio.h>

/* MPI counts are ints, so long messages go in pieces. */
enum { LONGEST_PIECE = 1 << 28 };

static int piece_after(int64_t done, int64_t count)
{
    return (int)dpt_min(count - done, LONGEST_PIECE);
}

dpt_error *dpt_mpi_open(const dpt_job *job)
{
    int provided;
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided) != MPI_SUCCESS) {
        return dpt_fail("MPI does not start");
    }
    int rank;
    int size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank != job->rank || size != job->ranks) {
        MPI_Finalize();
        return dpt_fail("the launcher made this rank %d of %d, but MPI sees rank %d of %d; "
                        "try 'srun --mpi=" DPT_SRUN_MPI
                        "', or the mpirun of the MPI that dpt was built with",
                        job->rank, job->ranks, rank, size);
    }
    return NULL;
}

static void world_close(void)
{
    fflush(NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    dpt_mpi_sums_close();
    MPI_Finalize();
}

static void world_abort(int status)
{
    MPI_Abort(MPI_COMM_WORLD, status);
}

static void world_sum(void *values, int64_t count, size_t size)
{
    if (size == sizeof(float) && dpt_mpi_sum_by_nodes(values, count)) {
        return;
    }
    for (int64_t done = 0; done < count; done += LONGEST_PIECE) {
        MPI_Allreduce(MPI_IN_PLACE, (char *)values + (size_t)done * size, piece_after(done, count),
                      size == sizeof(float) ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
}

static int world_least(int number)
{
    MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    return number;
}

static void world_broadcast(void *data, size_t size, int root)
{
    for (int64_t done = 0; done < (int64_t)size; done += LONGEST_PIECE) {
        MPI_Bcast((char *)data + done, piece_after(done, (int64_t)size), MPI_BYTE, root,
                  MPI_COMM_WORLD);
    }
}

static void world_gather(const void *mine, size_t size, void *all)
{
    for (int64_t done = 0; done < (int64_t)size; done += LONGEST_PIECE) {
        /* A type as wide as a rank's whole message puts each piece in its place. */
        int count = piece_after(done, (int64_t)size);
        MPI_Datatype piece;
        MPI_Datatype spaced;
        MPI_Type_contiguous(count, MPI_BYTE, &piece);
        MPI_Type_create_resized(piece, 0, (MPI_Aint)size, &spaced);
        MPI_Type_commit(&spaced);
        MPI_Gather((const char *)mine + done, count, MPI_BYTE, all ? (char *)all + done : NULL, 1,
                   spaced, 0, MPI_COMM_WORLD);
        MPI_Type_free(&spaced);
        MPI_Type_free(&piece);
    }
}

const dpt_transport dpt_mpi = {
    .close = world_close,
    .abort = world_abort,
    .sum = world_sum,
    .least = world_least,
    .broadcast = world_broadcast,
    .gather = world_gather,
};
