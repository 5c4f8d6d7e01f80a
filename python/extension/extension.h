/* What the files of the extension share. A call that gives NULL or false has raised. */
#ifndef PYTHON_EXTENSION_EXTENSION_H
#define PYTHON_EXTENSION_EXTENSION_H

#define Py_LIMITED_API 0x030B0000
#include <Python.h>

/* A wheel must run on 3.11 whichever headers built it, and newer headers break that in two ways.
 * From 3.12 on these macros take no reference, so use Py_NewRef. From 3.13 on PY_SSIZE_T_CLEAN has
 * no effect, so use no format with '#' in it. */
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#undef Py_RETURN_NOTIMPLEMENTED
#undef Py_RETURN_RICHCOMPARE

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

/* For fewer bytes than this, handing the GIL over would take longer than the work. */
enum { LONG_WORK_BYTES = 1 << 16 };

/* Releases the GIL for long work, or keeps it and returns NULL. The caller must hold its own
 * references to the objects that it works on meanwhile. */
PyThreadState *leave_python(const mo_memory_t *a, const mo_memory_t *b);
bool return_to_python(PyThreadState *state, mo_status_t status);

/* Work that lets Python's signal handlers run now and then, so that Ctrl-C can stop it. */
typedef struct {
    PyThreadState *state; /* what leave_python gave */
    double last_look;     /* when the handlers last had their turn, in seconds; 0 means never */
} long_work_t;

/* Runs the handlers of pending signals, unless they had a turn just now. It fails if one raises,
 * and return_to_python then keeps that exception. */
mo_status_t look_for_signals(long_work_t *work);

/* A slice has this many elements, so that the slowest kind of work takes some tens of
 * milliseconds. */
enum { INSPECTED_AT_ONCE = 1 << 20, CONVERTED_AT_ONCE = 1 << 24 };

/* A slice is the same range of indices in two tensors. */
typedef struct {
    mo_memory_t *lead;        /* a view */
    const mo_memory_t *other; /* a view or a copy, or NULL if there is no other tensor */
    const int64_t *start;
    bool is_first;
} slice_t;

typedef mo_status_t slice_visitor_t(const slice_t *slice, void *context);

/* Visits slices of about `most` elements, and looks for signals between them. It needs no GIL.
 *
 * If a cut or a visit is refused, it starts again with the whole tensors as the first and only
 * slice. So any layout works, and a message names the user's own descriptors. */
mo_status_t for_each_slice(long_work_t *work, mo_memory_t *lead, const mo_memory_t *other,
                           int64_t most, slice_visitor_t *visit, void *context);

/* Whether the block that holds index `a` comes before that of `b`, in the order of dims of `desc`.
 */
bool comes_before(const mo_desc_t *desc, const int64_t *a, const int64_t *b);

bool is_on_cpu(const mo_memory_t *object);

PyObject *tuple_of(const int64_t *values, int count);

/* Reads one integer or a sequence of integers. Returns their number, or -1. */
int read_integers(PyObject *object, int64_t values[MO_MAX_RANK]);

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

/* Memory. Its object is never rebound: another takes its place, under the GIL. So whoever has taken
 * a reference to one may use it on any thread. */

typedef struct {
    PyObject_HEAD mo_memory_t *object;
} memory_object_t;

extern PyType_Spec memory_spec;
extern PyTypeObject *memory_type;

/* Takes the reference, unless `status` is a failure. */
PyObject *new_memory(mo_status_t status, mo_memory_t **object);

static inline mo_memory_t *hold(PyObject *self) {
    return mo_memory_retain(((memory_object_t *)self)->object);
}

/* Drops a reference, which may run a producer's code; an exception that is set stays so. */
void drop(mo_memory_t *object);

/* Returns a new reference to a Memory's own object, or to an object on a buffer or on a DLPack
 * producer's tensor. */
mo_memory_t *object_from(PyObject *source);

/* As object_from, but with `desc` on the source's bytes. Their padding is written or, if they are
 * read-only, verified. `rebinds` says that the user did not name `desc` in this call. */
mo_memory_t *object_as(PyObject *source, const mo_desc_t *desc, unsigned flags, bool rebinds);

/* Returns false if the object is read-only or overlaps itself, as a broadcast does. */
bool is_writable(const mo_memory_t *object);

/* Makes a writable, row-major copy. */
mo_status_t copy_plainly(mo_memory_t **out, const mo_memory_t *object, mo_dtype_t dtype,
                         mo_device_t *device);

/* Returns the exact value of one element as a Python number. */
PyObject *get_element(const mo_memory_t *object, const int64_t *index);

PyObject *memory_get_item(PyObject *self, PyObject *key);
int memory_set_item(PyObject *self, PyObject *key, PyObject *value);
PyObject *memory_dlpack(PyObject *self, PyObject *args, PyObject *keywords);
PyObject *memory_dlpack_device(PyObject *self, PyObject *unused);
int memory_get_buffer(PyObject *self, Py_buffer *view, int flags);
void memory_release_buffer(PyObject *self, Py_buffer *view);

/* The module's functions. */
extern PyMethodDef operation_functions[], weights_functions[];

#endif
