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

/* From `optional` on, None stays NULL. Drop all whether or not it succeeds. */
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

static PyObject *compare(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *given[2], *result = NULL;
    mo_memory_t *objects[2] = {0};
    double absolute = 0, relative = 0;
    mo_comparison_t found = {.struct_size = sizeof found};
    if (PyArg_ParseTuple(args, "OOdd", &given[0], &given[1], &absolute, &relative) &&
        take_all(objects, given, 2, 2)) {
        PyThreadState *state = leave_python(objects[0], objects[1]);
        if (return_to_python(
                state, mo_memory_compare(objects[0], objects[1], absolute, relative, &found, NULL)))
            result = Py_BuildValue(
                "LdN", (long long)found.differing, found.worst_error,
                tuple_of(found.worst_index, mo_desc_rank(mo_memory_desc(objects[0]))));
    }
    drop_all(objects, 2);
    return result;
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
    {"scale", scale, METH_VARARGS, NULL},
    {"describe_like", describe_like, METH_VARARGS, NULL},
    {0}};
