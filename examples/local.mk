noinst_PROGRAMS = examples/attention examples/demo examples/device examples/network \
    examples/prepack examples/decoder/decoder
examples_attention_LDADD = lib/libmemobj.la -lm
examples_demo_LDADD = lib/libmemobj.la
examples_device_LDADD = lib/libmemobj.la
examples_network_LDADD = lib/libmemobj.la
examples_prepack_LDADD = weights/libmemobj-weights.la lib/libmemobj.la
examples_decoder_decoder_LDADD = weights/libmemobj-weights.la lib/libmemobj.la -lm
examples_decoder_decoder_SOURCES = \
    examples/decoder/cache.c examples/decoder/cache.h examples/decoder/kernels.c \
    examples/decoder/kernels.h examples/decoder/main.c examples/decoder/model.c \
    examples/decoder/model.h examples/decoder/step.c examples/decoder/step.h
EXTRA_DIST += examples/mpi examples/python
