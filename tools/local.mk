bin_PROGRAMS = tools/memobj
dist_man1_MANS = tools/memobj.1
tools_memobj_CPPFLAGS = $(AM_CPPFLAGS) $(YAJL_CFLAGS)
tools_memobj_LDADD = weights/libmemobj-weights.la lib/libmemobj.la $(YAJL_LIBS) $(ICONV_LIBS)
tools_memobj_SOURCES = \
    tools/arguments.c tools/arguments.h tools/changes.c tools/changes.h tools/commands.h \
    tools/convert.c tools/csv.c tools/csv.h tools/devices.c tools/diff.c tools/layout.c \
    tools/list.c tools/list_json.c tools/listing.c tools/listing.h tools/losses.c tools/losses.h \
    tools/main.c tools/numbers.c tools/numbers.h tools/overwrite.c tools/overwrite.h \
    tools/picture.c tools/picture.h tools/plan.c \
    tools/plan_file.c tools/plan_file.h tools/plan_svg.c tools/range.c tools/range.h tools/show.c \
    tools/sparing.c tools/sparing.h \
    tools/svg.c tools/svg.h tools/system.h tools/system_posix.c tools/system_windows.c \
    tools/terminal.c tools/terminal.h tools/timeline.c tools/timeline.h tools/timeline_svg.c \
    tools/trace.c
