/** @file
 * Plugging in an allocator or a device of your own. */
#ifndef MO_BACKEND_H
#define MO_BACKEND_H

#include <memobj/device.h>

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A loop of `count` turns, each `pitch` bytes after the last. */
typedef struct {
    size_t count; /**< of turns */
    size_t pitch; /**< in bytes */
} mo_loop_t;

/** Rows that start `offset` bytes into a buffer. Host memory has a pointer as its `handle`. */
typedef struct {
    void *handle;  /**< the buffer */
    size_t offset; /**< of the first row */
    size_t pitch;  /**< the bytes from one row to the next */
} mo_rows_t;

/** Where the operands of a copy lie. */
typedef enum {
    MO_HOST_TO_DEVICE = 1,  /**< The source is in host memory. */
    MO_DEVICE_TO_HOST = 2,  /**< The destination is in host memory. */
    MO_DEVICE_TO_DEVICE = 3 /**< Both are on this device. */
} mo_direction_t;

/** `height` rows of `width` bytes. Neither is 0, no pitch is below `width`, and no byte is in both
 * operands. */
typedef struct {
    mo_direction_t direction; /**< where the operands lie */
    mo_rows_t dst;            /**< is written */
    mo_rows_t src;            /**< is read */
    size_t width;             /**< the bytes of a row */
    size_t height;            /**< the number of rows */
} mo_copy_t;

/** Runs of `width` bytes, at `offset` plus any sum of the loops' turns. Each starts the pattern
 * anew, and takes only the bits in `mask`, which is 0xFF except for the halves of 4-bit types. */
typedef struct {
    void *handle;           /**< the buffer */
    size_t offset;          /**< of the first run, in bytes */
    size_t width;           /**< the bytes of a run */
    uint8_t pattern[16];    /**< the bytes that repeat along a run */
    uint8_t mask;           /**< the bits of each byte that are written */
    int loop_count;         /**< at most the back end's `max_fill_loops` */
    const mo_loop_t *loops; /**< the longest first; each pitch is at least `width` */
} mo_fill_t;

/** One run of a kernel, whose parameters are the buffers and then one struct, by value. */
typedef struct {
    size_t struct_size;    /**< the size of this struct, which may grow in a later release */
    void *kernel;          /**< as `build` gave it */
    size_t groups;         /**< of `group_size` work items each, in one dimension */
    int buffer_count;      /**< of `buffers` */
    void *const *buffers;  /**< handles on this device */
    unsigned read;         /**< Bit i is set if the kernel may read buffer i. */
    unsigned written;      /**< Bit i is set if it may write buffer i. */
    const void *arguments; /**< the struct, which lasts only for the call */
    size_t arguments_size; /**< the struct's size */
} mo_launch_t;

/** Set `struct_size` to its sizeof, and zero what you leave out. It only ever grows at the end.
 *
 * Slots are called from any thread, and fail through mo_backend_fail. `queue` is NULL for the
 * device's own. A device with MO_HANDLE_HOST is only an allocator: the library does the rest. */
typedef struct {
    size_t struct_size;       /**< the size of this struct, which may grow in a later release */
    mo_handle_kind_t handles; /**< what `allocate` gives */
    int max_fill_loops;       /**< the most that `fill` takes at once */

    /** Required. `size` is a multiple of 64 and not 0; a pointer must be aligned to 64. */
    mo_status_t (*allocate)(void *state, size_t size, void **handle);
    /** Required. Frees what `allocate` gave, with the same size. */
    void (*free)(void *state, void *handle, size_t size);
    /** Required unless the handles are host pointers. It may return before the copy is done. */
    mo_status_t (*copy)(void *state, void *queue, const mo_copy_t *copy);

    /* All that follow are optional. */

    /** Called once, when the device's last reference goes. */
    void (*close)(void *state);
    /** Sets what it knows of `model`, `alignment` and the sizes of memory. */
    mo_status_t (*describe)(void *state, mo_device_info_t *info);
    /** Checks a user's buffer before it is wrapped. */
    mo_status_t (*check)(void *state, void *handle, size_t capacity);
    /** If this is NULL, or returns MO_UNSUPPORTED, the library fills by copying. */
    mo_status_t (*fill)(void *state, void *queue, const mo_fill_t *fill);
    /** Waits for a queue's work. Without it, all work is done on return. */
    mo_status_t (*wait)(void *state, void *queue);
    /** Waits for the whole device, after the library has waited for its own streams. */
    mo_status_t (*sync)(void *state);
    /** Without these, every stream uses the device's own queue. */
    mo_status_t (*create_queue)(void *state, void **queue);
    /** Ends a queue that `create_queue` gave. */
    void (*destroy_queue)(void *state, void *queue);
    /** Checks a user's queue before it is wrapped. */
    mo_status_t (*check_queue)(void *state, void *queue);
    /** Makes later work on `queue` wait for what is now on `earlier`. Without it, the host waits.
     */
    mo_status_t (*order)(void *state, void *queue, void *earlier);

    /** Compiles a text that is both OpenCL C and CUDA, and gives its kernel `mo_kernel`. Do not
     * relax or fuse floating point. Give the compiler's log as the message. Without it, or where it
     * fails, work is staged through the host. With it, the next four are required. */
    mo_status_t (*build)(void *state, const char *source, void **kernel);
    /** Queues a launch. If this returns MO_UNSUPPORTED, the library stages the work instead. */
    mo_status_t (*launch)(void *state, void *queue, const mo_launch_t *launch);
    /** Frees a kernel that `build` gave. */
    void (*destroy_kernel)(void *state, void *kernel);
    int group_size;        /**< a power of two up to 256; 1 runs a tile in a single work item */
    int max_argument_size; /**< the bytes of a kernel's parameters; at least 1024 */
    /** Whether the device's f32 keeps subnormals and divides with one rounding. If not, the kernel
     * uses integer arithmetic instead. */
    bool exact_floats;

    /** Allocates host memory that the device copies faster, and while the host goes on working. The
     * rules are those of `allocate`. */
    mo_status_t (*allocate_pinned)(void *state, size_t size, void **pointer);
    /** Frees what `allocate_pinned` gave, with the same size. */
    void (*free_pinned)(void *state, void *pointer, size_t size);
} mo_backend_t;

/** Makes a device from the caller's back end. `name` and the table are copied. On failure `close`
 * is not called. */
MO_API mo_status_t mo_device_create(mo_device_t **out, const char *name,
                                    const mo_backend_t *backend, void *state);

/** Sets the text of mo_last_error, and returns `status`. */
MO_API mo_status_t mo_backend_fail(mo_status_t status, const char *message);

#ifdef __cplusplus
}
#endif
#endif
