/* DLPack's versioned tensor, and the types that Python's buffers and NumPy have for its own. */
#ifndef PYTHON_EXTENSION_TENSOR_H
#define PYTHON_EXTENSION_TENSOR_H

#include <stddef.h>
#include <stdint.h>

enum { DL_CPU = 1, DL_CUDA = 2, DL_OPENCL = 4, DL_ROCM = 10, DL_CUDA_MANAGED = 13 };
enum {
    DL_INT,
    DL_UINT,
    DL_FLOAT,
    DL_BFLOAT = 4,
    DL_COMPLEX,
    DL_BOOL,
    DL_E4M3 = 10,
    DL_E4M3FNUZ = 11,
    DL_E5M2 = 12,
    DL_E5M2FNUZ = 13,
    DL_E8M0 = 14
};
enum { DL_READ_ONLY = 1, DL_IS_COPIED = 2 };

typedef struct {
    uint8_t code, bits;
    uint16_t lanes;
} element_t;

typedef struct DLManagedTensorVersioned {
    uint32_t version[2];
    void *context;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    void *data;
    int32_t device[2], rank;
    element_t element;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} tensor_t;

static const struct {
    const char *format;
    uint8_t code, size;
} formats[] = {{"?", DL_BOOL, 1},
               {"b", DL_INT, 1},
               {"B", DL_UINT, 1},
               {"h", DL_INT, 2},
               {"H", DL_UINT, 2},
               {"i", DL_INT, 4},
               {"I", DL_UINT, 4},
               {"l", DL_INT, sizeof(long)},
               {"L", DL_UINT, sizeof(long)},
               {"q", DL_INT, 8},
               {"Q", DL_UINT, 8},
               {"n", DL_INT, sizeof(size_t)},
               {"N", DL_UINT, sizeof(size_t)},
               {"c", DL_UINT, 1},
               {"e", DL_FLOAT, 2},
               {"f", DL_FLOAT, 4},
               {"d", DL_FLOAT, 8},
               {"Zf", DL_COMPLEX, 8},
               {"Zd", DL_COMPLEX, 16}};

#endif
