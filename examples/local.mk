noinst_PROGRAMS = examples/demo examples/device
examples_demo_LDADD = lib/libmemobj.la
examples_device_LDADD = lib/libmemobj.la
EXTRA_DIST += examples/python
