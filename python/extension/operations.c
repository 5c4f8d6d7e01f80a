/* The functions that make a Memory, or work on several. */
#include "extension.h"

static PyObject *wrap(PyObject *module, PyObject *args, PyObject *keywords) {
    (void)module;
    PyObject *source = NULL, *given = Py_None;
    int readonly = 0, trusts = 0;
    mo_desc_t *desc = NULL;
    if (!PyArg_ParseTupleAndKeywords(
            args, keywords, "O|O$pp:wrap",
            (char *[]){"source", "desc", "readonly", "trust_padding", NULL}, &source, &given,
            &readonly, &trusts) ||
        (given != Py_None && !(desc = desc_from(given, NULL))))
        return NULL;
    const bool as_it_is = !desc && !readonly && Py_TYPE(source) != memory_type;
    mo_memory_t *object =
        as_it_is
            ? object_from(source)
            : object_as(source, desc,
                        (readonly ? MO_READ_ONLY : 0U) | (trusts ? MO_TRUST_PADDING : 0U), false);
    mo_desc_release(desc);
    return new_view(MO_OK, &object, source);
}

static PyObject *create(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *given = NULL;
    char name[DEVICE_NAME_SIZE] = "";
    int zeroes = 0;
    mo_desc_t *desc = PyArg_ParseTuple(args, "OO&p", &given, read_device, name, &zeroes)
                          ? desc_from(given, NULL)
                          : NULL;
    mo_device_t *device = NULL;
    mo_memory_t *object = NULL;
    if (!desc)
        return NULL;
    work_t work =
        *name || mo_desc_size(desc) >= LONG_WORK_BYTES ? leave_python_for_long(false) : (work_t){0};
    mo_status_t status = *name ? mo_device_open(&device, name) : MO_OK;
    if (status == MO_OK)
        status = zeroes ? mo_memory_create(&object, desc, device, MO_ZERO_DATA)
                        : create_result(&object, desc, device);
    mo_desc_release(desc);
    return return_to_python(&work, status) ? new_memory(MO_OK, &object) : NULL;
}

static PyObject *reorder(PyObject *module, PyObject *args, PyObject *keywords) {
    (void)module;
    PyObject *given[2];
    mo_memory_t *objects[2] = {0};
    int saturates = 0;
    bool done = PyArg_ParseTupleAndKeywords(args, keywords, "OO|$p:reorder",
                                            (char *[]){"dst", "src", "saturate", NULL}, &given[0],
                                            &given[1], &saturates) &&
                take_all(objects, given, 2, 2);
    if (done) {
        const mo_reorder_options_t options = {sizeof options, .flags = saturates ? MO_SATURATE : 0};
        work_t work = leave_python(objects[0], objects[1]);
        done = return_to_python(&work, mo_reorder(objects[0], objects[1], &options, work.stream));
    }
    drop_all(objects, 2);
    return none_if(done);
}

static PyObject *move_rows(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *given[3];
    mo_memory_t *objects[3] = {0};
    int axis = 0, scatters = 0, saturates = 0, skips = 0;
    bool done = PyArg_ParseTuple(args, "OOOippp", &given[0], &given[1], &given[2], &axis, &scatters,
                                 &saturates, &skips) &&
                take_all(objects, given, 3, 3);
    if (done) {
        work_t work = leave_python(objects[0], objects[1]);
        /* With a stream, indices on a device would not be checked. */
        done = return_to_python(
            &work, (scatters ? mo_scatter : mo_gather)(objects[0], objects[1], axis, objects[2],
                                                       (saturates ? MO_SATURATE : 0U) |
                                                           (skips ? MO_SKIP_NEGATIVE : 0U),
                                                       is_on_cpu(objects[2]) ? work.stream : NULL));
    }
    drop_all(objects, 3);
    return none_if(done);
}

static PyObject *measure_error(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *given[2], *result = NULL;
    mo_memory_t *objects[2] = {0};
    mo_error_measures_t found = {.struct_size = sizeof found};
    if (PyArg_ParseTuple(args, "OO", &given[0], &given[1]) && take_all(objects, given, 2, 2)) {
        work_t work = leave_python(objects[0], objects[1]);
        if (return_to_python(&work,
                             mo_memory_measure_error(objects[0], objects[1], &found, work.stream)))
            result = Py_BuildValue(
                "dddN", found.relative_rms, found.cosine, found.worst_error,
                tuple_of(found.worst_index, mo_desc_rank(mo_memory_desc(objects[1]))));
    }
    drop_all(objects, 2);
    return result;
}

typedef struct {
    const mo_desc_t *expected;
    double absolute, relative;
    mo_comparison_t found;
} comparer_t;

/* Of equal errors, one call reports the first in the expected tensor's layout, so slices do too. */
static mo_status_t compare_slice(const slice_t *slice, void *context) {
    comparer_t *comparer = context;
    mo_comparison_t *whole = &comparer->found, part = {.struct_size = sizeof part};
    if (slice->is_first)
        *whole = part;
    const mo_status_t status = mo_memory_compare(slice->other, slice->lead, comparer->absolute,
                                                 comparer->relative, &part, slice->stream);
    if (status != MO_OK || !part.differing)
        return status;
    for (int d = 0; d < mo_desc_rank(comparer->expected); d++)
        part.worst_index[d] += slice->start[d];
    const int64_t differing = whole->differing + part.differing;
    if (!whole->differing || part.worst_error > whole->worst_error ||
        (part.worst_error == whole->worst_error &&
         comes_before(comparer->expected, part.worst_index, whole->worst_index)))
        *whole = part;
    whole->differing = differing;
    return MO_OK;
}

/* Tests pass the size of a slice as a fifth argument. */
static PyObject *compare(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *given[2], *result = NULL;
    mo_memory_t *objects[2] = {0};
    comparer_t comparer = {0};
    long long most = INSPECTED_AT_ONCE;
    if (PyArg_ParseTuple(args, "OOdd|L", &given[0], &given[1], &comparer.absolute,
                         &comparer.relative, &most) &&
        take_all(objects, given, 2, 2)) {
        comparer.expected = mo_memory_desc(objects[1]);
        work_t work = leave_python(objects[0], objects[1]);
        const mo_status_t status =
            for_each_slice(&work, objects[1], objects[0], most, compare_slice, &comparer);
        if (return_to_python(&work, status))
            result = Py_BuildValue(
                "LdN", (long long)comparer.found.differing, comparer.found.worst_error,
                tuple_of(comparer.found.worst_index, mo_desc_rank(comparer.expected)));
    }
    drop_all(objects, 2);
    return result;
}

/* Gives our name for a type, and whether it is unsigned. */
static PyObject *find_type(PyObject *module, PyObject *given) {
    (void)module;
    mo_dtype_t dtype = MO_BOOL;
    return read_dtype(given, &dtype)
               ? Py_BuildValue("sN", mo_dtype_name(dtype),
                               PyBool_FromLong(mo_dtype_class(dtype) == MO_CLASS_UNSIGNED))
               : NULL;
}

static PyObject *ask_is_row_major(PyObject *module, PyObject *given) {
    (void)module;
    mo_desc_t *desc = desc_from(given, NULL);
    PyObject *answer = desc ? PyBool_FromLong(is_row_major(desc)) : NULL;
    mo_desc_release(desc);
    return answer;
}

static PyObject *name_widest_type(PyObject *module, PyObject *source) {
    (void)module;
    mo_memory_t *object = object_from(source);
    PyObject *name = object ? PyUnicode_FromString(mo_dtype_name(widest_type(object))) : NULL;
    drop(object);
    return name;
}

/* Unless it is to be dense, the result keeps the strides. */
static PyObject *with_dtype(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *given = NULL;
    mo_dtype_t dtype = MO_BOOL;
    int is_dense = 0;
    if (!PyArg_ParseTuple(args, "OO&|p", &given, read_dtype, &dtype, &is_dense))
        return NULL;
    mo_desc_t *base = desc_from(given, NULL), *made = NULL;
    PyObject *result = base && succeeded(mo_desc_create_like(
                                   &made, base, dtype, is_dense ? mo_desc_dims(base) : NULL, NULL))
                           ? new_desc(made)
                           : NULL;
    mo_desc_release(made);
    mo_desc_release(base);
    return result;
}

static PyObject *count_losses(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *source = NULL;
    mo_dtype_t dtype = MO_BOOL;
    if (!PyArg_ParseTuple(args, "OO&", &source, read_dtype, &dtype))
        return NULL;
    mo_memory_t *object = object_from(source);
    if (!object)
        return NULL;
    mo_losses_t lost = {.struct_size = sizeof lost};
    work_t work = leave_python(object, NULL);
    const bool done =
        return_to_python(&work, mo_memory_count_losses(object, dtype, &lost, work.stream));
    drop(object);
    return done ? tuple_of(
                      (int64_t[]){lost.out_of_range, lost.infinities, lost.nans, lost.underflowed},
                      4)
                : NULL;
}

static PyObject *describe_like(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *given = NULL, *other = NULL;
    mo_desc_t *like = PyArg_ParseTuple(args, "OO", &given, &other) ? desc_from(other, NULL) : NULL,
              *desc = like ? desc_from(given, like) : NULL;
    PyObject *result = desc ? new_desc(desc) : NULL;
    mo_desc_release(desc);
    mo_desc_release(like);
    return result;
}

PyMethodDef operation_functions[] = {
    {"wrap", METHOD(wrap), WITH_KEYWORDS,
     "wrap(source, desc=None, *, readonly=False, trust_padding=False)\n--\n\nA Memory on a buffer "
     "or a DLPack producer's tensor, with no copy. With desc, the bytes get that\ndescriptor, and "
     "its padding is written or, if they are read-only, verified.\n\nA big-endian array, or one of "
     "ml_dtypes' 4-bit types, gives a read-only copy."},
    {"reorder", METHOD(reorder), WITH_KEYWORDS,
     "reorder(dst, src, *, saturate=False)\n--\n\nCopies src into dst, which has the same dims, in "
     "any type, layout and device."},
    {"compare", compare, METH_VARARGS, NULL},
    {"count_losses", count_losses, METH_VARARGS, NULL},
    {"create", create, METH_VARARGS, NULL},
    {"move_rows", move_rows, METH_VARARGS, NULL},
    {"measure_error", measure_error, METH_VARARGS, NULL},
    {"is_row_major", ask_is_row_major, METH_O, NULL},
    {"find_type", find_type, METH_O, NULL},
    {"name_widest_type", name_widest_type, METH_O, NULL},
    {"with_dtype", with_dtype, METH_VARARGS, NULL},
    {"describe_like", describe_like, METH_VARARGS, NULL},
    {0}};
