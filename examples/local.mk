noinst_PROGRAMS = examples/demo
examples_demo_LDADD = lib/libmemobj.la
