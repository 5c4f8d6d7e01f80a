/* Quantisation and scaled objects, for memobj._quant. A scheme crosses as the tuple (scales,
 * zero_points, tensor_scale, group, rule, saturate, keeps_tensor_scale). */
#include "extension.h"

static mo_status_t look_for_negatives(const slice_t *slice, void *context) {
    bool *found = context;
    mo_memory_t *floats = NULL;
    const mo_status_t status =
        *found ? MO_OK : copy_plainly(&floats, slice->lead, MO_F32, NULL, slice->stream);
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
    work_t work = leave_python(object, NULL);
    const mo_status_t status =
        for_each_slice(&work, object, NULL, INSPECTED_AT_ONCE, look_for_negatives, &found);
    const bool done = return_to_python(&work, status);
    drop(object);
    return done ? PyBool_FromLong(found) : NULL;
}

typedef struct {
    mo_quant_t quant;
    int64_t group[MO_MAX_RANK];
    PyObject *given[3];
    mo_memory_t *objects[3];
} scheme_t;

/* `scheme` starts as zeros. Drop its objects whether or not this succeeds. */
static bool read_scheme(scheme_t *scheme, PyObject *tuple) {
    PyObject *sizes = NULL;
    int rule = 0, saturates = 0, keeps_tensor_scale = 0;
    if (!PyArg_ParseTuple(tuple, "OOOOipp", &scheme->given[0], &scheme->given[1], &scheme->given[2],
                          &sizes, &rule, &saturates, &keeps_tensor_scale) ||
        read_integers(sizes, scheme->group) < 0 || !take_all(scheme->objects, scheme->given, 3, 1))
        return false;
    scheme->quant = (mo_quant_t){sizeof(mo_quant_t),
                                 (saturates ? MO_SATURATE : 0U) |
                                     (keeps_tensor_scale ? MO_GIVEN_TENSOR_SCALE : 0U),
                                 (mo_scale_rule_t)rule,
                                 scheme->group,
                                 scheme->objects[0],
                                 scheme->objects[1],
                                 scheme->objects[2]};
    return true;
}

static PyObject *scale(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *given[2], *tuple = NULL;
    mo_memory_t *objects[2] = {0};
    scheme_t scheme = {0};
    int quantises = 0;
    bool done =
        PyArg_ParseTuple(args, "OOO!p", &given[0], &given[1], &PyTuple_Type, &tuple, &quantises) &&
        read_scheme(&scheme, tuple) && take_all(objects, given, 2, 2);
    if (done) {
        work_t work = leave_python(objects[0], objects[1]);
        done = return_to_python(&work, (quantises ? mo_quantize : mo_dequantize)(
                                           objects[0], objects[1], &scheme.quant, work.stream));
    }
    drop_all(objects, 2);
    drop_all(scheme.objects, 3);
    return none_if(done);
}

static PyObject *with_scales(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *given = NULL, *tuple = NULL, *result = NULL;
    mo_memory_t *codes = NULL, *made = NULL;
    scheme_t scheme = {0};
    if (PyArg_ParseTuple(args, "OO!", &given, &PyTuple_Type, &tuple) &&
        read_scheme(&scheme, tuple) && (codes = object_from(given))) {
        pin_lease(given);
        for (int i = 0; i < 3; i++)
            pin_lease(scheme.given[i]);
        result = new_memory(mo_memory_with_scales(&made, codes, &scheme.quant), &made);
    }
    drop(codes);
    drop_all(scheme.objects, 3);
    return result;
}

static PyObject *create_scaled(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *given = NULL, *sizes = NULL, *zero_points = NULL;
    char name[DEVICE_NAME_SIZE] = "";
    int64_t group[MO_MAX_RANK] = {0};
    int rule = 0, saturates = 0;
    mo_scheme_t scheme = {sizeof scheme, .group = group};
    if (!PyArg_ParseTuple(args, "OOiO&OpO&", &given, &sizes, &rule, read_dtype, &scheme.scale_type,
                          &zero_points, &saturates, read_device, name) ||
        read_integers(sizes, group) < 0 ||
        (zero_points != Py_None && !read_dtype(zero_points, &scheme.zero_point_type)))
        return NULL;
    scheme.rule = (mo_scale_rule_t)rule;
    scheme.flags = saturates ? MO_SATURATE : 0;
    mo_desc_t *desc = desc_from(given, NULL);
    mo_device_t *device = NULL;
    mo_memory_t *made = NULL;
    PyObject *result =
        desc && (!*name || succeeded(mo_device_open(&device, name)))
            ? new_memory(mo_memory_create_scaled(&made, desc, &scheme, device, MO_ZERO_DATA), &made)
            : NULL;
    mo_desc_release(desc);
    return result;
}

static PyObject *view_component(const mo_memory_t *component) {
    mo_memory_t *view = NULL;
    return component ? new_memory(view_whole(&view, component), &view) : Py_NewRef(Py_None);
}

/* Gives views of a scaled object's codes, and its scheme. */
static PyObject *take_apart(PyObject *module, PyObject *source) {
    (void)module;
    mo_memory_t *object = object_from(source), *codes = NULL;
    mo_quant_t quant = {.struct_size = sizeof quant};
    PyObject *result = NULL, *parts[4] = {0};
    if (object && succeeded(mo_memory_get_quant(object, &quant)) &&
        (parts[0] = new_memory(mo_memory_view_codes(&codes, object), &codes)) &&
        (parts[1] = view_component(quant.scales)) &&
        (parts[2] = view_component(quant.zero_points)) &&
        (parts[3] = view_component(quant.tensor_scale)))
        result = Py_BuildValue("O(OOONiii)", parts[0], parts[1], parts[2], parts[3],
                               tuple_of(quant.group, mo_desc_rank(mo_memory_desc(object))),
                               quant.rule, (quant.flags & MO_SATURATE) != 0,
                               (quant.flags & MO_GIVEN_TENSOR_SCALE) != 0);
    for (int i = 0; i < 4; i++)
        Py_XDECREF(parts[i]);
    drop(object);
    return result;
}

static PyObject *split_blocks(PyObject *module, PyObject *args, PyObject *keywords) {
    (void)module;
    PyObject *given[4] = {[3] = Py_None};
    mo_memory_t *objects[4] = {0};
    bool done =
        PyArg_ParseTupleAndKeywords(args, keywords, "OOO|O:split_blocks",
                                    (char *[]){"blocks", "elements", "scales", "minimums", NULL},
                                    &given[0], &given[1], &given[2], &given[3]) &&
        take_all(objects, given, 4, 3);
    if (done) {
        work_t work = leave_python(objects[0], objects[1]);
        done = return_to_python(
            &work, mo_split_blocks(objects[1], objects[2], objects[3], objects[0], work.stream));
    }
    drop_all(objects, 4);
    return none_if(done);
}

PyMethodDef quantising_functions[] = {
    {"split_blocks", METHOD(split_blocks), WITH_KEYWORDS,
     "split_blocks(blocks, elements, scales, minimums=None)\n--\n\nTakes a block type such as q4_k "
     "apart, without loss, into existing tensors of any layout."},
    {"has_negatives", has_negatives, METH_O, NULL},
    {"scale", scale, METH_VARARGS, NULL},
    {"with_scales", with_scales, METH_VARARGS, NULL},
    {"create_scaled", create_scaled, METH_VARARGS, NULL},
    {"take_apart", take_apart, METH_O, NULL},
    {0}};
