/* DLPack's binary layout, under names of our own. A test holds it to the real header. */
#ifndef MO_EXCHANGE_DLPACK_ABI_H
#define MO_EXCHANGE_DLPACK_ABI_H

#include <stdint.h>

/* Version 1.1 is the first that has the 4- and 8-bit floats. */
enum { MO_DL_MAJOR = 1, MO_DL_MINOR = 1 };
enum { MO_DL_READ_ONLY = 1, MO_DL_IS_COPIED = 2, MO_DL_SUBBYTE_PADDED = 4 };

enum {
    MO_DL_CPU = 1,
    MO_DL_CUDA = 2,
    MO_DL_CUDA_HOST = 3,
    MO_DL_OPENCL = 4,
    MO_DL_ROCM = 10,
    MO_DL_ROCM_HOST = 11,
    MO_DL_CUDA_MANAGED = 13
};

enum {
    MO_DL_INT = 0,
    MO_DL_UINT = 1,
    MO_DL_FLOAT = 2,
    MO_DL_BFLOAT = 4,
    MO_DL_COMPLEX = 5,
    MO_DL_BOOL = 6,
    MO_DL_F8_E4M3 = 10,
    MO_DL_F8_E4M3FNUZ = 11,
    MO_DL_F8_E5M2 = 12,
    MO_DL_F8_E5M2FNUZ = 13,
    MO_DL_E8M0 = 14,
    MO_DL_F4_E2M1 = 17
};

typedef struct {
    void *data;
    int32_t device_type, device_id;
    int32_t ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} mo_dl_tensor_t;

typedef struct mo_dl_legacy {
    mo_dl_tensor_t tensor;
    void *context;
    void (*deleter)(struct mo_dl_legacy *self);
} mo_dl_legacy_t;

typedef struct mo_dl_versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct mo_dl_versioned *self);
    uint64_t flags;
    mo_dl_tensor_t tensor;
} mo_dl_versioned_t;

#endif
