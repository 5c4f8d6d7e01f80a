ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -I$(top_srcdir)/include
AM_CFLAGS = -std=c11 -pthread $(MO_WARNINGS)

EXTRA_DIST = LICENSE run packaging/needs.sh docs .clang-format .clang-tidy ruff.toml Doxyfile CMakeLists.txt \
    pyproject.toml setup.py MANIFEST.in python/extension python/memobj
CLEANFILES = lib/memobj.sym weights/memobj-weights.sym

.map.sym:
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed -n 's/^ *\(mo_[a-z0-9_]*\);$$/\1/p' $< >$@

include include/local.mk
include lib/local.mk
include weights/local.mk
include tools/local.mk
include examples/local.mk
include packaging/local.mk
include tests/local.mk
