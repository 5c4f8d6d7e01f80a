# Tests of internals link this; it is all that the installed library holds.
noinst_LTLIBRARIES = lib/libinternal.la
lib_libinternal_la_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/lib
lib_libinternal_la_CFLAGS = $(AM_CFLAGS) $(MO_LIB_CFLAGS)
lib_libinternal_la_LIBADD = -lm
lib_libinternal_la_SOURCES = \
    lib/alloc/arena.c lib/alloc/contiguous.c lib/alloc/first_fit.c lib/alloc/free_list.c \
    lib/alloc/free_list.h lib/alloc/joining.c lib/alloc/packing.h lib/alloc/planner.c \
    lib/alloc/planner.h lib/alloc/pool.c lib/alloc/pool.h lib/alloc/problem.c lib/alloc/search.c \
    lib/alloc/settling.c lib/alloc/skyline.c lib/alloc/sweep.c lib/alloc/workspace.c \
    lib/base/checked.h lib/base/compiler.h lib/base/error.c lib/base/error.h lib/base/fpmode.h \
    lib/base/huge_pages.c lib/base/isa.c lib/base/isa.h lib/base/lock.c lib/base/lock.h \
    lib/base/number.c lib/base/number.h lib/base/number_code.h lib/base/number_text.c \
    lib/base/number_text.h lib/base/os.h lib/base/os_cpu.c lib/base/os_files.c lib/base/os_libc.c \
    lib/base/os_loader.c lib/base/os_memory.c lib/base/os_posix.h lib/base/os_threads.c \
    lib/base/os_windows.h lib/base/os_windows_files.c lib/base/os_windows_process.c \
    lib/base/os_windows_text.c lib/base/portable.h lib/base/quote.c lib/base/quote.h \
    lib/base/refcount.h lib/base/sanitizer.c lib/base/sanitizer.h lib/base/setting.h \
    lib/base/sized.c lib/base/sized.h lib/base/strict_float.h lib/base/text.c lib/base/text.h \
    lib/base/traits_code.h lib/base/type_rows.h lib/base/units.h lib/base/version.c \
    lib/debug/checker.c lib/debug/claims.c lib/debug/debug.h lib/debug/modes.c lib/debug/record.c \
    lib/debug/trace.c lib/debug/tracking.c lib/debug/watch.c \
    lib/device/allocate.c lib/device/allocate.h lib/device/cpu.c lib/device/device.c \
    lib/device/device.h lib/device/driver.c lib/device/driver.h lib/device/held.c \
    lib/device/held.h lib/device/opencl.c lib/device/opencl.h lib/device/opencl_api.h \
    lib/device/opencl_buffers.c lib/device/opencl_buffers.h lib/device/opencl_calls.c \
    lib/device/opencl_calls.h lib/device/opencl_driver.c lib/device/opencl_driver.h \
    lib/device/opencl_kernels.c lib/device/opencl_kernels.h lib/device/place.c lib/device/place.h \
    lib/device/registry.c lib/device/self_test.c lib/device/self_test.h lib/device/stream.c \
    lib/device/stream.h lib/device/threads.c lib/device/vendor.c lib/device/vendor.h \
    lib/device/vendor_api.h lib/device/vendor_compiler.c lib/device/vendor_compiler.h \
    lib/device/vendor_table.c lib/device/vendor_table.h \
    lib/exchange/dlpack.c lib/exchange/dlpack.h lib/exchange/dlpack_abi.h lib/exchange/export.c \
    lib/exchange/file.c lib/exchange/import.c \
    lib/fill/fill.c lib/fill/fill.h lib/fill/remote.c \
    lib/kernels/block_codes.c lib/kernels/blocks.h lib/kernels/blocks_scalar.c lib/kernels/chain.c \
    lib/kernels/chain.h lib/kernels/codec.h lib/kernels/codecs_avx2.c lib/kernels/codecs_avx512.c \
    lib/kernels/codecs_neon.c lib/kernels/codecs_vector.h lib/kernels/compare_vector.h \
    lib/kernels/convert.h lib/kernels/convert_rows.c lib/kernels/convert_rows.h \
    lib/kernels/convert_scalar.c lib/kernels/copy_vector.h lib/kernels/decode_blocks_vector.h \
    lib/kernels/dispatch.c lib/kernels/dispatch.h lib/kernels/elements_vector.h \
    lib/kernels/encode_blocks_vector.h lib/kernels/extremes.h lib/kernels/extremes_scalar.c \
    lib/kernels/extremes_vector.h lib/kernels/fill.h lib/kernels/fill_avx2.c \
    lib/kernels/fill_neon.c lib/kernels/fill_nests.c lib/kernels/fill_vector.h \
    lib/kernels/k_search.h lib/kernels/k_search_scalar.c lib/kernels/k_search_vector.h \
    lib/kernels/kernels.h lib/kernels/move.h lib/kernels/move_scalar.c lib/kernels/moves_avx2.c \
    lib/kernels/moves_avx512.c lib/kernels/moves_neon.c lib/kernels/nibbles_vector.h \
    lib/kernels/nontemporal_vector.h lib/kernels/ops_avx2.h lib/kernels/ops_avx512.h \
    lib/kernels/ops_neon.h lib/kernels/pairs_x86.h lib/kernels/prefetch.h lib/kernels/quant_avx2.c \
    lib/kernels/quant_avx512.c lib/kernels/quant_neon.c lib/kernels/row_list.h \
    lib/kernels/rules_code.h lib/kernels/scales_vector.h lib/kernels/shuffle_vector.h \
    lib/kernels/transpose_avx512.h lib/kernels/transpose_lanes.h lib/kernels/transpose_vector.h \
    lib/kernels/transpose_widths.h lib/kernels/vector_types.h \
    lib/launch/access_code.h lib/launch/arguments_code.h lib/launch/batch.c lib/launch/batch.h \
    lib/launch/blocks_code.h lib/launch/convert_code.h lib/launch/draw.c lib/launch/floats_code.h \
    lib/launch/form.c lib/launch/kernel.c lib/launch/kernel.h lib/launch/kernel_code.h \
    lib/launch/move_code.h lib/launch/scales_code.h lib/launch/source.c lib/launch/steps_code.h \
    lib/launch/tile_code.h lib/launch/work_code.h \
    lib/layout/create.c lib/layout/desc.h lib/layout/dtype.c lib/layout/dtype.h \
    lib/layout/fill_value.c lib/layout/fill_value.h lib/layout/fills.c lib/layout/fills.h \
    lib/layout/format.c lib/layout/measure.c lib/layout/measure.h lib/layout/names.c \
    lib/layout/parse.c lib/layout/positions.c lib/layout/query.c lib/layout/view_shapes.c \
    lib/layout/view_shapes.h \
    lib/memory/adoptions.c lib/memory/adoptions.h lib/memory/creation.c lib/memory/memory.c \
    lib/memory/memory.h lib/memory/object.h lib/memory/padding.c lib/memory/rebind.c \
    lib/memory/scaled.c lib/memory/scaled.h lib/memory/storage.c lib/memory/storage.h \
    lib/memory/views.c lib/memory/watch.h lib/memory/window.c lib/memory/window.h \
    lib/nest/boxes.c lib/nest/nest.c lib/nest/nest.h lib/nest/tile.c \
    lib/plan/grid.c lib/plan/grid.h lib/plan/images.c lib/plan/job.c lib/plan/job.h \
    lib/plan/launches.c lib/plan/pass.c lib/plan/pass.h lib/plan/plan.c lib/plan/plan.h \
    lib/plan/route.c lib/plan/shuffle.c lib/plan/step.c \
    lib/quant/on_device.c lib/quant/on_host.c lib/quant/operands.c lib/quant/operands.h \
    lib/quant/quant_job.c lib/quant/quant_job.h lib/quant/quantize.c lib/quant/quantize.h \
    lib/quant/rules.c lib/quant/script.c lib/quant/script.h lib/quant/sequence.c \
    lib/quant/sequence.h lib/quant/split.c \
    lib/run/host.c lib/run/launching.c lib/run/overlap.c lib/run/parts.c lib/run/run.h \
    lib/run/scratch.c lib/run/scratch.h lib/run/slabs.c lib/run/slabs.h lib/run/staging.c \
    lib/run/transfer.c \
    lib/tensor/clone.c lib/tensor/clone.h lib/tensor/column.c lib/tensor/column.h \
    lib/tensor/compare.c lib/tensor/copy.c lib/tensor/copy.h lib/tensor/element.c \
    lib/tensor/error_sums.c lib/tensor/error_sums.h lib/tensor/from_text.c lib/tensor/gather.c \
    lib/tensor/growth.c lib/tensor/in_place.c lib/tensor/in_place.h lib/tensor/in_slabs.c \
    lib/tensor/indexing.c lib/tensor/indexing.h lib/tensor/losses.c lib/tensor/map.c \
    lib/tensor/print.c lib/tensor/reorder.c lib/tensor/reorder_plan.c lib/tensor/rows.c \
    lib/tensor/rows_on_device.c lib/tensor/scaling.c lib/tensor/scaling.h lib/tensor/values.c \
    lib/tensor/values.h lib/tensor/with_scales.c

lib_LTLIBRARIES = lib/libmemobj.la
lib_libmemobj_la_SOURCES =
lib_libmemobj_la_LIBADD = lib/libinternal.la
# A release that adds functions raises the first and last numbers, so the soname stays.
lib_libmemobj_la_LDFLAGS = -version-info 3:0:2 -no-undefined $(MO_LIB_LDFLAGS)
if ELF
lib_libmemobj_la_LDFLAGS += -Wl,--version-script=$(srcdir)/lib/memobj.map
EXTRA_lib_libmemobj_la_DEPENDENCIES = lib/memobj.map
else
lib_libmemobj_la_LDFLAGS += -export-symbols lib/memobj.sym
EXTRA_lib_libmemobj_la_DEPENDENCIES = lib/memobj.sym
endif
EXTRA_DIST += lib/memobj.map
