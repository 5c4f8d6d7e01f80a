/* DLPack's versioned tensor, for tests that run without its header. */
#ifndef TESTS_SUPPORT_DLPACK_H
#define TESTS_SUPPORT_DLPACK_H

#include <stddef.h>
#include <stdint.h>

struct DLManagedTensorVersioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    struct {
        void *data;
        int32_t device_type, device_id, ndim;
        uint8_t code, bits;
        uint16_t lanes;
        int64_t *shape, *strides;
        uint64_t byte_offset;
    } tensor;
};

static inline void count_deletion(struct DLManagedTensorVersioned *self) {
    ++*(int *)self->context;
}

/* In host memory. Without `deletions` it has no deleter. */
static inline struct DLManagedTensorVersioned float_tensor(void *data, int rank, int64_t *shape,
                                                           int64_t *strides, int *deletions) {
    return (struct DLManagedTensorVersioned){
        1,         0,
        deletions, deletions ? count_deletion : NULL,
        0,         {data, 1, 0, rank, 2, 32, 1, shape, strides, 0}};
}

#endif
