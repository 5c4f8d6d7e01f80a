/* Collecting cycles through a wrapped object, as in `array.memory = wrap(array)`.
 *
 * A storage holds one reference to the object that lent its buffer, however many views there are.
 * So all Memory objects on that storage share one lease, and the lease alone shows that reference
 * to the collector. Once something that the collector cannot see holds the storage too, the lease
 * is pinned: it shows nothing, so the lender counts as reachable. */
#include "extension.h"

typedef struct {
    PyObject ob_base;
    mo_memory_t *object; /* This keeps the storage, and so the lender, alive. */
    PyObject *lender; /* This is borrowed: the storage owns the reference that traverse reports. */
    bool is_pinned;
} lease_t;

static PyObject *hold_lease(PyObject *self) {
    PyObject *lease = NULL;
    LOCK(self);
    lease = Py_XNewRef(((memory_object_t *)self)->lease);
    UNLOCK();
    return lease;
}

/* A ctypes array frees its bytes when the collector clears it, and a memoryview lets go of them.
 * Such a lender must never look like garbage while a storage points into it. */
static bool keeps_its_bytes_when_cleared(PyTypeObject *type) {
    const void *lends = PyType_GetSlot(type, Py_bf_getbuffer);
    for (PyTypeObject *base = PyType_GetSlot(type, Py_tp_base);
         base && PyType_GetSlot(base, Py_bf_getbuffer) == lends;
         base = PyType_GetSlot(base, Py_tp_base))
        type = base;
    return lends && !PyType_GetSlot(type, Py_tp_clear);
}

/* Whether `object` lies on a buffer that holds `source` itself. */
static bool is_lent_by(PyObject *source, const mo_memory_t *object) {
    Py_buffer view;
    if (!PyType_IS_GC(Py_TYPE(source)) || !keeps_its_bytes_when_cleared(Py_TYPE(source)) ||
        PyObject_GetBuffer(source, &view, PyBUF_RECORDS_RO))
        return false;
    /* The object may be a copy, as of a big-endian array. */
    const uintptr_t offset = (uintptr_t)view.buf - (uintptr_t)mo_memory_get_data_handle(object);
    const bool is_lent = view.obj == source && offset < mo_memory_capacity(object);
    PyBuffer_Release(&view);
    return is_lent;
}

static PyObject *new_lease(PyObject *self, PyObject *source) {
    mo_memory_t *object = hold(self);
    lease_t *lease = is_lent_by(source, object) ? PyObject_GC_New(lease_t, lease_type) : NULL;
    PyErr_Clear();
    if (!lease) {
        drop(object);
        return NULL;
    }
    lease->object = object;
    lease->lender = source;
    lease->is_pinned = false;
    PyObject_GC_Track(lease);
    return (PyObject *)lease;
}

static void replace_lease(PyObject *self, PyObject *lease) {
    PyObject *old = NULL;
    LOCK(self);
    old = ((memory_object_t *)self)->lease;
    ((memory_object_t *)self)->lease = lease;
    if (lease && !PyObject_GC_IsTracked(self))
        PyObject_GC_Track(self);
    UNLOCK();
    Py_XDECREF(old);
}

void share_lease(PyObject *self, PyObject *source) {
    PyObject *lease = Py_TYPE(source) == memory_type ? hold_lease(source) : new_lease(self, source);
    if (lease)
        replace_lease(self, lease);
}

void pin_lease(PyObject *self) {
    PyObject *lease = Py_TYPE(self) == memory_type ? hold_lease(self) : NULL;
    if (lease)
        ((lease_t *)lease)->is_pinned = true;
    Py_XDECREF(lease);
}

/* The lease is pinned first, because a memoryview of the Memory may go on holding the old storage.
 */
void end_lease(PyObject *self) {
    pin_lease(self);
    replace_lease(self, NULL);
}

static int traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    if (!((lease_t *)self)->is_pinned)
        Py_VISIT(((lease_t *)self)->lender);
    return 0;
}

static void destroy(PyObject *self) {
    mo_memory_t *object = ((lease_t *)self)->object;
    PyObject_GC_UnTrack(self);
    PyObject_GC_Del(self);
    drop(object);
    Py_DECREF(lease_type);
}

static PyType_Slot slots[] = {SLOT(Py_tp_traverse, traverse), SLOT(Py_tp_dealloc, destroy), {0}};

PyType_Spec lease_spec = {"memobj._core.Lease", sizeof(lease_t), 0,
                          Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_IMMUTABLETYPE |
                              Py_TPFLAGS_DISALLOW_INSTANTIATION,
                          slots};
