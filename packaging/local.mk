pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = memobj.pc memobj-weights.pc

cmakedir = $(libdir)/cmake/memobj
cmake_DATA = memobj-config.cmake memobj-config-version.cmake
cmake_templates = packaging/memobj-config.cmake.in packaging/memobj-config-version.cmake.in
EXTRA_DIST += $(cmake_templates)
CLEANFILES += $(cmake_DATA)

# configure would leave ${prefix} in the paths, which CMake does not know.
$(cmake_DATA): $(cmake_templates) Makefile
	$(AM_V_GEN)sed -e 's|@libdir[@]|$(libdir)|' -e 's|@includedir[@]|$(includedir)|' \
	    -e 's|@version[@]|$(VERSION)|' -e 's|@yajl_libs[@]|$(YAJL_STATIC_LIBS)|' \
	    $(srcdir)/packaging/$@.in >$@
