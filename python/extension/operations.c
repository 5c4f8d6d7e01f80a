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
    return new_memory(MO_OK, &object);
}

static PyObject *create(PyObject *args, PyObject *keywords, unsigned flags) {
    PyObject *given = NULL;
    const char *name = NULL;
    mo_desc_t *desc = PyArg_ParseTupleAndKeywords(args, keywords, "O|z",
                                                  (char *[]){"desc", "device", NULL}, &given, &name)
                          ? desc_from(given, NULL)
                          : NULL;
    mo_device_t *device = NULL;
    mo_memory_t *object = NULL;
    if (!desc)
        return NULL;
    PyThreadState *state =
        name || mo_desc_size(desc) >= LONG_WORK_BYTES ? PyEval_SaveThread() : NULL;
    mo_status_t status = name ? mo_device_open(&device, name) : MO_OK;
    if (status == MO_OK)
        status = mo_memory_create(&object, desc, device, flags);
    mo_desc_release(desc);
    return return_to_python(state, status) ? new_memory(MO_OK, &object) : NULL;
}

static PyObject *empty(PyObject *module, PyObject *args, PyObject *keywords) {
    (void)module;
    return create(args, keywords, 0);
}

static PyObject *zeros(PyObject *module, PyObject *args, PyObject *keywords) {
    (void)module;
    return create(args, keywords, MO_ZERO_DATA);
}

/* From index `optional` on, None gives NULL. Drop all the objects whether or not the call
 * succeeds. */
static bool take_all(mo_memory_t **objects, PyObject *const *given, int count, int optional) {
    for (int i = 0; i < count; i++)
        if ((i < optional || given[i] != Py_None) && !(objects[i] = object_from(given[i])))
            return false;
    return true;
}

static void drop_all(mo_memory_t **objects, int count) {
    for (int i = 0; i < count; i++)
        drop(objects[i]);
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
        PyThreadState *state = leave_python(objects[0], objects[1]);
        done = return_to_python(state, mo_reorder(objects[0], objects[1], &options, NULL));
    }
    drop_all(objects, 2);
    return done ? Py_NewRef(Py_None) : NULL;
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
                                                 comparer->relative, &part, NULL);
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
        long_work_t work = {.state = leave_python(objects[0], objects[1])};
        const mo_status_t status =
            for_each_slice(&work, objects[1], objects[0], most, compare_slice, &comparer);
        if (return_to_python(work.state, status))
            result = Py_BuildValue(
                "LdN", (long long)comparer.found.differing, comparer.found.worst_error,
                tuple_of(comparer.found.worst_index, mo_desc_rank(comparer.expected)));
    }
    drop_all(objects, 2);
    return result;
}

static bool find_dtype(mo_dtype_t *dtype, const char *name) {
    if ((*dtype = mo_dtype_from_name(name)))
        return true;
    return PyErr_Format(PyExc_ValueError,
                        "'%s' is no element type; pass a name such as 'bf16', 's8' or 'q4_0'",
                        name);
}

static PyObject *is_unsigned(PyObject *module, PyObject *args) {
    (void)module;
    const char *name = NULL;
    mo_dtype_t dtype = MO_BOOL;
    if (!PyArg_ParseTuple(args, "s", &name) || !find_dtype(&dtype, name))
        return NULL;
    return PyBool_FromLong(mo_dtype_class(dtype) == MO_CLASS_UNSIGNED);
}

static PyObject *with_dtype(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *given = NULL;
    const char *name = NULL;
    mo_dtype_t dtype = MO_BOOL;
    if (!PyArg_ParseTuple(args, "Os", &given, &name) || !find_dtype(&dtype, name))
        return NULL;
    mo_desc_t *base = desc_from(given, NULL), *made = NULL;
    PyObject *result = base && succeeded(mo_desc_create_like(&made, base, dtype, NULL, NULL))
                           ? new_desc(made)
                           : NULL;
    mo_desc_release(made);
    mo_desc_release(base);
    return result;
}

static PyObject *count_losses(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *source = NULL;
    const char *name = NULL;
    mo_dtype_t dtype = MO_BOOL;
    if (!PyArg_ParseTuple(args, "Os:losses", &source, &name) || !find_dtype(&dtype, name))
        return NULL;
    mo_memory_t *object = object_from(source);
    if (!object)
        return NULL;
    mo_losses_t lost = {.struct_size = sizeof lost};
    PyThreadState *state = leave_python(object, NULL);
    const bool done = return_to_python(state, mo_memory_count_losses(object, dtype, &lost, NULL));
    drop(object);
    return done ? tuple_of(
                      (int64_t[]){lost.out_of_range, lost.infinities, lost.nans, lost.underflowed},
                      4)
                : NULL;
}

static mo_status_t look_for_negatives(const slice_t *slice, void *context) {
    bool *found = context;
    mo_memory_t *floats = NULL;
    const mo_status_t status = *found ? MO_OK : copy_plainly(&floats, slice->lead, MO_F32, NULL);
    if (floats) {
        const float *values = mo_memory_get_data_handle(floats);
        const int64_t count = mo_desc_element_count(mo_memory_desc(floats));
        int64_t i = 0;
        while (i < count && !(values[i] < 0))
            i++;
        *found = i < count;
    }
    mo_memory_release(floats);
    return status;
}

static PyObject *has_negatives(PyObject *module, PyObject *source) {
    (void)module;
    mo_memory_t *object = object_from(source);
    if (!object)
        return NULL;
    bool found = false;
    long_work_t work = {.state = leave_python(object, NULL)};
    const mo_status_t status =
        for_each_slice(&work, object, NULL, INSPECTED_AT_ONCE, look_for_negatives, &found);
    const bool done = return_to_python(work.state, status);
    drop(object);
    return done ? PyBool_FromLong(found) : NULL;
}

/* A rule of -1 dequantises. */
static PyObject *scale(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *given[5], *sizes = NULL;
    mo_memory_t *objects[5] = {0};
    int64_t group[MO_MAX_RANK] = {0};
    int rule = 0, saturates = 0, keeps_tensor_scale = 0;
    bool done = PyArg_ParseTuple(args, "OOOOOOipp", &given[0], &given[1], &given[2], &given[3],
                                 &given[4], &sizes, &rule, &saturates, &keeps_tensor_scale) &&
                read_integers(sizes, group) >= 0 && take_all(objects, given, 5, 3);
    if (done) {
        const mo_quant_t quant = {sizeof quant,
                                  (saturates ? MO_SATURATE : 0U) |
                                      (keeps_tensor_scale ? MO_GIVEN_TENSOR_SCALE : 0U),
                                  (mo_scale_rule_t)(rule < 0 ? 0 : rule),
                                  group,
                                  objects[2],
                                  objects[3],
                                  objects[4]};
        PyThreadState *state = leave_python(objects[0], objects[1]);
        done = return_to_python(
            state, (rule < 0 ? mo_dequantize : mo_quantize)(objects[0], objects[1], &quant, NULL));
    }
    drop_all(objects, 5);
    return done ? Py_NewRef(Py_None) : NULL;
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
     "its padding is written or, if they are read-only, verified."},
    {"empty", METHOD(empty), WITH_KEYWORDS,
     "empty(desc, device=None)\n--\n\nA new Memory whose padding is written, and whose data is "
     "not."},
    {"zeros", METHOD(zeros), WITH_KEYWORDS,
     "zeros(desc, device=None)\n--\n\nA new Memory whose data is zero bits."},
    {"reorder", METHOD(reorder), WITH_KEYWORDS,
     "reorder(dst, src, *, saturate=False)\n--\n\nCopies src into dst, which has the same dims, in "
     "any type, layout and device."},
    {"compare", compare, METH_VARARGS, NULL},
    {"count_losses", count_losses, METH_VARARGS, NULL},
    {"has_negatives", has_negatives, METH_O, NULL},
    {"is_unsigned", is_unsigned, METH_VARARGS, NULL},
    {"with_dtype", with_dtype, METH_VARARGS, NULL},
    {"scale", scale, METH_VARARGS, NULL},
    {"describe_like", describe_like, METH_VARARGS, NULL},
    {0}};
