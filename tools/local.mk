bin_PROGRAMS = tools/memobj
tools_memobj_LDADD = lib/libmemobj.la
tools_memobj_SOURCES = \
    tools/commands.h tools/layout.c tools/main.c
