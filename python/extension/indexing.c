/* Views by NumPy's basic indexing, and single elements. */
#include "extension.h"

typedef struct {
    int64_t start[MO_MAX_RANK], dims[MO_MAX_RANK], steps[MO_MAX_RANK];
    /* The result lacks the dims that integers index, and gains a dim for each None. */
    int64_t shape[2 * MO_MAX_RANK];
    int taken, rank;
    bool reshapes, is_element;
} selection_t;

static void select_all(selection_t *selection, const mo_desc_t *desc, int count) {
    for (; count > 0; count--, selection->taken++) {
        selection->steps[selection->taken] = 1;
        selection->shape[selection->rank++] = selection->dims[selection->taken] =
            mo_desc_dims(desc)[selection->taken];
    }
}

static bool has_dims(PyObject *key) {
    const bool has_length = !PyLong_Check(key) && PyObject_Size(key) > 1;
    PyErr_Clear();
    return has_length;
}

static bool select_on_dim(selection_t *selection, PyObject *key, int64_t dim) {
    const int d = selection->taken++;
    Py_ssize_t start = 0, stop = 0, step = 1;
    if (PySlice_Check(key)) {
        if (PySlice_Unpack(key, &start, &stop, &step))
            return false;
        selection->shape[selection->rank++] = selection->dims[d] =
            PySlice_AdjustIndices((Py_ssize_t)dim, &start, &stop, step);
    } else if (!PyIndex_Check(key) || PyBool_Check(key) || has_dims(key)) {
        return PyErr_Format(PyExc_IndexError,
                            "an index must be an integer, a slice, ... or None, not %R; "
                            "memobj.gather takes many indices",
                            Py_TYPE(key));
    } else {
        if ((start = PyNumber_AsSsize_t(key, PyExc_IndexError)) == -1 && PyErr_Occurred())
            return false;
        if (start < -dim || start >= dim)
            return PyErr_Format(PyExc_IndexError, "index %zd is outside dim %d, which has %lld",
                                start, d, (long long)dim);
        start += start < 0 ? (Py_ssize_t)dim : 0;
        selection->dims[d] = 1;
        selection->reshapes = true;
    }
    selection->start[d] = selection->dims[d] ? start : 0;
    selection->steps[d] = selection->dims[d] > 1 ? step : 1;
    return true;
}

static bool select_by_tuple(selection_t *selection, const mo_desc_t *desc, PyObject *keys) {
    const Py_ssize_t count = PyTuple_Size(keys);
    Py_ssize_t added = 0, ellipses = 0;
    for (Py_ssize_t i = 0; i < count; i++) {
        added += PyTuple_GetItem(keys, i) == Py_None;
        ellipses += PyTuple_GetItem(keys, i) == Py_Ellipsis;
    }
    const Py_ssize_t unnamed = mo_desc_rank(desc) - (count - added - ellipses);
    if (unnamed < 0 || ellipses > 1 || added > MO_MAX_RANK)
        return PyErr_Format(PyExc_IndexError, "too many indices for %d dims", mo_desc_rank(desc));
    *selection = (selection_t){.reshapes = added};
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *key = PyTuple_GetItem(keys, i);
        if (key == Py_None)
            selection->shape[selection->rank++] = 1;
        else if (key == Py_Ellipsis)
            select_all(selection, desc, (int)unnamed);
        else if (!select_on_dim(selection, key, mo_desc_dims(desc)[selection->taken]))
            return false;
    }
    select_all(selection, desc, mo_desc_rank(desc) - selection->taken);
    selection->is_element = !selection->rank && !ellipses;
    return true;
}

static bool select_by(selection_t *selection, const mo_memory_t *object, PyObject *key) {
    PyObject *keys = PyTuple_Check(key) ? Py_NewRef(key) : PyTuple_Pack(1, key);
    const bool selected = keys && select_by_tuple(selection, mo_memory_desc(object), keys);
    Py_XDECREF(keys);
    return selected;
}

static bool has_steps(const selection_t *selection) {
    for (int d = 0; d < selection->taken; d++)
        if (selection->steps[d] != 1)
            return true;
    return false;
}

static mo_status_t take_view(mo_memory_t **out, const mo_memory_t *object,
                             const selection_t *selection) {
    mo_memory_t *slice = NULL;
    mo_status_t status = mo_memory_slice_step(selection->reshapes ? &slice : out, object,
                                              selection->start, selection->dims, selection->steps);
    if (slice)
        status = mo_memory_reshape(out, slice, selection->rank, selection->shape);
    mo_memory_release(slice);
    return status;
}

/* A scaled object has views only of whole groups. Any other selection gives a copy of the values,
 * which is read-only so that no write to it is lost. */
static mo_status_t take_from_scaled(mo_memory_t **out, const mo_memory_t *object,
                                    selection_t selection) {
    if (!has_steps(&selection) && !selection.reshapes &&
        mo_memory_slice(out, object, selection.start, selection.dims) == MO_OK)
        return MO_OK;
    int64_t lowest[MO_MAX_RANK], extents[MO_MAX_RANK];
    for (int d = 0; d < selection.taken; d++) {
        const int64_t reach = selection.dims[d] ? (selection.dims[d] - 1) * selection.steps[d] : 0;
        lowest[d] = selection.start[d] + (reach < 0 ? reach : 0);
        extents[d] = llabs(reach) + (selection.dims[d] > 0);
        selection.start[d] -= lowest[d];
    }
    mo_memory_t *values = NULL, *frozen = NULL;
    mo_status_t status = copy_region(&values, object, lowest, extents);
    if (status == MO_OK)
        status = mo_memory_view(&frozen, values, mo_memory_desc(values), 0, MO_READ_ONLY);
    if (status == MO_OK)
        status = take_view(out, frozen, &selection);
    mo_memory_release(frozen);
    mo_memory_release(values);
    return status;
}

typedef union {
    int64_t whole;
    uint64_t natural;
    double parts[2];
} scalar_t;

mo_dtype_t widest_type(const mo_memory_t *object) {
    const mo_dtype_t dtype = type_of_values(object);
    switch (mo_dtype_class(dtype)) {
    case MO_CLASS_COMPLEX: return MO_C128;
    case MO_CLASS_FLOAT:
    case MO_CLASS_BLOCK: return MO_F64;
    default: return dtype == MO_U64 ? MO_U64 : MO_S64;
    }
}

PyObject *get_element(const mo_memory_t *object, const int64_t *index) {
    const mo_dtype_t own = type_of_values(object), dtype = widest_type(object);
    scalar_t value;
    if (!succeeded(mo_memory_get_element(object, index, dtype, &value)))
        return NULL;
    return own == MO_BOOL     ? PyBool_FromLong(value.whole != 0)
           : dtype == MO_S64  ? PyLong_FromLongLong(value.whole)
           : dtype == MO_U64  ? PyLong_FromUnsignedLongLong(value.natural)
           : dtype == MO_C128 ? PyComplex_FromDoubles(value.parts[0], value.parts[1])
                              : PyFloat_FromDouble(value.parts[0]);
}

PyObject *memory_get_item(PyObject *self, PyObject *key) {
    mo_memory_t *object = hold(self), *view = NULL;
    selection_t selection;
    PyObject *result =
        !select_by(&selection, object, key) ? NULL
        : selection.is_element
            ? get_element(object, selection.start)
            : new_view(mo_memory_is_scaled(object) ? take_from_scaled(&view, object, selection)
                                                   : take_view(&view, object, &selection),
                       &view, self);
    drop(object);
    return result;
}

static mo_memory_t *object_from_value(PyObject *value) {
    const bool is_whole = PyLong_Check(value), is_complex = PyComplex_Check(value);
    if (!is_whole && !is_complex && !PyFloat_Check(value))
        return object_from(value);
    scalar_t scalar = {0};
    mo_dtype_t dtype = is_whole ? MO_S64 : is_complex ? MO_C128 : MO_F64;
    int sign = 0;
    if (!is_whole)
        scalar =
            (scalar_t){.parts = {PyComplex_RealAsDouble(value), PyComplex_ImagAsDouble(value)}};
    else if ((scalar.whole = PyLong_AsLongLongAndOverflow(value, &sign)) == -1 && sign)
        scalar.natural = PyLong_AsUnsignedLongLong(value);
    dtype = sign ? MO_U64 : dtype;
    if (PyErr_Occurred()) { /* The number does not fit 64 bits. */
        PyErr_Clear();
        dtype = MO_F64;
        scalar.parts[0] = PyLong_AsDouble(value);
    }
    mo_desc_t *desc = NULL;
    mo_memory_t *object = NULL;
    if (!PyErr_Occurred() && succeeded(mo_desc_create(&desc, dtype, 0, NULL, NULL)) &&
        succeeded(mo_memory_create(&object, desc, NULL, 0)))
        memcpy(mo_memory_get_data_handle(object), &scalar, mo_desc_size(desc));
    mo_desc_release(desc);
    return object;
}

/* Assigns to a region where possible, since a region may cut blocks and a view may not. */
static mo_status_t assign(mo_memory_t *object, const selection_t *selection,
                          const mo_memory_t *value, mo_stream_t *stream) {
    const int rank = mo_desc_rank(mo_memory_desc(object));
    mo_memory_t *squeezed = NULL, *spread = NULL, *source = NULL, *target = NULL;
    const bool steps = has_steps(selection);
    if (steps && mo_memory_is_scaled(object))
        return mo_backend_fail(
            MO_UNSUPPORTED,
            "a scaled Memory cannot be assigned to with a step; use memobj.scatter");
    /* As in NumPy, the value may have more dims, of 1, in front. */
    const int64_t *dims = mo_desc_dims(mo_memory_desc(value));
    int kept = mo_desc_rank(mo_memory_desc(value));
    for (; kept > selection->rank && *dims == 1; kept--)
        dims++;
    mo_status_t status = kept < mo_desc_rank(mo_memory_desc(value))
                             ? mo_memory_reshape(&squeezed, value, kept, dims)
                             : MO_OK;
    if (status == MO_OK)
        status = mo_memory_broadcast(&spread, squeezed ? squeezed : value, selection->rank,
                                     selection->shape);
    if (status == MO_OK && selection->reshapes)
        status = mo_memory_reshape(&source, spread, rank, selection->dims);
    if (status == MO_OK && steps)
        status = mo_memory_slice_step(&target, object, selection->start, selection->dims,
                                      selection->steps);
    /* Only a reorder of the whole computes a tensor scale. */
    if (status == MO_OK && !steps && mo_memory_is_scaled(object) &&
        have_same_dims(mo_memory_desc(object), mo_memory_desc(source ? source : spread)))
        status = mo_reorder(object, source ? source : spread, NULL, stream);
    else if (status == MO_OK)
        status = mo_reorder_region(steps ? target : object, steps ? NULL : selection->start,
                                   source ? source : spread, NULL, selection->dims, stream);
    mo_memory_release(squeezed);
    mo_memory_release(spread);
    mo_memory_release(source);
    mo_memory_release(target);
    return status;
}

/* Unless a scaled value fits as it is, it is dequantised first, since it cannot be broadcast. */
static mo_status_t assign_scaled(mo_memory_t *object, const selection_t *selection,
                                 const mo_memory_t *value, mo_stream_t *stream) {
    const mo_desc_t *desc = mo_memory_desc(value);
    if (!has_steps(selection) && !selection->reshapes && mo_desc_rank(desc) == selection->rank &&
        memcmp(mo_desc_dims(desc), selection->dims, (size_t)selection->rank * sizeof(int64_t)) == 0)
        return mo_memory_is_scaled(object) && have_same_dims(desc, mo_memory_desc(object))
                   ? mo_reorder(object, value, NULL, stream)
                   : mo_reorder_region(object, selection->start, value, NULL, selection->dims,
                                       stream);
    mo_memory_t *values = NULL;
    MO_RETURN_ON_ERROR(copy_plainly(&values, value, MO_F32, mo_memory_device(value), stream));
    const mo_status_t status = assign(object, selection, values, stream);
    mo_memory_release(values);
    return status;
}

int memory_set_item(PyObject *self, PyObject *key, PyObject *value) {
    mo_memory_t *object = hold(self), *source = NULL;
    selection_t selection;
    bool done = false;
    if (!value) {
        PyErr_Format(PyExc_TypeError, "elements cannot be deleted");
    } else if (select_by(&selection, object, key) && (source = object_from_value(value))) {
        work_t work = selection.is_element ? (work_t){0} : leave_python(object, source);
        done = return_to_python(&work, (mo_memory_is_scaled(source) ? assign_scaled : assign)(
                                           object, &selection, source, work.stream));
    }
    drop(source);
    drop(object);
    return done ? 0 : -1;
}
