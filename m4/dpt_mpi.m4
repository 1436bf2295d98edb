# DPT_MPI
# Adds --with-mpi[=PREFIX], and finds how its ranks are started. Sets MPIRUN, and dpt_mpi_type to
# what srun's --mpi should be, if dpt has MPI.
AC_DEFUN([DPT_MPI], [
  AC_ARG_VAR([MPIRUN], [the launcher for dpt-train -n (default: the one of the MPI that is found)])
  dpt_mpi_type=
  DPT_OPTIONAL([MPI], [mpi], [mpi-c ompi-c mpich], [mpi.h], [mpi], [MPI_Init_thread],
               [libopenmpi-dev], [several ranks on CPUs], [], [DPT_MPI_LAUNCH])
  AC_DEFINE_UNQUOTED([DPT_MPIRUN], ["${MPIRUN:-mpirun}"], [The launcher for -n.])
])

AC_DEFUN([DPT_MPI_LAUNCH], [
  for dpt_libdir in $dpt_libdirs; do
    dpt_mpirun=`AS_DIRNAME(["$dpt_libdir"])`/bin/mpirun
    test -z "$MPIRUN" && test -x "$dpt_mpirun" && MPIRUN=$dpt_mpirun
  done
  dpt_saved_cppflags=$CPPFLAGS
  CPPFLAGS="$CPPFLAGS $MPI_CFLAGS"
  AC_CHECK_DECL([OPEN_MPI], [dpt_mpi_type=pmix], [dpt_mpi_type=pmi2], [[@%:@include <mpi.h>]])
  CPPFLAGS=$dpt_saved_cppflags
  AS_IF([test $dpt_mpi_type = pmi2],
    [AC_DEFINE([HAVE_MPI_OVER_PMI], [1], [Define if the MPI starts through PMI, as MPICH does.])])
])
