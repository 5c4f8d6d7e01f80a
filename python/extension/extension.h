/* What the files of the extension share. A call that gives NULL or false has raised. */
#ifndef PYTHON_EXTENSION_EXTENSION_H
#define PYTHON_EXTENSION_EXTENSION_H

/* A free-threaded Python has no stable ABI that goes back to 3.11. */
#include <pyconfig.h>
#ifndef Py_GIL_DISABLED
#define Py_LIMITED_API 0x030B0000
#endif
#include <Python.h>
#include <structmember.h>

/* The statements between these two have an object to themselves, as they would under the GIL. As
 * there, other threads may get in if they call Python or block. */
#ifdef Py_GIL_DISABLED
#define LOCK(object) Py_BEGIN_CRITICAL_SECTION(object)
#define UNLOCK() Py_END_CRITICAL_SECTION()
#else
#define LOCK(object) (void)(object)
#define UNLOCK() (void)0
#endif

/* A wheel must run on 3.11 whichever headers built it, and newer headers break that in two ways.
 * From 3.12 on these macros take no reference, so use Py_NewRef. From 3.13 on PY_SSIZE_T_CLEAN has
 * no effect, so use no format with '#' in it. */
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#undef Py_RETURN_NOTIMPLEMENTED
#undef Py_RETURN_RICHCOMPARE

#include <memobj/convert.h>
#include <memobj/memobj.h>

#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define METHOD(function) (PyCFunction)(void (*)(void))(function)
#define SLOT(number, function)                                                                     \
    { number, __extension__(void *)(function) }
#define WITH_KEYWORDS (METH_VARARGS | METH_KEYWORDS)

/* Raises the exception for a status, with the library's message. */
bool succeeded(mo_status_t status);

static inline PyObject *none_if(bool done) {
    return done ? Py_NewRef(Py_None) : NULL;
}

/* Calls a function of one of the package's modules. `format` builds the tuple of its arguments. */
PyObject *call_python(const char *module, const char *function, const char *format, ...);

/* A library's message as text, with Python's names in place of C's. */
PyObject *text_from(const char *message);

/* For fewer bytes than this, handing the GIL over would take longer than the work. */
enum { LONG_WORK_BYTES = 1 << 16 };

/* A call of the library. All of this is zero for short work. */
typedef struct {
    PyThreadState *state; /* This is set while the GIL is released. */
    mo_stream_t *stream;  /* The package's threads, unless the work is on a device. */
    double last_look;     /* when signal handlers last had their turn, in seconds; 0 means never */
} work_t;

/* Releases the GIL if work on these objects, which may be NULL, is long. The caller must hold its
 * own references to them meanwhile. */
work_t leave_python(const mo_memory_t *a, const mo_memory_t *b);
work_t leave_python_for_long(bool uses_threads);
bool return_to_python(work_t *work, mo_status_t status);

/* Runs the handlers of pending signals, unless they had a turn just now. It fails if one raises,
 * and return_to_python then keeps that exception. */
mo_status_t look_for_signals(work_t *work);

/* A slice has this many elements, so that the slowest kind of work takes some tens of
 * milliseconds. */
enum { INSPECTED_AT_ONCE = 1 << 20, CONVERTED_AT_ONCE = 1 << 24 };

/* A slice is the same range of indices in two tensors. */
typedef struct {
    mo_memory_t *lead;        /* a view */
    const mo_memory_t *other; /* a view or a copy, or NULL if there is no other tensor */
    const int64_t *start;
    bool is_first;
    mo_stream_t *stream;
} slice_t;

typedef mo_status_t slice_visitor_t(const slice_t *slice, void *context);

/* Visits slices of about `most` elements, and looks for signals between them. It needs no GIL.
 *
 * If a cut or a visit is refused, it starts again with the whole tensors as the first and only
 * slice. So any layout works, and a message names the user's own descriptors. */
mo_status_t for_each_slice(work_t *work, mo_memory_t *lead, const mo_memory_t *other, int64_t most,
                           slice_visitor_t *visit, void *context);

/* Whether the block that holds index `a` comes before that of `b`, in the order of dims of `desc`.
 */
bool comes_before(const mo_desc_t *desc, const int64_t *a, const int64_t *b);

/* Makes an object that the caller will overwrite. It needs no GIL. */
mo_status_t create_result(mo_memory_t **out, const mo_desc_t *desc, mo_device_t *device);
mo_status_t start_recycling(void);

bool is_cpu(const mo_device_t *device);

static inline bool is_on_cpu(const mo_memory_t *object) {
    return is_cpu(mo_memory_device(object));
}

PyObject *tuple_of(const int64_t *values, int count);

/* Reads one integer or a sequence of integers. Returns their number, or -1. */
int read_integers(PyObject *object, int64_t values[MO_MAX_RANK]);

/* These are converters for "O&". The first takes a type's name, or NumPy's or PyTorch's dtype. The
 * second takes None, a device's name or PyTorch's device, and stores a name or "". */
enum { DEVICE_NAME_SIZE = 64 };
int read_dtype(PyObject *given, void *dtype);
int read_device(PyObject *given, void *name);
int read_weights(PyObject *capsule, void *weights);

/* Desc. */

extern PyType_Spec desc_spec;
extern PyTypeObject *desc_type;

PyObject *new_desc(const mo_desc_t *desc);

/* Returns a new reference, from a Desc or its text. If `like` is given, a type or a layout alone
 * will do. */
mo_desc_t *desc_from(PyObject *object, const mo_desc_t *like);

/* Whether the elements lie in row-major order, with no blocks, padding or gaps. */
bool is_row_major(const mo_desc_t *desc);

bool have_same_dims(const mo_desc_t *a, const mo_desc_t *b);

/* Memory. Its object never gets another descriptor or buffer: a new object takes its place, under
 * LOCK. So whoever has taken a reference to one may use it on any thread. */

typedef struct {
    PyObject ob_base;
    mo_memory_t *object;
    /* Once the Memory has grown, `object` is a view of this object, which only growth uses. */
    mo_memory_t *resizable;
    PyObject *lease; /* See lease.c. It is usually NULL. */
    PyObject *weak_references;
} memory_object_t;

extern PyType_Spec memory_spec;
extern PyTypeObject *memory_type;

/* Takes the reference, unless `status` is a failure. */
PyObject *new_memory(mo_status_t status, mo_memory_t **object);

/* The same, for an object that shares the storage of the Memory `parent`. */
PyObject *new_view(mo_status_t status, mo_memory_t **object, PyObject *parent);

static inline mo_memory_t *hold(PyObject *self) {
    mo_memory_t *object = NULL;
    LOCK(self);
    object = mo_memory_retain(((memory_object_t *)self)->object);
    UNLOCK();
    return object;
}

mo_status_t view_whole(mo_memory_t **out, const mo_memory_t *object);

/* The type of an object's values, which for a scaled object is not that of its descriptor. */
static inline mo_dtype_t type_of_values(const mo_memory_t *object) {
    return mo_memory_is_scaled(object) ? MO_F32 : mo_desc_dtype(mo_memory_desc(object));
}

extern PyType_Spec lease_spec;
extern PyTypeObject *lease_type;

/* Tells the collector that the Memory's bytes are those of `source`. It never raises. */
void share_lease(PyObject *self, PyObject *source);

/* Call this before giving the storage to a holder that the collector cannot see, such as a DLPack
 * capsule. */
void pin_lease(PyObject *self);

/* Call this when the Memory leaves its storage. */
void end_lease(PyObject *self);

/* Drops a reference, which may run a producer's code; an exception that is set stays so. */
void drop(mo_memory_t *object);

/* Calls object_from on each of `given`. From index `optional` on, None gives NULL. Drop all the
 * objects whether or not the call succeeds. */
bool take_all(mo_memory_t **objects, PyObject *const *given, int count, int optional);
void drop_all(mo_memory_t **objects, int count);

/* Returns a new reference to a Memory's own object, or to an object on a buffer or on a DLPack
 * producer's tensor. */
mo_memory_t *object_from(PyObject *source);

/* As object_from, but with `desc` on the source's bytes. Their padding is written or, if they are
 * read-only, verified. With `rebinds`, `desc` is a Memory's old one, so the check for scrambled
 * values is stricter. */
mo_memory_t *object_as(PyObject *source, const mo_desc_t *desc, unsigned flags, bool rebinds);

/* Returns false if the object is read-only or overlaps itself, as a broadcast does. */
bool is_writable(const mo_memory_t *object);

/* Makes a writable, row-major copy. */
mo_status_t copy_plainly(mo_memory_t **out, const mo_memory_t *object, mo_dtype_t dtype,
                         mo_device_t *device, mo_stream_t *stream);

/* Makes a row-major copy of some of an object's values, on the CPU. Release `*out` whether or not
 * this succeeds. */
mo_status_t copy_region(mo_memory_t **out, const mo_memory_t *object, const int64_t *start,
                        const int64_t *dims);

/* The type that holds all of an object's values, as Python has them. */
mo_dtype_t widest_type(const mo_memory_t *object);

/* Returns the exact value of one element as a Python number. */
PyObject *get_element(const mo_memory_t *object, const int64_t *index);

PyObject *memory_reserve(PyObject *self, PyObject *args);
PyObject *memory_set_shape(PyObject *self, PyObject *args, PyObject *keywords);
PyObject *memory_get_item(PyObject *self, PyObject *key);
int memory_set_item(PyObject *self, PyObject *key, PyObject *value);
PyObject *memory_dlpack(PyObject *self, PyObject *args, PyObject *keywords);
PyObject *memory_dlpack_device(PyObject *self, PyObject *unused);
int memory_get_buffer(PyObject *self, Py_buffer *view, int flags);
void memory_release_buffer(PyObject *self, Py_buffer *view);

/* The module's functions. */
extern PyMethodDef operation_functions[], quantising_functions[], reading_functions[],
    writing_functions[], work_functions[];

#endif
