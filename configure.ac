AC_PREREQ([2.69])
dnl The header is included and discarded, so that a new version there makes configure out of date.
m4_divert_text([KILL], [m4_include([include/memobj/version.h])])
m4_define([mo_version],
          m4_esyscmd_s([sed -n 's/^#define MO_VERSION_[A-Z]* //p' include/memobj/version.h | paste -sd. -]))
AC_INIT([libmemobj], mo_version)
AC_CONFIG_SRCDIR([include/memobj/memobj.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Werror])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AC_OPENMP
AM_PROG_AR
LT_INIT([win32-dll])

AC_SEARCH_LIBS([dlopen], [dl])

dnl Only ELF has versions of symbols. Elsewhere the same names are exported plainly.
is_elf=yes
AS_CASE([$host_os],
        [mingw*], [is_elf=no
                   CPPFLAGS="$CPPFLAGS -D__USE_MINGW_ANSI_STDIO=1"
                   MO_ADD_FLAGS([MO_LIB_CFLAGS], [-Wa,-muse-unaligned-vector-move])
                   AS_IF([test -n "$MO_LIB_CFLAGS"],
                         [MO_LIB_CFLAGS="$MO_LIB_CFLAGS -DMO_UNALIGNED_VECTOR_MOVES"])],
        [darwin*], [is_elf=no
                    AC_SUBST([ICONV_LIBS], [${ICONV_LIBS--liconv}])],
        [MO_ADD_FLAGS([MO_LIB_LDFLAGS], [-Wl,-Bsymbolic-functions])
         MO_ADD_FLAGS([MO_LIB_CFLAGS], [-fno-semantic-interposition -fno-plt -fstack-clash-protection])])
AM_CONDITIONAL([ELF], [test "$is_elf" = yes])

dnl These go beside the user's CFLAGS, never into them.
MO_ADD_FLAGS([MO_WARNINGS], [-Wall -Wextra])
MO_ADD_FLAGS([MO_LIB_CFLAGS], [-fvisibility=hidden])
dnl Following each variable through the unrolled kernels takes GCC up to two fifths of its time on them.
MO_ADD_FLAGS([MO_LIB_CFLAGS], [-fno-var-tracking-assignments])
dnl Every call fits 32 KiB of stack.
MO_ADD_FLAGS([MO_LIB_CFLAGS], [-Wframe-larger-than=8192])

AC_ARG_ENABLE([assertions],
              [AS_HELP_STRING([--enable-assertions], [for tests: abort if the library breaks its own invariants])])
AS_IF([test "$enable_assertions" = yes], [MO_LIB_CFLAGS="$MO_LIB_CFLAGS -DMO_ASSERTIONS"])

dnl For the tests that make these calls fail.
AC_CHECK_DECL([__GLIBC__], [AC_SUBST([LARGE], [64])], [], [#include <stdio.h>])

PKG_CHECK_MODULES([CHECK], [check >= 0.13], [have_check=yes],
                  [AC_MSG_WARN([Check was not found, so make check will fail])])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

AC_ARG_WITH([yajl], [AS_HELP_STRING([--without-yajl], [leave out safetensors, memobj trace and memobj list --json])])
AC_ARG_WITH([jansson], [AS_HELP_STRING([--without-jansson], [the older name of --without-yajl])],
            [: "${with_yajl:=$withval}"])
have_yajl=no
AS_IF([test "$with_yajl" != no],
      [PKG_CHECK_MODULES([YAJL], [yajl >= 2.1], [have_yajl=yes], [:])])
AS_IF([test "$have_yajl" = yes],
      [YAJL_CFLAGS="$YAJL_CFLAGS -DMO_HAVE_YAJL"
       dnl YAJL's static library is libyajl_s.a, which its own pkg-config file does not say.
       YAJL_STATIC_LIBS=$YAJL_LIBS
       AC_CHECK_LIB([yajl_s], [yajl_alloc],
                    [YAJL_STATIC_LIBS=`AS_ECHO(["$YAJL_LIBS "]) | sed 's/-lyajl /-lyajl_s /'`],
                    [], [$YAJL_LIBS])],
      [AS_IF([test "$with_yajl" = yes], [AC_MSG_ERROR([YAJL (Debian: libyajl-dev) was not found])])
       AC_MSG_WARN([without YAJL (Debian: libyajl-dev), safetensors is left out])])
AC_SUBST([YAJL_STATIC_LIBS])

AC_ARG_WITH([peers],
            [AS_HELP_STRING([--with-peers=DIR], [where make peers and make bench find oneDNN])])
AC_SUBST([PEERS], ["$with_peers"])

AC_CONFIG_FILES([Makefile memobj.pc:packaging/memobj.pc.in
                 memobj-weights.pc:packaging/memobj-weights.pc.in])
AC_OUTPUT
