memobjincludedir = $(includedir)/memobj
memobjinclude_HEADERS = \
    include/memobj/arena.h include/memobj/backend.h include/memobj/checker.h \
    include/memobj/mpi.h include/memobj/trace.h include/memobj/cpu.h include/memobj/desc.h \
    include/memobj/device.h include/memobj/dlpack.h include/memobj/dtype.h include/memobj/file.h \
    include/memobj/dnnl.h include/memobj/gather.h include/memobj/growth.h include/memobj/inspect.h \
    include/memobj/memobj.hpp include/memobj/quant.h include/memobj/scaled.h \
    include/memobj/memobj.h include/memobj/memory.h include/memobj/openmp.h include/memobj/pool.h \
    include/memobj/reorder.h include/memobj/status.h include/memobj/stream.h \
    include/memobj/tracking.h include/memobj/version.h \
    include/memobj/convert.h include/memobj/weights.h include/memobj/workspace.h
