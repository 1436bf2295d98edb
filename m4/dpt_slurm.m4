# DPT_SLURM
# Adds --with-slurm[=PREFIX]. Slurm changes its calls between releases, and scontrol can stand in
# for the helper, so a libslurm that does not suit it is no error.
AC_DEFUN([DPT_SLURM], [
  DPT_OPTIONAL([SLURM], [slurm], [slurm], [slurm/slurm.h], [slurm], [slurm_load_job],
               [libslurm-dev], [time limits and requeueing without scontrol], [], [DPT_SLURM_HELPER])
])

AC_DEFUN([DPT_SLURM_HELPER], [
  AC_MSG_CHECKING([whether dpt-slurm compiles with this libslurm])
  $CC -c $CPPFLAGS $SLURM_CFLAGS -Werror "$srcdir/src/dpt-slurm/main.c" -o conftest.o \
      >&AS_MESSAGE_LOG_FD 2>&1 || dpt_found=no
  AC_MSG_RESULT([$dpt_found])
  AS_IF([test $dpt_found = no],
    [AC_MSG_WARN([this libslurm does not suit dpt-slurm, so dpt will use scontrol])])
])
