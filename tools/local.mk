bin_PROGRAMS = tools/memobj
dist_man1_MANS = tools/memobj.1
tools_memobj_LDADD = lib/libmemobj.la
tools_memobj_SOURCES = \
    tools/commands.h tools/csv.c tools/csv.h tools/devices.c tools/layout.c tools/main.c \
    tools/plan.c tools/plan_file.c tools/plan_file.h tools/plan_svg.c
