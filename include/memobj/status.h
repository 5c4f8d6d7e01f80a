/** @file
 * Statuses and error messages.
 *
 * A call that fails changes nothing: objects are as they were, `*out` is NULL, the caller still
 * owns what it offered, and no release callback has run. So `out` must not be the variable that
 * holds an argument. A query given NULL returns 0 or NULL. */
#ifndef MO_STATUS_H
#define MO_STATUS_H

/* Define MO_API as empty to hide a vendored copy inside your own library. */
#ifndef MO_API
#if defined(__GNUC__) && !defined(_WIN32)
#define MO_API __attribute__((visibility("default")))
#else
#define MO_API
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

/** What a call returns. After a failure, mo_last_error has the details. */
typedef enum {
    MO_OK = 0,               /**< The call succeeded. */
    MO_INVALID_ARGUMENT = 1, /**< The arguments, or a file's contents, are wrong. */
    MO_OUT_OF_MEMORY = 2,    /**< The host or the device is full. */
    MO_OVERFLOW = 3,         /**< A size does not fit its type. */
    MO_UNSUPPORTED = 4,   /**< The request makes sense, but this library or build cannot do it. */
    MO_DIRTY_PADDING = 5, /**< Padding does not hold what it should. */
    MO_NOT_WRITABLE = 6,  /**< The destination is read-only, or overlaps itself. */
    MO_IN_USE = 7,        /**< Something else still holds the storage. */
    MO_NO_DEVICE = 8,     /**< The device, its driver or its library is missing. */
    MO_DEVICE_ERROR = 9,  /**< A driver failed. */
    MO_IO_ERROR = 10,     /**< A file could not be read or written. */
    MO_CORRUPTED = 11     /**< only from the checker */
} mo_status_t;

/** The cause of this thread's last failure, or "". It lasts until the thread's next failure. */
MO_API const char *mo_last_error(void);

/** The constant's own name, such as "MO_IN_USE". Never NULL. */
MO_API const char *mo_status_name(mo_status_t status);

/** Evaluates `call` once. If its status is not MO_OK, the enclosing function returns that status.
 * Nothing is released on the way out. */
#define MO_RETURN_ON_ERROR(call)                                                                   \
    do {                                                                                           \
        const mo_status_t mo_impl_status = (call);                                                 \
        if (MO_IMPL_RARELY(mo_impl_status != MO_OK))                                               \
            return mo_impl_status;                                                                 \
    } while (0)

/* This hint is not for callers, and may change. */
#ifdef __GNUC__
#define MO_IMPL_RARELY(condition) __builtin_expect(condition, 0)
#else
#define MO_IMPL_RARELY(condition) (condition)
#endif

#ifdef __cplusplus
}
#endif
#endif
