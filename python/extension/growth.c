/* Memory.reserve and Memory.set_shape.
 *
 * Growth changes an object, which other threads may be using. So only the Memory's `grower` is
 * changed, and the Memory gets a new view of it each time. While another thread holds the old view
 * the storage is shared, so the library moves the grower and leaves that thread's bytes alone. */
#include "extension.h"

typedef struct {
    int64_t dims[MO_MAX_RANK];
    int rank;
    bool reserves;
    unsigned flags;
} growth_t;

/* Python code can run meanwhile, in a release callback or the checker's. It sees `placeholder`. */
static bool grow(memory_object_t *self, const growth_t *growth, mo_memory_t *placeholder) {
    mo_memory_t *old = self->object, *grower = self->grower, *view = NULL;
    if (growth->rank != mo_desc_rank(mo_memory_desc(old)))
        return PyErr_Format(PyExc_ValueError, "the shape must have %d dims, not %d",
                            mo_desc_rank(mo_memory_desc(old)), growth->rank);
    if (!grower && !succeeded(view_whole(&grower, old)))
        return false;
    self->object = mo_memory_retain(placeholder);
    self->grower = NULL;
    (void)mo_memory_set_label(grower, mo_memory_get_label(old));
    drop(old);
    const bool done =
        succeeded(growth->reserves ? mo_memory_reserve(grower, growth->dims, NULL)
                                   : mo_memory_set_dims(grower, growth->dims, growth->flags, NULL));
    /* With no memory for a view, the grower itself becomes the object, and is not changed again. */
    if (view_whole(&view, grower) == MO_OK)
        (void)mo_memory_set_label(view, mo_memory_get_label(grower));
    mo_memory_t *replaced[] = {self->object, self->grower};
    self->object = view ? view : grower;
    self->grower = view ? grower : NULL;
    drop_all(replaced, 2);
    return done;
}

static PyObject *grow_to(PyObject *self, PyObject *args, growth_t *growth) {
    mo_memory_t *placeholder = NULL;
    growth->rank =
        read_integers(PyTuple_Size(args) == 1 ? PyTuple_GetItem(args, 0) : args, growth->dims);
    if (growth->rank < 0 ||
        !succeeded(mo_memory_create_from_text(&placeholder, "u8:0", 0, NULL, NULL, 0)))
        return NULL;
    bool done = false;
    end_lease(self);
    LOCK(self);
    done = grow((memory_object_t *)self, growth, placeholder);
    UNLOCK();
    mo_memory_release(placeholder);
    return none_if(done);
}

PyObject *memory_reserve(PyObject *self, PyObject *args) {
    return grow_to(self, args, &(growth_t){.reserves = true});
}

PyObject *memory_set_shape(PyObject *self, PyObject *args, PyObject *keywords) {
    int zeroes = 1, stays = 0;
    PyObject *none = PyTuple_New(0);
    const bool parsed =
        none && PyArg_ParseTupleAndKeywords(none, keywords, "|$pp:set_shape",
                                            (char *[]){"zero", "in_place", NULL}, &zeroes, &stays);
    Py_XDECREF(none);
    growth_t growth = {.flags = (zeroes ? MO_ZERO_DATA : 0U) | (stays ? MO_IN_PLACE : 0U)};
    return parsed ? grow_to(self, args, &growth) : NULL;
}
