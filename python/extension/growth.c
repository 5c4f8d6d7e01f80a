/* Memory.reserve and Memory.set_shape.
 *
 * Growth changes an object, which other threads may be using. So only the Memory's `resizable` is
 * changed, and the Memory gets a new view of it each time. While another thread holds the old view
 * the storage is shared, so the library moves the object and leaves that thread's bytes alone. */
#include "extension.h"

typedef struct {
    int64_t dims[MO_MAX_RANK];
    int rank;
    bool reserves;
    unsigned flags;
} growth_t;

/* The Memory's own view is dropped first, or the library would see shared storage and always copy.
 * Until there is a new view the Memory shows `placeholder`, which only a release callback or the
 * checker's can let other code see. */
static bool grow(memory_object_t *self, const growth_t *growth, mo_memory_t *placeholder) {
    mo_memory_t *old = self->object, *resizable = self->resizable, *view = NULL;
    if (growth->rank != mo_desc_rank(mo_memory_desc(old)))
        return PyErr_Format(PyExc_ValueError, "the shape must have %d dims, not %d",
                            mo_desc_rank(mo_memory_desc(old)), growth->rank);
    if (!resizable && growth->flags & MO_IN_PLACE)
        return PyErr_Format(PyExc_ValueError, "in_place needs room, so call reserve first");
    if (!resizable && !succeeded(view_whole(&resizable, old)))
        return false;
    self->object = mo_memory_retain(placeholder);
    self->resizable = NULL;
    (void)mo_memory_set_label(resizable, mo_memory_get_label(old));
    drop(old);
    const mo_status_t status =
        growth->reserves ? mo_memory_reserve(resizable, growth->dims, NULL)
                         : mo_memory_set_dims(resizable, growth->dims, growth->flags, NULL);
    /* With no memory for a view, `resizable` itself is shown, and is not changed again. */
    if (view_whole(&view, resizable) == MO_OK)
        (void)mo_memory_set_label(view, mo_memory_get_label(resizable));
    /* If a callback has rebound the Memory meanwhile, that is undone. */
    mo_memory_t *replaced[] = {self->object, self->resizable};
    self->object = view ? view : resizable;
    self->resizable = view ? resizable : NULL;
    drop_all(replaced, 2);
    return succeeded(status);
}

static PyObject *grow_to(PyObject *self, PyObject *args, growth_t *growth) {
    mo_memory_t *placeholder = NULL;
    growth->rank =
        read_integers(PyTuple_Size(args) == 1 ? PyTuple_GetItem(args, 0) : args, growth->dims);
    if (growth->rank < 0 ||
        !succeeded(mo_memory_create_from_text(&placeholder, "u8:0", 0, NULL, NULL, 0)))
        return NULL;
    bool done = false;
    LOCK(self);
    done = grow((memory_object_t *)self, growth, placeholder);
    UNLOCK();
    if (done)
        end_lease(self);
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
