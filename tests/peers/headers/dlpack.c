/* Compiles only if every size, offset and constant is that of the real DLPack 1.3 header, and our
 * public header goes with it. */
#include "exchange/dlpack_abi.h"

#include <memobj/dlpack.h>

#include <dlpack/dlpack.h>

#define SAME(a, b) _Static_assert((long)(a) == (long)(b), #a)
#define SAME_FIELD(ours, our_field, theirs, their_field)                                           \
    SAME(offsetof(ours, our_field), offsetof(theirs, their_field));                                \
    SAME(sizeof(__typeof__(((ours *)0)->our_field)), sizeof(__typeof__(((theirs *)0)->their_field)))

SAME(DLPACK_MAJOR_VERSION, MO_DL_MAJOR);
SAME(DLPACK_MINOR_VERSION >= 3 && MO_DL_MINOR <= DLPACK_MINOR_VERSION, 1);
SAME(sizeof(mo_dl_tensor_t), sizeof(DLTensor));
SAME(sizeof(mo_dl_legacy_t), sizeof(DLManagedTensor));
SAME(sizeof(mo_dl_versioned_t), sizeof(struct DLManagedTensorVersioned));

SAME_FIELD(mo_dl_tensor_t, data, DLTensor, data);
SAME_FIELD(mo_dl_tensor_t, device_type, DLTensor, device.device_type);
SAME_FIELD(mo_dl_tensor_t, device_id, DLTensor, device.device_id);
SAME_FIELD(mo_dl_tensor_t, ndim, DLTensor, ndim);
SAME_FIELD(mo_dl_tensor_t, code, DLTensor, dtype.code);
SAME_FIELD(mo_dl_tensor_t, bits, DLTensor, dtype.bits);
SAME_FIELD(mo_dl_tensor_t, lanes, DLTensor, dtype.lanes);
SAME_FIELD(mo_dl_tensor_t, shape, DLTensor, shape);
SAME_FIELD(mo_dl_tensor_t, strides, DLTensor, strides);
SAME_FIELD(mo_dl_tensor_t, byte_offset, DLTensor, byte_offset);

SAME_FIELD(mo_dl_legacy_t, tensor, DLManagedTensor, dl_tensor);
SAME_FIELD(mo_dl_legacy_t, context, DLManagedTensor, manager_ctx);
SAME_FIELD(mo_dl_legacy_t, deleter, DLManagedTensor, deleter);

SAME_FIELD(mo_dl_versioned_t, major, struct DLManagedTensorVersioned, version.major);
SAME_FIELD(mo_dl_versioned_t, minor, struct DLManagedTensorVersioned, version.minor);
SAME_FIELD(mo_dl_versioned_t, context, struct DLManagedTensorVersioned, manager_ctx);
SAME_FIELD(mo_dl_versioned_t, deleter, struct DLManagedTensorVersioned, deleter);
SAME_FIELD(mo_dl_versioned_t, flags, struct DLManagedTensorVersioned, flags);
SAME_FIELD(mo_dl_versioned_t, tensor, struct DLManagedTensorVersioned, dl_tensor);

SAME(MO_DL_READ_ONLY, DLPACK_FLAG_BITMASK_READ_ONLY);
SAME(MO_DL_IS_COPIED, DLPACK_FLAG_BITMASK_IS_COPIED);
SAME(MO_DL_SUBBYTE_PADDED, DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED);
SAME(MO_DL_CPU, kDLCPU);
SAME(MO_DL_CUDA, kDLCUDA);
SAME(MO_DL_CUDA_HOST, kDLCUDAHost);
SAME(MO_DL_OPENCL, kDLOpenCL);
SAME(MO_DL_ROCM, kDLROCM);
SAME(MO_DL_ROCM_HOST, kDLROCMHost);
SAME(MO_DL_CUDA_MANAGED, kDLCUDAManaged);
SAME(MO_DL_INT, kDLInt);
SAME(MO_DL_UINT, kDLUInt);
SAME(MO_DL_FLOAT, kDLFloat);
SAME(MO_DL_BFLOAT, kDLBfloat);
SAME(MO_DL_COMPLEX, kDLComplex);
SAME(MO_DL_BOOL, kDLBool);
SAME(MO_DL_F8_E4M3, kDLFloat8_e4m3fn);
SAME(MO_DL_F8_E5M2, kDLFloat8_e5m2);
SAME(MO_DL_F8_E4M3FNUZ, kDLFloat8_e4m3fnuz);
SAME(MO_DL_F8_E5M2FNUZ, kDLFloat8_e5m2fnuz);
SAME(MO_DL_E8M0, kDLFloat8_e8m0fnu);
SAME(MO_DL_F4_E2M1, kDLFloat4_e2m1fn);
