noinst_PROGRAMS = examples/attention examples/demo examples/device
examples_attention_LDADD = lib/libmemobj.la -lm
examples_demo_LDADD = lib/libmemobj.la
examples_device_LDADD = lib/libmemobj.la
EXTRA_DIST += examples/python
