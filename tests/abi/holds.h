/* The one assertion of the programs that were written against earlier releases. */
#ifndef TESTS_ABI_HOLDS_H
#define TESTS_ABI_HOLDS_H

#include <memobj/memobj.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HOLDS(condition)                                                                           \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: %s is false; the last error is: %s\n", __FILE__,       \
                            __LINE__, #condition, mo_last_error()),                                \
                    exit(1)))

#endif
