/* memobj.Memory. */
#include "extension.h"

#include <math.h>

/* Labels an object with its Python caller, since the C call sites in a report would all be in this
 * extension. */
static bool label_with_caller(mo_memory_t *object) {
    PyObject *label = call_python("memobj._names", "find_caller", "()");
    const char *text = label ? PyUnicode_AsUTF8AndSize(label, NULL) : NULL;
    if (text)
        mo_memory_set_label(object, text);
    if (!text && PyErr_ExceptionMatches(PyExc_Exception))
        PyErr_Clear();
    Py_XDECREF(label);
    return !PyErr_Occurred();
}

PyObject *new_memory(mo_status_t status, mo_memory_t **object) {
    if (!succeeded(status) || !*object)
        return NULL;
    const bool needs_label = mo_checker_get_enabled() && !*mo_memory_get_label(*object);
    memory_object_t *self = !needs_label || label_with_caller(*object)
                                ? PyObject_GC_New(memory_object_t, memory_type)
                                : NULL;
    if (!self) {
        drop(*object);
        return NULL;
    }
    self->object = *object;
    self->resizable = NULL;
    self->lease = self->weak_references = NULL;
    return (PyObject *)self;
}

PyObject *new_view(mo_status_t status, mo_memory_t **object, PyObject *parent) {
    PyObject *self = new_memory(status, object);
    if (self)
        share_lease(self, parent);
    return self;
}

/* A slice of an empty scaled object would have no scales, though the object may keep some. */
mo_status_t view_whole(mo_memory_t **out, const mo_memory_t *object) {
    static const int same_order[MO_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
    if (mo_memory_is_scaled(object))
        return mo_memory_permute(out, object, same_order);
    return mo_memory_slice(out, object, (int64_t[MO_MAX_RANK]){0},
                           mo_desc_dims(mo_memory_desc(object)));
}

static int traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(((memory_object_t *)self)->lease);
    return 0;
}

static void destroy(PyObject *self) {
    const memory_object_t *own = (memory_object_t *)self;
    PyObject_GC_UnTrack(self);
    if (own->weak_references)
        PyObject_ClearWeakRefs(self);
    mo_memory_t *objects[] = {own->object, own->resizable};
    PyObject *lease = own->lease;
    PyObject_GC_Del(self);
    drop_all(objects, 2);
    Py_XDECREF(lease);
    Py_DECREF(memory_type);
}

static PyObject *name_device(const mo_memory_t *object) {
    mo_device_info_t info = {.struct_size = sizeof info};
    return succeeded(mo_device_get_info(mo_memory_device(object), &info))
               ? PyUnicode_FromString(info.name)
               : NULL;
}

/* Defines a function of `self` and one more argument, whose `result` is worked out on `object`. */
#define ON_OBJECT(name, type, ...)                                                                 \
    static PyObject *name(PyObject *self, type argument) {                                         \
        (void)argument;                                                                            \
        mo_memory_t *object = hold(self);                                                          \
        PyObject *result = __VA_ARGS__;                                                            \
        drop(object);                                                                              \
        return result;                                                                             \
    }
ON_OBJECT(get_desc, void *, new_desc(mo_memory_desc(object)))
ON_OBJECT(get_dtype, void *,
          PyUnicode_FromString(mo_dtype_name(mo_desc_dtype(mo_memory_desc(object)))))
ON_OBJECT(get_shape, void *,
          tuple_of(mo_desc_dims(mo_memory_desc(object)), mo_desc_rank(mo_memory_desc(object))))
ON_OBJECT(get_device, void *, name_device(object))
ON_OBJECT(get_ownership, void *,
          PyUnicode_FromString(mo_ownership_name(mo_memory_ownership(object))))
ON_OBJECT(get_readonly, void *, PyBool_FromLong(!is_writable(object)))
ON_OBJECT(get_address, void *, PyLong_FromVoidPtr(mo_memory_get_data_handle(object)))
ON_OBJECT(get_ndim, void *, PyLong_FromLong(mo_desc_rank(mo_memory_desc(object))))
ON_OBJECT(get_is_scaled, void *, PyBool_FromLong(mo_memory_is_scaled(object)))

/* These two define a property and a method whose code is in a module of the package. */
#define PROPERTY_IN_PYTHON(name)                                                                   \
    static PyObject *name(PyObject *self, void *unused) {                                          \
        (void)unused;                                                                              \
        return call_python("memobj._memory", #name, "(O)", self);                                  \
    }
#define METHOD_IN_PYTHON(module, name)                                                             \
    static PyObject *name(PyObject *self, PyObject *args, PyObject *keywords) {                    \
        return call_python("memobj._memory", "call_method", "(ssOOO)", module, #name, self, args,  \
                           keywords ? keywords : Py_None);                                         \
    }
PROPERTY_IN_PYTHON(count_bytes)
PROPERTY_IN_PYTHON(transpose)
PROPERTY_IN_PYTHON(get_parts)
PROPERTY_IN_PYTHON(as_pointer)
METHOD_IN_PYTHON("_arrays", to_numpy)
METHOD_IN_PYTHON("_memory", astype)
METHOD_IN_PYTHON("_memory", tolist)
METHOD_IN_PYTHON("_memory", tobytes)
METHOD_IN_PYTHON("_appending", append)
METHOD_IN_PYTHON("_memory", copy)
METHOD_IN_PYTHON("_memory", reduce)

static PyObject *get_label(PyObject *self, void *unused) {
    (void)unused;
    PyObject *label = NULL;
    LOCK(self);
    label = PyUnicode_FromFormat("%s", mo_memory_get_label(((memory_object_t *)self)->object));
    UNLOCK();
    return label;
}

static int set_label(PyObject *self, PyObject *value, void *unused) {
    (void)unused;
    const char *text = NULL;
    mo_status_t status = MO_OK;
    if (value && !PyArg_Parse(value, "z;a label must be text or None", &text))
        return -1;
    LOCK(self);
    status = mo_memory_set_label(((memory_object_t *)self)->object, text);
    UNLOCK();
    return succeeded(status) ? 0 : -1;
}

static mo_status_t pad(const mo_memory_t *object, mo_stream_t *stream) {
    return mo_memory_zero_pad((mo_memory_t *)object, stream);
}

static PyObject *run(const mo_memory_t *object,
                     mo_status_t (*call)(const mo_memory_t *, mo_stream_t *)) {
    work_t work = leave_python(object, NULL);
    return none_if(return_to_python(&work, call(object, work.stream)));
}

/* Without these slots, int() and float() would parse the buffer's bytes as text. */
static PyObject *convert_only_element(PyObject *self, PyObject *(*convert)(PyObject *)) {
    mo_memory_t *object = hold(self);
    PyObject *element =
        mo_desc_element_count(mo_memory_desc(object)) == 1
            ? get_element(object, (int64_t[MO_MAX_RANK]){0})
            : PyErr_Format(PyExc_TypeError,
                           "%R is no number, as it does not have exactly one element", self);
    PyObject *number = element ? convert(element) : NULL;
    Py_XDECREF(element);
    drop(object);
    return number;
}

static PyObject *to_int(PyObject *self) {
    return convert_only_element(self, PyNumber_Long);
}

static PyObject *to_float(PyObject *self) {
    return convert_only_element(self, PyNumber_Float);
}

static PyObject *fill_with_double(mo_memory_t *object, double value) {
    work_t work = leave_python(object, NULL);
    return none_if(return_to_python(&work, mo_memory_fill(object, value, work.stream)));
}

/* Of the two doubles around `whole`, picks the one whose last bit is set. Rounding that to a
 * narrower type gives what rounding `whole` itself would. */
static bool round_to_odd(double *nearest, PyObject *whole) {
    PyObject *rounded = PyLong_FromDouble(*nearest);
    if (!rounded)
        return false;
    const int direction = PyObject_RichCompareBool(whole, rounded, Py_GT) -
                          PyObject_RichCompareBool(whole, rounded, Py_LT);
    Py_DECREF(rounded);
    uint64_t bits = 0;
    memcpy(&bits, nearest, sizeof bits);
    if (direction && bits % 2 == 0)
        *nearest = nextafter(*nearest, direction * HUGE_VAL);
    return true;
}

/* Fills with a number of 2^53 or more. `whole` is its integer part, and `nearest` is the nearest
 * double. */
static PyObject *fill_with_large(PyObject *self, mo_memory_t *object, PyObject *given,
                                 PyObject *whole, double nearest) {
    const mo_dtype_t dtype = type_of_values(object);
    if (dtype == MO_F64 || dtype == MO_C128)
        return fill_with_double(object, nearest);
    if (dtype != MO_S64 && dtype != MO_U64)
        return round_to_odd(&nearest, whole) ? fill_with_double(object, nearest) : NULL;
    const int is_exact =
        Py_TYPE(given) == memory_type || PyObject_RichCompareBool(given, whole, Py_EQ) == 1;
    if (dtype == MO_S64) /* These calls raise if the number is out of range. */
        (void)PyLong_AsLongLong(whole);
    else
        (void)PyLong_AsUnsignedLongLong(whole);
    if (!is_exact || PyErr_Occurred()) {
        PyErr_Clear();
        return PyErr_Format(PyExc_ValueError, "%s cannot hold the value %S", mo_dtype_name(dtype),
                            given);
    }
    return memory_set_item(self, Py_Ellipsis, whole) == 0 ? run(object, pad) : NULL;
}

static PyObject *fill_with(PyObject *self, mo_memory_t *object, PyObject *given) {
    const double value = PyFloat_AsDouble(given);
    if (PyErr_Occurred())
        return NULL;
    const bool has_integer = PyIndex_Check(given) || PyType_GetSlot(Py_TYPE(given), Py_nb_int);
    if (PyFloat_Check(given) || !has_integer || !isfinite(value) || fabs(value) < 0x1p53)
        return fill_with_double(object, value);
    PyObject *whole = PyNumber_Long(given),
             *result = whole ? fill_with_large(self, object, given, whole, value) : NULL;
    Py_XDECREF(whole);
    return result;
}

/* `dims` are integers, or one sequence of them. */
static PyObject *reshaped(PyObject *self, const mo_memory_t *object, PyObject *args,
                          mo_status_t (*make)(mo_memory_t **, const mo_memory_t *, int,
                                              const int64_t *)) {
    int64_t dims[MO_MAX_RANK];
    mo_memory_t *view = NULL;
    const int rank = read_integers(PyTuple_Size(args) == 1 ? PyTuple_GetItem(args, 0) : args, dims);
    return rank < 0 ? NULL : new_view(make(&view, object, rank, dims), &view, self);
}

static mo_status_t reshape_to(mo_memory_t **out, const mo_memory_t *object, int rank,
                              const int64_t *given) {
    int64_t dims[MO_MAX_RANK], rest = mo_desc_element_count(mo_memory_desc(object));
    for (int d = 0; d < rank; d++)
        rest /= given[d] > 0 ? given[d] : 1;
    for (int d = 0; d < rank; d++) {
        dims[d] = given[d] == -1 ? rest : given[d];
        rest = given[d] == -1 ? -1 : rest;
    }
    return mo_memory_reshape(out, object, rank, dims);
}

static mo_status_t permute_by(mo_memory_t **out, const mo_memory_t *object, int count,
                              const int64_t *given) {
    int axes[MO_MAX_RANK];
    if (count != mo_desc_rank(mo_memory_desc(object)))
        return mo_backend_fail(MO_INVALID_ARGUMENT, "permute takes one axis for each dim");
    for (int d = 0; d < count; d++)
        axes[d] = given[d] < -count || given[d] >= count ? count : (int)(given[d] + count) % count;
    return mo_memory_permute(out, object, axes);
}

static PyObject *format_values(const mo_memory_t *object) {
    size_t length = 0;
    if (!succeeded(mo_memory_format(object, NULL, 0, &length, NULL)))
        return NULL;
    char *text = malloc(length + 1);
    PyObject *result = !text ? PyErr_NoMemory()
                       : succeeded(mo_memory_format(object, text, length + 1, NULL, NULL))
                           ? PyUnicode_FromString(text)
                           : NULL;
    free(text);
    return result;
}

ON_OBJECT(values_as_text, void *, format_values(object))
ON_OBJECT(zero_pad, PyObject *, run(object, pad))
ON_OBJECT(verify_padding, PyObject *, run(object, mo_memory_verify_padding))
ON_OBJECT(check, PyObject *, run(object, mo_memory_check))
ON_OBJECT(fill, PyObject *, fill_with(self, object, argument))
ON_OBJECT(reshape, PyObject *, reshaped(self, object, argument, reshape_to))
ON_OBJECT(permute, PyObject *, reshaped(self, object, argument, permute_by))
ON_OBJECT(broadcast_to, PyObject *, reshaped(self, object, argument, mo_memory_broadcast))

static PyObject *to_text(PyObject *self) {
    return values_as_text(self, NULL);
}

static PyObject *represent(PyObject *self) {
    mo_memory_t *object = hold(self);
    const char *kind = mo_memory_is_scaled(object) ? ", scaled," : "";
    drop(object);
    PyObject *desc = get_desc(self, NULL), *device = desc ? get_device(self, NULL) : NULL,
             *text = device ? PyUnicode_FromFormat("<memobj.Memory %S%s on %U>", desc, kind, device)
                            : NULL;
    Py_XDECREF(device);
    Py_XDECREF(desc);
    return text;
}

static Py_ssize_t length(PyObject *self) {
    mo_memory_t *object = hold(self);
    const mo_desc_t *desc = mo_memory_desc(object);
    const Py_ssize_t count = mo_desc_rank(desc) ? (Py_ssize_t)mo_desc_dims(desc)[0] : -1;
    drop(object);
    if (count < 0)
        PyErr_Format(PyExc_TypeError, "a scalar has no length");
    return count;
}

static PyObject *item_at(PyObject *self, Py_ssize_t index) {
    PyObject *key = PyLong_FromSsize_t(index), *item = key ? memory_get_item(self, key) : NULL;
    Py_XDECREF(key);
    return item;
}

static PyObject *iterate(PyObject *self) {
    return length(self) < 0 ? NULL : PySeqIter_New(self);
}

static PyObject *view(PyObject *self, PyObject *args, PyObject *keywords) {
    PyObject *given = NULL;
    Py_ssize_t offset = 0;
    mo_desc_t *desc =
        PyArg_ParseTupleAndKeywords(args, keywords, "O|n:view", (char *[]){"desc", "offset", NULL},
                                    &given, &offset)
            ? desc_from(given, NULL)
            : NULL;
    mo_memory_t *object = hold(self), *made = NULL;
    PyObject *result =
        desc ? new_view(mo_memory_view(&made, object, desc, (size_t)offset, MO_UNALIGNED), &made,
                        self)
             : NULL;
    mo_desc_release(desc);
    drop(object);
    return result;
}

static PyObject *rebind(PyObject *self, PyObject *args, PyObject *keywords) {
    PyObject *source = NULL;
    int readonly = 0, trusts = 0;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|$pp:rebind",
                                     (char *[]){"source", "readonly", "trust_padding", NULL},
                                     &source, &readonly, &trusts))
        return NULL;
    memory_object_t *own = (memory_object_t *)self;
    const unsigned flags = (readonly ? MO_READ_ONLY : 0U) | (trusts ? MO_TRUST_PADDING : 0U);
    mo_memory_t *old = hold(self), *made = NULL, *replaced[2] = {0};
    if (mo_memory_is_scaled(old))
        PyErr_Format(PyExc_NotImplementedError,
                     "a scaled Memory cannot be rebound; make another with memobj.with_scales");
    else
        made = object_as(source, mo_memory_desc(old), flags, true);
    drop(old);
    if (!made)
        return NULL;
    end_lease(self);
    LOCK(self);
    (void)mo_memory_set_label(made, mo_memory_get_label(own->object));
    replaced[0] = own->object;
    replaced[1] = own->resizable;
    own->object = made;
    own->resizable = NULL;
    UNLOCK();
    /* The Memory takes no lease, since another thread may have rebound it again. So if the source
     * has one, that is pinned. */
    pin_lease(source);
    drop_all(replaced, 2);
    return Py_NewRef(Py_None);
}

static mo_status_t convert_slice(const slice_t *slice, void *options) {
    return mo_reorder(slice->lead, slice->other, options, slice->stream);
}

static mo_status_t convert(mo_memory_t **out, const mo_memory_t *object, const mo_desc_t *desc,
                           const char *name, bool saturates, work_t *work) {
    mo_device_t *device = mo_memory_device(object);
    if (*name)
        MO_RETURN_ON_ERROR(mo_device_open(&device, name));
    if (!desc)
        return mo_memory_clone(out, object, device, work->stream);
    MO_RETURN_ON_ERROR(create_result(out, desc, device));
    mo_reorder_options_t options = {sizeof options, .flags = saturates ? MO_SATURATE : 0};
    /* A device would wait after each slice, and might have to stage it. */
    const int64_t most = is_on_cpu(object) && is_on_cpu(*out) ? CONVERTED_AT_ONCE : INT64_MAX;
    return for_each_slice(work, *out, object, most, convert_slice, &options);
}

static PyObject *copy_to(const mo_memory_t *object, const mo_desc_t *desc, const char *device,
                         bool saturates) {
    mo_memory_t *made = NULL;
    work_t work = *device || mo_desc_size(desc) >= LONG_WORK_BYTES
                      ? leave_python_for_long(is_on_cpu(object))
                      : leave_python(object, NULL);
    if (return_to_python(&work, convert(&made, object, desc, device, saturates, &work)))
        return new_memory(MO_OK, &made);
    mo_memory_release(made);
    return NULL;
}

/* As in PyTorch, `to` also takes a device in the first place. This is asked only once that has been
 * refused as a descriptor, and clears the refusal if it is a device. */
static bool take_as_device(PyObject *given, char *device) {
    PyObject *raised[3];
    PyErr_Fetch(&raised[0], &raised[1], &raised[2]);
    PyObject *answer = call_python("memobj._names", "is_device", "(O)", given);
    const bool is_device = answer == Py_True;
    if (answer && !is_device)
        PyErr_Restore(raised[0], raised[1], raised[2]);
    else
        for (int i = 0; i < 3; i++)
            Py_XDECREF(raised[i]);
    Py_XDECREF(answer);
    return is_device && read_device(given, device);
}

static PyObject *to(PyObject *self, PyObject *args, PyObject *keywords) {
    PyObject *given = Py_None, *result = NULL;
    char device[DEVICE_NAME_SIZE] = "";
    int saturates = 0;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O$O&p:to",
                                     (char *[]){"desc", "device", "saturate", NULL}, &given,
                                     read_device, device, &saturates))
        return NULL;
    mo_memory_t *object = hold(self);
    mo_desc_t *desc = given == Py_None ? NULL : desc_from(given, mo_memory_desc(object));
    /* to("f32") gives the values, even if the codes have that type. */
    if (mo_memory_is_scaled(object) && mo_desc_dtype(desc) != MO_F32 &&
        mo_desc_dtype(desc) == mo_desc_dtype(mo_memory_desc(object)))
        result = call_python("memobj._quant", "repack", "(ONz)", self, new_desc(desc),
                             *device ? device : NULL);
    else if (desc || given == Py_None || (!*device && take_as_device(given, device)))
        result = copy_to(object, desc, device, saturates);
    mo_desc_release(desc);
    drop(object);
    return result;
}

static PyGetSetDef properties[] = {
    {"desc", get_desc, .doc = "Its descriptor."},
    {"dtype", get_dtype, .doc = "The element type's name, such as 'bf16'."},
    {"shape", get_shape, .doc = "The dims, outermost first."},
    {"ndim", get_ndim, .doc = "The number of dims."},
    {"nbytes", count_bytes, .doc = "The bytes of a copy, with its padding and any scales."},
    {"T", transpose, .doc = "A view with the dims in reverse order."},
    {"is_scaled", get_is_scaled,
     .doc = "Whether it is codes with scales, whose values are their products."},
    {"parts", get_parts,
     .doc = "A scaled Memory's codes, scales and grouping, as a Quantized of views."},
    {"_as_parameter_", as_pointer,
     .doc = "Its address, or that of its codes, so that ctypes takes it as an argument."},
    {"device", get_device, .doc = "The device's name, such as 'cpu' or 'cuda:0'."},
    {"ownership", get_ownership,
     .doc = "'owned' if the library allocated its buffer, or 'adopted'."},
    {"readonly", get_readonly, .doc = "Whether writing it is refused."},
    {"address", get_address,
     .doc = "Of its lowest byte, for a kernel. It lasts as long as the buffer."},
    {"label", get_label, set_label, .doc = "Its name in reports and traces."},
    {0}};

static PyMethodDef methods[] = {
    {"to", METHOD(to), WITH_KEYWORDS,
     "to($self, desc=None, *, device=None, saturate=False)\n--\n\nA new Memory with these values. "
     "desc may be a type, a layout, both ('bf16:nhwc') or a device.\n\nThe result is row-major "
     "with no halo unless desc says otherwise, so to('bf16') drops the layout\nand the halo. "
     "astype('bf16') keeps them."},
    {"astype", METHOD(astype), WITH_KEYWORDS,
     "astype($self, dtype, *, saturate=False)\n--\n\nA new Memory with these values in another "
     "type, and the same layout and halo."},
    {"tolist", METHOD(tolist), WITH_KEYWORDS,
     "tolist($self)\n--\n\nThe values as nested lists of Python numbers."},
    {"tobytes", METHOD(tobytes), WITH_KEYWORDS,
     "tobytes($self)\n--\n\nThe elements in row-major order, without padding."},
    {"copy", METHOD(copy), WITH_KEYWORDS,
     "copy($self)\n--\n\nA writable copy with the same layout, halo and label."},
    {"reserve", memory_reserve, METH_VARARGS,
     "reserve($self, *shape)\n--\n\nSets room aside, so that growing up to this shape copies "
     "nothing."},
    {"set_shape", METHOD(memory_set_shape), WITH_KEYWORDS,
     "set_shape($self, *shape, zero=True, in_place=False)\n--\n\nGrows or shrinks it, keeping each "
     "element whose index is still inside.\n\nIt moves to a new buffer if it lacks room, or if "
     "views or arrays share its bytes. With in_place,\nthose stay shared, and a lack of room "
     "raises ValueError."},
    {"append", METHOD(append), WITH_KEYWORDS,
     "append($self, rows, axis=0, *, in_place=False)\n--\n\nGrows it along an axis, and stores "
     "rows there. One row may lack that axis."},
    {"__copy__", METHOD(copy), WITH_KEYWORDS, "__copy__($self)\n--\n\n"},
    {"__deepcopy__", METHOD(copy), WITH_KEYWORDS, "__deepcopy__($self, memo, /)\n--\n\n"},
    {"__reduce_ex__", METHOD(reduce), WITH_KEYWORDS, "__reduce_ex__($self, protocol, /)\n--\n\n"},
    {"view", METHOD(view), WITH_KEYWORDS,
     "view($self, desc, offset=0)\n--\n\nAnother descriptor on these bytes, from a byte offset on. "
     "Its padding is verified."},
    {"reshape", reshape, METH_VARARGS,
     "reshape($self, *shape)\n--\n\nA view with other dims, of which one may be -1. It never "
     "copies."},
    {"permute", permute, METH_VARARGS,
     "permute($self, *axes)\n--\n\nA view whose dim i is dim axes[i]."},
    {"broadcast_to", broadcast_to, METH_VARARGS,
     "broadcast_to($self, *shape)\n--\n\nA view that repeats dims, as in NumPy."},
    {"rebind", METHOD(rebind), WITH_KEYWORDS,
     "rebind($self, source, *, readonly=False, trust_padding=False)\n--\n\nPuts it on other bytes, "
     "and pads them. Its views and exports keep the old ones."},
    {"fill", fill, METH_O,
     "fill($self, value, /)\n--\n\nSets all of the data, and pads. A value that the type cannot "
     "hold raises ValueError."},
    {"zero_pad", zero_pad, METH_NOARGS, "zero_pad($self)\n--\n\nWrites the padding."},
    {"verify_padding", verify_padding, METH_NOARGS,
     "verify_padding($self)\n--\n\nRaises ValueError, with the first wrong index, if the padding "
     "is dirty."},
    {"check", check, METH_NOARGS,
     "check($self)\n--\n\nHas the checker look at it now, if that is on."},
    {"numpy", METHOD(to_numpy), WITH_KEYWORDS,
     "numpy($self, dtype=None, copy=None)\n--\n\nA NumPy array, on the same bytes wherever it can "
     "be."},
    {"__array__", METHOD(to_numpy), WITH_KEYWORDS,
     "__array__($self, dtype=None, copy=None)\n--\n\n"},
    {"__dlpack__", METHOD(memory_dlpack), WITH_KEYWORDS,
     "__dlpack__($self, *, stream=None, max_version=None, dl_device=None, copy=None)\n--\n\n"},
    {"__dlpack_device__", memory_dlpack_device, METH_NOARGS, NULL},
    {0}};

static PyMemberDef members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(memory_object_t, weak_references), READONLY, NULL},
    {0}};

static PyType_Slot slots[] = {
    {Py_tp_doc, "A descriptor and a buffer whose padding is right. wrap() and empty() make one."},
    SLOT(Py_tp_dealloc, destroy),
    SLOT(Py_tp_str, to_text),
    SLOT(Py_tp_repr, represent),
    SLOT(Py_tp_iter, iterate),
    SLOT(Py_nb_int, to_int),
    SLOT(Py_nb_float, to_float),
    SLOT(Py_sq_length, length),
    SLOT(Py_sq_item, item_at),
    SLOT(Py_mp_subscript, memory_get_item),
    SLOT(Py_mp_ass_subscript, memory_set_item),
    SLOT(Py_bf_getbuffer, memory_get_buffer),
    SLOT(Py_bf_releasebuffer, memory_release_buffer),
    SLOT(Py_tp_traverse, traverse),
    {Py_tp_members, members},
    {Py_tp_getset, properties},
    {Py_tp_methods, methods},
    {0}};

PyType_Spec memory_spec = {"memobj.Memory", sizeof(memory_object_t), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_IMMUTABLETYPE |
                               Py_TPFLAGS_DISALLOW_INSTANTIATION,
                           slots};
