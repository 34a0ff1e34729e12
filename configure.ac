AC_INIT([Sieve], [0.1.0], [], [sieve])
AC_CONFIG_SRCDIR([ext/sieve.c])
AC_CONFIG_AUX_DIR([.autotools])
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.40])
PKG_CHECK_MODULES([CHECK], [check], [], [AC_MSG_NOTICE([only "make check" needs the Check library])])
AC_CHECK_HEADER([xxhash.h], [], [AC_MSG_ERROR([Sieve needs the xxHash header])])
AC_CHECK_HEADER([CL/cl.h], [], [AC_MSG_ERROR([Sieve needs the Khronos OpenCL headers])],
                [#define CL_TARGET_OPENCL_VERSION 120])
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([floor], [m])

AC_ARG_ENABLE([werror], AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors]))
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
