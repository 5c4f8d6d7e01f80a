lib_LTLIBRARIES += weights/libmemobj-weights.la
weights_libmemobj_weights_la_CPPFLAGS = $(AM_CPPFLAGS) $(YAJL_CFLAGS)
weights_libmemobj_weights_la_CFLAGS = $(AM_CFLAGS) $(MO_LIB_CFLAGS)
weights_libmemobj_weights_la_LIBADD = lib/libmemobj.la $(YAJL_LIBS) -lm
weights_libmemobj_weights_la_LDFLAGS = -version-info 2:0:1 -no-undefined $(MO_LIB_LDFLAGS)
if ELF
weights_libmemobj_weights_la_LDFLAGS += -Wl,--version-script=$(srcdir)/weights/memobj-weights.map
EXTRA_weights_libmemobj_weights_la_DEPENDENCIES = weights/memobj-weights.map
else
weights_libmemobj_weights_la_LDFLAGS += -export-symbols weights/memobj-weights.sym
EXTRA_weights_libmemobj_weights_la_DEPENDENCIES = weights/memobj-weights.sym
endif
EXTRA_DIST += weights/memobj-weights.map
weights_libmemobj_weights_la_SOURCES = \
    weights/config.c weights/config.h weights/contents.c weights/contents.h \
    weights/convention_shapes.c weights/conventions.c weights/conventions.h weights/convert.c \
    weights/convert.h weights/convert_files.c weights/convert_notes.c weights/convert_presets.c \
    weights/convert_schemes.c weights/convert_tasks.c weights/fail.c weights/fail.h \
    weights/folder.c weights/folder.h weights/gguf_values.c weights/gguf_values.h weights/json.c \
    weights/json.h weights/lookup.c weights/lookup.h weights/notes.c weights/notes.h \
    weights/objects.c weights/objects.h weights/open.c weights/os.h weights/os_posix.c \
    weights/os_win32.c weights/outline.c weights/outline.h weights/output.c weights/output.h \
    weights/put.c weights/read_gguf.c weights/read_npy.c weights/read_safetensors.c \
    weights/readable.c weights/readable.h weights/readers.h weights/recognize.c weights/scaled.c \
    weights/scaled.h weights/shards.c weights/sparing.c weights/sparing.h weights/store.c \
    weights/store.h weights/table.c weights/table.h weights/types.c weights/types.h \
    weights/unpack.c weights/write_gguf.c weights/write_npy.c weights/write_safetensors.c \
    weights/write_tensor.c weights/write_tensor.h weights/writer.c weights/writer.h
