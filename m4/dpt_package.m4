# DPT_FIND(NAME, MODULES, HEADER, LIBRARY, FUNCTION, PREFIX, [SUBDIRECTORY])
# Sets NAME_CFLAGS, NAME_LIBS and dpt_found. The first of these that links wins: the two variables,
# PREFIX, the compiler alone (a wrapper such as mpicc), a pkg-config module, and -lLIBRARY.
# SUBDIRECTORY is where the headers are within an include directory.
AC_DEFUN([DPT_FIND], [
  AC_ARG_VAR([$1_CFLAGS], [compiler flags for lib$4])
  AC_ARG_VAR([$1_LIBS], [linker flags for lib$4])
  AC_MSG_CHECKING([for lib$4])
  dpt_found=no
  dpt_prefix=$6
  AS_IF([test -n "$$1_LIBS"], [dpt_ways=given],
        [test -n "$dpt_prefix"], [dpt_ways=prefix],
        [dpt_ways="given $2 plain"])
  dpt_given_cflags=$$1_CFLAGS
  dpt_saved_cppflags=$CPPFLAGS
  dpt_saved_libs=$LIBS
  for dpt_way in $dpt_ways; do
    AS_CASE([$dpt_way],
      [given], [],
      [plain], [$1_CFLAGS="$dpt_given_cflags[]m4_ifval([$7], [ -I/usr/include/$7])" $1_LIBS=-l$4],
      [prefix], [
        dpt_libdir=$dpt_prefix/lib
        test -d "$dpt_prefix/lib64" && dpt_libdir=$dpt_prefix/lib64
        $1_CFLAGS=-I$dpt_prefix/include[]m4_ifval([$7], [/$7])
        $1_LIBS="-L$dpt_libdir -l$4"],
      [$PKG_CONFIG --exists $dpt_way 2>/dev/null || continue
       $1_CFLAGS=`$PKG_CONFIG --cflags $dpt_way`
       $1_LIBS=`$PKG_CONFIG --libs $dpt_way`])
    CPPFLAGS="$dpt_saved_cppflags $$1_CFLAGS"
    LIBS="$$1_LIBS $dpt_saved_libs"
    AC_PREPROC_IFELSE([AC_LANG_SOURCE([[@%:@include <$3>]])],
      [AC_LINK_IFELSE([AC_LANG_CALL([], [$5])], [dpt_found=yes])])
    test $dpt_found = yes && break
  done
  CPPFLAGS=$dpt_saved_cppflags
  LIBS=$dpt_saved_libs
  AS_IF([test $dpt_found = yes], [DPT_RUN_PATHS([$1], [$4])], [$1_CFLAGS= $1_LIBS=])
  # Warnings from the headers of other packages are not ours to fix.
  $1_CFLAGS=`AS_ECHO([" $$1_CFLAGS"]) | sed 's| -I/usr/include *$||; s| -I| -isystem |g'`
  dpt_all_cflags="$dpt_all_cflags $$1_CFLAGS"
  AC_MSG_RESULT([$dpt_found])
])

# DPT_RUN_PATHS(NAME, LIBRARY)
# Adds a run path to NAME_LIBS for each of its directories that is not the system's, so that the
# tools need none of the modules that they were built with. Lists those in dpt_libdirs.
AC_DEFUN([DPT_RUN_PATHS], [
  dpt_candidates=`AS_ECHO(["$$1_LIBS"]) | tr ' ' '\n' | sed -n 's/^-L//p'`
  AS_IF([test -z "$dpt_candidates"], [
    # LDFLAGS and LIBRARY_PATH lead the linker to it.
    for dpt_libdir in `AS_ECHO(["$LDFLAGS"]) | tr ' ' '\n' | sed -n 's/^-L//p'` \
        `AS_ECHO(["$LIBRARY_PATH"]) | tr : ' '`; do
      test -e "$dpt_libdir/lib$2.so" && dpt_candidates=$dpt_libdir && break
    done])
  dpt_libdirs=
  for dpt_libdir in $dpt_candidates; do
    dpt_libdir=`cd "$dpt_libdir" 2>/dev/null && pwd` || continue
    AS_CASE([$dpt_libdir],
      [/lib | /lib64 | /usr/lib | /usr/lib64 | /lib/*-linux-gnu* | /usr/lib/*-linux-gnu* | */stubs],
      [continue])
    dpt_libdirs="$dpt_libdirs $dpt_libdir"
    dpt_all_libdirs="$dpt_all_libdirs $dpt_libdir"
    AS_CASE([" $$1_LIBS "], [*" -Wl,-rpath,$dpt_libdir "*], [],
            [$1_LIBS="$$1_LIBS -Wl,-rpath,$dpt_libdir"])
  done
])

# DPT_REQUIRED(NAME, SWITCH, HEADER, LIBRARY, FUNCTION, DEBIAN-PACKAGE)
# Adds --with-SWITCH=PREFIX. The switch is also the name of its pkg-config module.
AC_DEFUN([DPT_REQUIRED], [
  AC_ARG_WITH([$2], [AS_HELP_STRING([--with-$2=PREFIX], [$2, which is required])])
  AS_CASE([$with_$2], [no], [AC_MSG_ERROR([dpt cannot do without $2])], [yes], [with_$2=])
  DPT_FIND([$1], [$2], [$3], [$4], [$5], [$with_$2])
  AS_IF([test $dpt_found = no],
    [AC_MSG_ERROR([lib$4 is missing; install $6 (Debian's name), or give --with-$2=PREFIX])])
])

# DPT_OPTIONAL(NAME, SWITCH, MODULES, HEADER, LIBRARY, FUNCTION, DEBIAN-PACKAGE, PURPOSE,
#              [SUBDIRECTORY], [FURTHER-CHECK])
# Adds --with-SWITCH[=PREFIX], and defines HAVE_NAME for C and for automake. The further check runs
# if the package is there, and may set dpt_found to no.
AC_DEFUN([DPT_OPTIONAL], [
  AC_ARG_WITH([$2], [AS_HELP_STRING([--with-$2@<:@=PREFIX@:>@], [$8 (default: if found)])],
              [], [: "${AS_TR_SH([with_$2]):=check}"])
  dpt_with=$AS_TR_SH([with_$2])
  dpt_found=no
  AS_CASE([$dpt_with], [yes | no | check], [dpt_where=], [dpt_where=$dpt_with])
  AS_IF([test "$dpt_with" != no], [DPT_FIND([$1], [$3], [$4], [$5], [$6], [$dpt_where], [$9])])
  AS_IF([test $dpt_found = yes], [$10],
        [test "$dpt_with" != no && test "$dpt_with" != check],
        [AC_MSG_ERROR([lib$5 is missing; install $7 (Debian's name), or give --with-$2=PREFIX or --without-$2])])
  AS_IF([test $dpt_found = yes], [AC_DEFINE([HAVE_$1], [1], [Define for $8.])])
  AM_CONDITIONAL([HAVE_$1], [test $dpt_found = yes])
  DPT_SUMMARY([$2], [$8])
])

# DPT_SUMMARY(SWITCH, PURPOSE)
# Adds a line to what configure says at its end, and the switch to a list for --version.
AC_DEFUN([DPT_SUMMARY], [
  AS_IF([test $dpt_found = yes], [dpt_built_with="$dpt_built_with $1"],
        [dpt_built_without="$dpt_built_without $1"])
  dpt_purpose="$2"
  dpt_summary="$dpt_summary
`printf '  %-10s %-4s %s' '$1' $dpt_found "$dpt_purpose"`"
])

# DPT_ICONV
# Follows all other packages. A prefix of theirs may have GNU libiconv, whose header then hides the
# C library's. Sets ICONV_LIBS.
AC_DEFUN([DPT_ICONV], [
  AC_MSG_CHECKING([what iconv needs])
  dpt_saved_cppflags=$CPPFLAGS
  dpt_saved_libs=$LIBS
  CPPFLAGS="$CPPFLAGS $dpt_all_cflags"
  dpt_found=no
  for dpt_libdir in none $dpt_all_libdirs; do
    ICONV_LIBS=
    test "$dpt_libdir" = none || ICONV_LIBS="-L$dpt_libdir -Wl,-rpath,$dpt_libdir -liconv"
    LIBS="$ICONV_LIBS $dpt_saved_libs"
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[@%:@include <iconv.h>]], [[iconv_close(iconv_open("", ""));]])],
      [dpt_found=yes; break])
  done
  CPPFLAGS=$dpt_saved_cppflags
  LIBS=$dpt_saved_libs
  AS_IF([test $dpt_found = no], [AC_MSG_ERROR([iconv does not link; add its library to LIBS])])
  AC_MSG_RESULT([${ICONV_LIBS:-nothing}])
  AC_SUBST([ICONV_LIBS])
])
