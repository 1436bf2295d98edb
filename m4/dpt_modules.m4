# DPT_MODULES
# Adds --with-modulefiles=DIR and --with-srun-mpi=TYPE. It follows DPT_MPI.
AC_DEFUN([DPT_MODULES], [
  AC_ARG_WITH([modulefiles], [AS_HELP_STRING([--with-modulefiles=DIR],
    [install DIR/dpt/VERSION for Lmod and Environment Modules (default: DATADIR/modulefiles)])])
  AS_CASE([$with_modulefiles],
    ["" | yes], [modulefilesdir='${datadir}/modulefiles'],
    [no | /* | '$'*], [modulefilesdir=$with_modulefiles],
    [AC_MSG_ERROR([--with-modulefiles needs an absolute directory, not $with_modulefiles])])
  AC_SUBST([modulefilesdir])
  AM_CONDITIONAL([INSTALL_MODULEFILE], [test "$with_modulefiles" != no])

  AC_ARG_WITH([srun-mpi], [AS_HELP_STRING([--with-srun-mpi=TYPE],
    [what the modulefile sets SLURM_MPI_TYPE to (default: pmix for Open MPI, and else pmi2)])])
  AS_CASE([$with_srun_mpi], ["" | yes], [], [no], [dpt_mpi_type=], [dpt_mpi_type=$with_srun_mpi])
  AC_SUBST([SRUN_MPI_TYPE], [$dpt_mpi_type])
  AC_DEFINE_UNQUOTED([DPT_SRUN_MPI], ["${dpt_mpi_type:-pmix}"], [What messages advise for srun.])
])
