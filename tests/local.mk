test_cppflags = $(AM_CPPFLAGS) -I$(top_srcdir)/tests $(CHECK_CFLAGS) \
    -DSTANDIN='"$(abs_top_builddir)/tests/.libs/standin.so"'
test_scripts = tests/scripts/tool-layout.sh tests/scripts/tool-plan.sh \
    tests/scripts/tool-trace.sh tests/scripts/tool-weights.sh \
    tests/scripts/devices.sh tests/scripts/checkers.sh tests/scripts/docs.sh \
    tests/scripts/guest.sh tests/scripts/mistakes.sh
EXTRA_DIST += tests/conftest.py tests/run-suites.sh tests/lint.sh tests/package.sh tests/scripts tests/abi \
    tests/bare tests/fuzz tests/peers tests/bench tests/simde tests/windows tests/mpi tests/python \
    tests/standin/.clang-tidy

test_environment = SOURCE='$(abs_top_srcdir)' BUILD='$(abs_top_builddir)' CC='$(CC)' \
    CFLAGS='$(CFLAGS)' PEERS='$(PEERS)'

if HAVE_CHECK
check_LTLIBRARIES = tests/libsupport.la tests/standin.la
check_PROGRAMS = tests/api.test tests/internal.test tests/faults.test tests/weights.test \
    tests/weights_faults.test

# MEMOBJ_SUITES in the environment names the programs and scripts to run, instead of all of them.
check-local: check-programs
	@$(test_environment) $(top_srcdir)/tests/run-suites.sh \
	    $${MEMOBJ_SUITES:-$(check_PROGRAMS) $(test_scripts:%=$(top_srcdir)/%)}
else
check-local:
	@echo "The tests need Check (Debian: check). Install it and run configure again."; exit 1
endif

tests_libsupport_la_CPPFLAGS = $(test_cppflags)
tests_libsupport_la_LIBADD = $(CHECK_LIBS) -lm
tests_libsupport_la_SOURCES = \
    tests/support/device_trials.c tests/support/device_trials.h \
    tests/support/devices.c tests/support/devices.h tests/support/dlpack.h \
    tests/support/kernel_cases.c tests/support/kernel_cases.h \
    tests/support/fixtures.c tests/support/fixtures.h tests/support/numbers.c \
    tests/support/numbers.h tests/support/oracle.c tests/support/oracle.h tests/support/plans.h \
    tests/support/quant_trial.c tests/support/quant_trial.h tests/support/runner.c \
    tests/support/random.h tests/support/test.c tests/support/test.h tests/support/trial.c \
    tests/support/trial.h

# -rpath makes it a shared library, though it is never installed.
tests_standin_la_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/tests -I$(top_srcdir)/lib
tests_standin_la_LDFLAGS = -module -avoid-version -rpath /nowhere
tests_standin_la_SOURCES = \
    tests/standin/kernel.c tests/standin/kernel.h tests/standin/standin.c tests/standin/standin.h \
    tests/standin/traffic.c tests/standin/traffic.h

tests_api_test_CPPFLAGS = $(test_cppflags)
tests_api_test_LDADD = tests/libsupport.la lib/libmemobj.la
tests_api_test_LDFLAGS = -no-install
tests_api_test_SOURCES = \
    tests/layout/desc.c tests/layout/like.c tests/layout/text.c \
    tests/tensor/from_text.c tests/tensor/in_slabs.c \
    tests/guest/float_modes.c tests/guest/fork.c tests/guest/threads.c tests/guest/long_use.c tests/guest/mappings.c \
    tests/device/conformance.c tests/device/graphs.c tests/device/launches.c \
    tests/device/kernels.c tests/device/vendors.c \
    tests/memory/adoption.c tests/memory/checker.c tests/memory/model.c tests/memory/ownership.c \
    tests/memory/padding.c tests/memory/tracking.c \
    tests/memory/unaligned.c tests/memory/views.c \
    tests/reorder/cases.c tests/reorder/conversions.c tests/reorder/properties.c \
    tests/quant/blocks.c tests/quant/cases.c tests/quant/golden.c tests/quant/properties.c \
    tests/quant/recipes.c \
    tests/tensor/cases.c tests/tensor/chains.c tests/tensor/compare.c tests/tensor/growth.c \
    tests/tensor/losses.c tests/tensor/in_place.c \
    tests/tensor/gather.c tests/tensor/scaled.c tests/tensor/scaled_calls.c \
    tests/alloc/arena.c tests/alloc/pool.c tests/alloc/workspace.c \
    tests/exchange/dlpack.c tests/exchange/file.c

tests_weights_test_CPPFLAGS = $(test_cppflags) $(YAJL_CFLAGS)
tests_weights_test_LDADD = tests/libsupport.la weights/libmemobj-weights.la lib/libmemobj.la
tests_weights_test_LDFLAGS = -no-install
tests_weights_test_SOURCES = \
    tests/weights/files.c tests/weights/files.h tests/weights/limits.c tests/weights/reading.c \
    tests/weights/saving.c tests/weights/scaled.c tests/weights/checkpoints.c \
    tests/weights/converting.c tests/weights/sets.c

tests_internal_test_CPPFLAGS = $(test_cppflags) -I$(top_srcdir)/lib
tests_internal_test_LDADD = tests/libsupport.la lib/libinternal.la
tests_internal_test_LDFLAGS = -Wl,--wrap=mo_cache_thresholds,--wrap=mo_os_count_cores
tests_internal_test_SOURCES = \
    tests/kernels/convert.c tests/kernels/fill.c tests/kernels/move.c tests/reorder/thresholds.c \
    tests/reorder/scratch.c tests/device/as_gpu.c

tests_faults_test_CPPFLAGS = $(test_cppflags) -I$(top_srcdir)/lib
tests_faults_test_LDADD = tests/libsupport.la lib/libinternal.la
tests_faults_test_LDFLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign \
    -Wl,--wrap=free,--wrap=tsearch,--wrap=strdup,--wrap=pthread_setspecific \
    -Wl,--wrap=mmap$(LARGE),--wrap=munmap,--wrap=open$(LARGE),--wrap=fstat$(LARGE),--wrap=ftruncate$(LARGE) \
    -Wl,--wrap=fcntl$(LARGE),--wrap=memfd_create,--wrap=dlopen,--wrap=realpath
tests_faults_test_SOURCES = \
    tests/faults/arguments.c tests/faults/failures.c tests/faults/hot_paths.c \
    tests/faults/inject.c tests/faults/inject.h tests/faults/stack.c tests/faults/world.c \
    tests/faults/world.h

# The weights library and YAJL are linked in statically, so that their calls are wrapped too.
tests_weights_faults_test_CPPFLAGS = $(tests_faults_test_CPPFLAGS) $(YAJL_CFLAGS) -DMO_STORE_PAGE_BYTES=0
tests_weights_faults_test_LDADD = $(tests_faults_test_LDADD) $(YAJL_STATIC_LIBS)
tests_weights_faults_test_LDFLAGS = $(tests_faults_test_LDFLAGS) \
    -Wl,--wrap=openat$(LARGE),--wrap=pwrite$(LARGE),--wrap=fsync,--wrap=sync_file_range,--wrap=linkat,--wrap=renameat
tests_weights_faults_test_SOURCES = \
    tests/faults/inject.c tests/faults/weights.c tests/weights/files.c $(weights_libmemobj_weights_la_SOURCES)

# These need the peers, so only `make peers` and `make bench` build them.
EXTRA_PROGRAMS = tests/peers.test tests/compilers.test tests/bench/bench
CLEANFILES += $(EXTRA_PROGRAMS)
peer_cppflags = $(test_cppflags) -idirafter $(PEERS)/include
peer_python = env PYTHONPATH=$(top_srcdir)/tests/peers $(PEERS)/bin/python -B
peer_ldflags = -no-install -L$(PEERS)/lib -Wl,-rpath,$(PEERS)/lib

tests_peers_test_CPPFLAGS = $(peer_cppflags)
tests_peers_test_LDADD = tests/libsupport.la lib/libmemobj.la -ldnnl -l:libOpenCL.so.1
tests_peers_test_LDFLAGS = $(peer_ldflags)
tests_peers_test_SOURCES = \
    tests/peers/onednn.c tests/peers/onednn.h tests/peers/opencl.c tests/peers/padding.c \
    tests/peers/bridge.c tests/peers/reorder.c

tests_compilers_test_CPPFLAGS = $(test_cppflags) -I$(top_srcdir)/lib
tests_compilers_test_LDADD = tests/libsupport.la lib/libinternal.la
tests_compilers_test_SOURCES = tests/peers/compilers.c

tests_bench_bench_CPPFLAGS = $(peer_cppflags)
tests_bench_bench_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS)
tests_bench_bench_LDADD = tests/bench/loops.o lib/libmemobj.la -ldnnl -lm
tests_bench_bench_LDFLAGS = $(peer_ldflags)
tests_bench_bench_SOURCES = \
    tests/bench/alloc.c tests/bench/bench.c tests/bench/bench.h tests/bench/device.c \
    tests/bench/exchange.c tests/bench/main.c tests/bench/object.c tests/bench/pad.c tests/bench/plan.c \
    tests/bench/checker.c tests/bench/cliffs.c tests/bench/growth.c tests/bench/reorder.c tests/bench/reorder_race.c \
    tests/bench/reorder_race.h tests/bench/calls.c tests/bench/hunt.c tests/bench/tokens.c \
    tests/peers/onednn.c tests/peers/onednn.h

# The loops that small calls are timed against get these flags, and not the user's CFLAGS.
CLEANFILES += tests/bench/loops.o
tests/bench/loops.o: $(top_srcdir)/tests/bench/loops.c $(top_srcdir)/tests/bench/loops.h
	@$(MKDIR_P) tests/bench
	$(CC) -O3 -march=native -ffast-math -I$(top_srcdir)/tests -c -o $@ $(top_srcdir)/tests/bench/loops.c

.PHONY: check-emulated check-programs peers-programs bench-programs peers bench
check-programs: all-am $(check_LTLIBRARIES) $(check_PROGRAMS)
peers-programs: all-am tests/standin.la tests/peers.test tests/compilers.test
bench-programs: all-am tests/bench/bench

check-emulated: check-programs
	@$(top_srcdir)/tests/run-suites.sh $(check_PROGRAMS:%="$(EMULATOR) %")

peers: peers-programs
	@$(test_environment) OMP_WAIT_POLICY=passive $(top_srcdir)/tests/run-suites.sh tests/peers.test \
	    tests/compilers.test $(top_srcdir)/tests/peers/headers.sh \
	    "$(peer_python) -m pytest -q -p no:cacheprovider $(top_srcdir)/tests/peers"

bench: bench-programs
	@test -f '$(top_srcdir)/tests/bench/$(BENCH).py' || tests/bench/bench $(BENCH)
	@for group in pytorch gather quant weights_files presets ceilings; do case '$(BENCH)' in '' | $$group) \
	    $(test_environment) $(peer_python) $(top_srcdir)/tests/bench/$$group.py || exit ;; esac; done
	@case '$(BENCH)' in '' | growth) $(MAKE) -s tests/bench/append && tests/bench/append ;; esac

# The one C++ program has its own rule, so that configure needs no C++ compiler.
CLEANFILES += tests/bench/append
tests/bench/append: $(top_srcdir)/tests/bench/append.cpp lib/libmemobj.la
	g++ -std=c++20 -O2 -I$(top_srcdir)/include -idirafter $(PEERS)/include -o $@ \
	    $(top_srcdir)/tests/bench/append.cpp -Llib/.libs -Wl,-rpath,$(abs_top_builddir)/lib/.libs \
	    -L$(PEERS)/lib -Wl,-rpath,$(PEERS)/lib -lmemobj -ltorch_cpu -lc10
