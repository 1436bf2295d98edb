#include "config.h"

#include "backend/mpi_sums.h"

#include "base/shape.h"
#include "base/vector.h"

#include <mpi.h>
#include <string.h>

/* In floats. Short sums are bound by latency, and MPI takes fewer turns for them. */
enum { SHORTEST = 1 << 12, PIECE = 1 << 17, LINE = 16 };

/* A rank's place is its number within its node. */
static struct {
    bool tried, usable;
    MPI_Comm node;
    MPI_Comm across; /* the ranks that have the same place on each node */
    int place, places, nodes;
    MPI_Win window;
    float *rooms; /* a piece for each place */
} shared;

static bool is_true_for_all(int truth)
{
    MPI_Allreduce(MPI_IN_PLACE, &truth, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    return truth;
}

/* Nodes with unequal numbers of ranks would cut a piece differently. */
static bool open_window(void)
{
    int rank;
    int ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &shared.node);
    MPI_Comm_rank(shared.node, &shared.place);
    MPI_Comm_size(shared.node, &shared.places);
    MPI_Comm_split(MPI_COMM_WORLD, shared.place, rank, &shared.across);
    MPI_Comm_size(shared.across, &shared.nodes);
    if (!is_true_for_all(shared.places > 1 && shared.places * shared.nodes == ranks)) {
        return false;
    }
    float *mine = NULL;
    MPI_Comm_set_errhandler(shared.node, MPI_ERRORS_RETURN);
    int status = MPI_Win_allocate_shared(PIECE * sizeof(float), sizeof(float), MPI_INFO_NULL,
                                         shared.node, (void *)&mine, &shared.window);
    MPI_Comm_set_errhandler(shared.node, MPI_ERRORS_ARE_FATAL);
    if (!is_true_for_all(status == MPI_SUCCESS)) {
        return false; /* a site may have switched windows off */
    }
    shared.rooms = mine - (ptrdiff_t)shared.place * PIECE;
    MPI_Win_lock_all(MPI_MODE_NOCHECK, shared.window);
    return true;
}

/* Afterwards each rank of the node sees all that the others wrote before. */
static void meet(void)
{
    MPI_Win_sync(shared.window);
    MPI_Barrier(shared.node);
    MPI_Win_sync(shared.window);
}

static float *room_of(int place)
{
    return shared.rooms + (ptrdiff_t)place * PIECE;
}

/* In whole cache lines, so that no two ranks write to one. */
static dpt_range slice_of(int place, int64_t count)
{
    dpt_range lines = dpt_share(dpt_divide_up(count, LINE), place, shared.places);
    int64_t first = dpt_min(lines.first * LINE, count);
    return (dpt_range){first, dpt_min(lines.count * LINE, count - first)};
}

static void copy(float *to, const float *from, int64_t first, int64_t end)
{
    memcpy(to + first, from + first, (size_t)(end - first) * sizeof *to);
}

DPT_VECTORISED static void add(float *total, const float *part, dpt_range slice)
{
#pragma omp simd
    for (int64_t i = slice.first; i < slice.first + slice.count; i++) {
        total[i] += part[i];
    }
}

/* A rank's own slice of its room is read only after the second meeting, and the rest only before
 * it. So the next piece needs no third. */
static void sum_piece(float *values, int64_t count)
{
    dpt_range mine = slice_of(shared.place, count);
    float *room = room_of(shared.place);
    copy(room, values, 0, mine.first);
    copy(room, values, mine.first + mine.count, count);
    meet();
    for (int i = 1; i < shared.places; i++) {
        add(values, room_of((shared.place + i) % shared.places), mine);
    }
    if (shared.nodes > 1) {
        MPI_Allreduce(MPI_IN_PLACE, values + mine.first, (int)mine.count, MPI_FLOAT, MPI_SUM,
                      shared.across);
    }
    copy(room, values, mine.first, mine.first + mine.count);
    meet();
    for (int i = 1; i < shared.places; i++) {
        int place = (shared.place + i) % shared.places;
        dpt_range slice = slice_of(place, count);
        copy(values, room_of(place), slice.first, slice.first + slice.count);
    }
}

bool dpt_mpi_sum_by_nodes(float *values, int64_t count)
{
    if (count < SHORTEST) {
        return false;
    }
    if (!shared.tried) {
        shared.tried = true;
        shared.usable = open_window();
    }
    for (int64_t done = 0; shared.usable && done < count; done += PIECE) {
        /* Slices move when the length changes, onto those that a rank may still be reading. */
        if (done == 0 || count - done < PIECE) {
            meet();
        }
        sum_piece(values + done, dpt_min(PIECE, count - done));
    }
    return shared.usable;
}

void dpt_mpi_sums_close(void)
{
    if (shared.usable) {
        MPI_Win_unlock_all(shared.window);
        MPI_Win_free(&shared.window);
    }
    if (shared.tried) {
        MPI_Comm_free(&shared.across);
        MPI_Comm_free(&shared.node);
    }
}
