bin_PROGRAMS = tools/memobj
dist_man1_MANS = tools/memobj.1
tools_memobj_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/tools $(YAJL_CFLAGS)
tools_memobj_LDADD = weights/libmemobj-weights.la lib/libmemobj.la $(YAJL_LIBS) $(ICONV_LIBS)
tools_memobj_SOURCES = \
    tools/commands.c tools/devices.c tools/layout.c tools/main.c tools/picture.c tools/picture.h \
    tools/common/arguments.c tools/common/arguments.h tools/common/commands.h \
    tools/common/system.h tools/common/system_posix.c tools/common/system_windows.c \
    tools/common/terminal.c tools/common/terminal.h \
    tools/plans/csv.c tools/plans/csv.h tools/plans/numbers.c tools/plans/numbers.h \
    tools/plans/plan.c tools/plans/plan_file.c tools/plans/plan_file.h tools/plans/plan_svg.c \
    tools/plans/svg.c tools/plans/svg.h tools/plans/timeline.c tools/plans/timeline.h \
    tools/plans/timeline_svg.c tools/plans/trace.c \
    tools/weights/as_json.c tools/weights/as_json.h tools/weights/convert.c tools/weights/diff.c \
    tools/weights/list.c tools/weights/listing.c tools/weights/listing.h tools/weights/progress.c \
    tools/weights/progress.h tools/weights/range.c tools/weights/range.h tools/weights/settings.c \
    tools/weights/settings.h tools/weights/show.c
