dnl MO_ADD_FLAGS(VARIABLE, FLAGS): substitutes VARIABLE with those FLAGS that the compiler takes.
AC_DEFUN([MO_ADD_FLAGS], [
for mo_flag in $2; do
    AC_MSG_CHECKING([whether $CC takes $mo_flag])
    mo_saved_cflags=$CFLAGS
    CFLAGS="$CFLAGS -Werror $mo_flag"
    AC_LINK_IFELSE([AC_LANG_SOURCE([int main(void) { return 0; }])],
                   [$1="$$1 $mo_flag"; AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
    CFLAGS=$mo_saved_cflags
done
AC_SUBST([$1])
])
