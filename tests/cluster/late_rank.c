/* Preloaded into a tool, it keeps rank 2 in MPI's start for a second. Each rank then says at its
 * first collective whether it has waited for that. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char mark[] = "late-rank-is-up";

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    int status = PMPI_Init_thread(argc, argv, required, provided);
    int rank = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 2) {
        sleep(1);
        if (mkdir(mark, S_IRWXU) != 0) {
            perror(mark);
        }
    }
    return status;
}

int MPI_Gather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,
               int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)
{
    static bool told;
    if (!told) {
        fputs(access(mark, F_OK) == 0 ? "has waited\n" : "is early\n", stderr);
        told = true;
    }
    return PMPI_Gather(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root, comm);
}
