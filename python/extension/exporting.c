/* Memory as a DLPack producer, and as a buffer. */
#include "extension.h"

#include "tensor.h"

static mo_status_t create_plain(mo_memory_t **out, const mo_memory_t *like, mo_dtype_t dtype,
                                const int64_t *dims, mo_device_t *device) {
    return mo_memory_create_from_text(out, mo_dtype_name(dtype), mo_desc_rank(mo_memory_desc(like)),
                                      dims, device, 0);
}

mo_status_t copy_plainly(mo_memory_t **out, const mo_memory_t *object, mo_dtype_t dtype,
                         mo_device_t *device, mo_stream_t *stream) {
    MO_RETURN_ON_ERROR(
        create_plain(out, object, dtype, mo_desc_dims(mo_memory_desc(object)), device));
    const mo_status_t status = mo_reorder(*out, object, NULL, stream);
    if (status != MO_OK) {
        mo_memory_release(*out);
        *out = NULL;
    }
    return status;
}

mo_status_t copy_region(mo_memory_t **out, const mo_memory_t *object, const int64_t *start,
                        const int64_t *dims) {
    MO_RETURN_ON_ERROR(create_plain(out, object, type_of_values(object), dims, NULL));
    return mo_reorder_region(*out, NULL, object, start, dims, NULL);
}

bool is_writable(const mo_memory_t *object) {
    const mo_desc_t *desc = mo_memory_desc(object);
    if (mo_memory_is_read_only(object) || is_row_major(desc))
        return !mo_memory_is_read_only(object);
    /* The library has no query for overlap, but it refuses to plan even an empty write. */
    mo_reorder_plan_t *plan = NULL;
    const mo_status_t status =
        mo_reorder_plan_create_region(&plan, desc, desc, (int64_t[MO_MAX_RANK]){0});
    mo_reorder_plan_release(plan);
    return status != MO_NOT_WRITABLE;
}

/* What cannot be exported is a BufferError in both protocols. */
static bool exported(mo_status_t status) {
    if (status != MO_UNSUPPORTED && status != MO_NOT_WRITABLE)
        return succeeded(status);
    PyObject *text = text_from(mo_last_error());
    if (text)
        PyErr_SetObject(PyExc_BufferError, text);
    Py_XDECREF(text);
    return false;
}

/* Finds the DLPack device by exporting none of the object's bytes, which works for any object. */
static bool find_device(int32_t device[2], mo_memory_t *object) {
    mo_desc_t *nothing = NULL;
    mo_memory_t *codes = NULL, *view = NULL;
    tensor_t *tensor = NULL;
    const bool found =
        succeeded(mo_desc_parse(&nothing, "u8:0")) &&
        (!mo_memory_is_scaled(object) || succeeded(mo_memory_view_codes(&codes, object))) &&
        succeeded(mo_memory_view(&view, codes ? codes : object, nothing, 0, 0)) &&
        exported(mo_memory_to_dlpack(&tensor, view, 0));
    if (found)
        memcpy(device, tensor->device, sizeof tensor->device);
    mo_dlpack_release(tensor);
    mo_memory_release(view);
    mo_memory_release(codes);
    mo_desc_release(nothing);
    return found;
}

PyObject *memory_dlpack_device(PyObject *self, PyObject *unused) {
    (void)unused;
    int32_t device[2];
    mo_memory_t *object = hold(self);
    const bool found = find_device(device, object);
    drop(object);
    return found ? Py_BuildValue("ii", device[0], device[1]) : NULL;
}

static void destroy_capsule(PyObject *capsule) {
    PyObject *raised[3];
    PyErr_Fetch(&raised[0], &raised[1], &raised[2]);
    if (PyCapsule_IsValid(capsule, "dltensor_versioned"))
        mo_dlpack_release(PyCapsule_GetPointer(capsule, "dltensor_versioned"));
    if (PyCapsule_IsValid(capsule, "dltensor"))
        mo_dlpack_release_legacy(PyCapsule_GetPointer(capsule, "dltensor"));
    PyErr_Restore(raised[0], raised[1], raised[2]);
}

/* PyTorch aborts on a negative stride and writes to what is read-only, and nothing in the protocol
 * tells it from NumPy, which takes both. Its from_dlpack is Python, so it is the frame that calls.
 */
static bool pytorch_asks(void) {
    PyObject *globals = PyEval_GetGlobals(),
             *name = globals ? PyDict_GetItemString(globals, "__name__") : NULL;
    const char *text = name && PyUnicode_Check(name) ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
    PyErr_Clear();
    return text && strncmp(text, "torch.", 6) == 0;
}

typedef struct {
    PyObject *copy;
    int32_t device[2];
    bool moves, legacy;
} request_t;

/* Returns NULL if the tensor can be exported without a copy. */
static const char *reason_to_copy(const mo_memory_t *object, const request_t *request) {
    const mo_desc_t *desc = mo_memory_desc(object);
    const bool for_pytorch = pytorch_asks();
    const size_t alignment = mo_memory_alignment(object),
                 scalar = (size_t)mo_dtype_bits(mo_desc_dtype(desc)) /
                          (mo_dtype_class(mo_desc_dtype(desc)) == MO_CLASS_COMPLEX ? 16 : 8);
    for (int d = 0; for_pytorch && d < mo_desc_rank(desc); d++)
        if (mo_desc_strides(desc)[d] < 0)
            return "PyTorch takes no negative stride";
    if ((request->legacy || (for_pytorch && request->copy != Py_False)) && !is_writable(object))
        return "this consumer cannot be told that it is read-only";
    return request->moves                    ? "another device is asked for"
           : mo_memory_is_scaled(object)     ? "it is scaled"
           : mo_desc_block_count(desc)       ? "its layout is blocked"
           : alignment && alignment < scalar ? "it is not aligned for its type"
                                             : NULL;
}

static bool open_wanted(mo_device_t **out, const int32_t device[2]) {
    const char *kind = device[0] == DL_CPU      ? "cpu"
                       : device[0] == DL_CUDA   ? "cuda"
                       : device[0] == DL_ROCM   ? "hip"
                       : device[0] == DL_OPENCL ? "opencl"
                                                : NULL;
    char name[32];
    snprintf(name, sizeof name, device[0] == DL_CPU ? "%s" : "%s:%d", kind ? kind : "", device[1]);
    if (kind && mo_device_open(out, name) == MO_OK)
        return true;
    return PyErr_Format(PyExc_BufferError, "cannot export to the device (%d, %d): %s", device[0],
                        device[1], kind ? mo_last_error() : "it is of an unknown type");
}

static PyObject *new_capsule(mo_memory_t *object, bool legacy, bool is_copy) {
    const bool pairs = mo_desc_dtype(mo_memory_desc(object)) == MO_F4_E2M1 && pytorch_asks();
    tensor_t *tensor = NULL;
    struct DLManagedTensor *old = NULL;
    if (!exported(legacy ? mo_memory_to_dlpack_legacy(&old, object, pairs ? MO_EXPORT_PAIRS : 0)
                         : mo_memory_to_dlpack(&tensor, object, pairs ? MO_EXPORT_PAIRS : 0)))
        return NULL;
    if (tensor)
        tensor->flags |= (is_copy ? DL_IS_COPIED : 0U) | (is_writable(object) ? 0U : DL_READ_ONLY);
    PyObject *capsule = legacy ? PyCapsule_New(old, "dltensor", destroy_capsule)
                               : PyCapsule_New(tensor, "dltensor_versioned", destroy_capsule);
    if (!capsule) {
        mo_dlpack_release(tensor);
        mo_dlpack_release_legacy(old);
    }
    return capsule;
}

static PyObject *export_as_asked(mo_memory_t *object, const request_t *request) {
    const char *reason = reason_to_copy(object, request);
    if (reason && request->copy == Py_False)
        return PyErr_Format(PyExc_BufferError, "this export needs a copy, since %s", reason);
    if (!reason && request->copy != Py_True)
        return new_capsule(object, request->legacy, false);
    mo_device_t *device = mo_memory_device(object);
    mo_memory_t *copy = NULL;
    if (request->moves && !open_wanted(&device, request->device))
        return NULL;
    work_t work = leave_python(object, NULL);
    PyObject *capsule = return_to_python(&work, copy_plainly(&copy, object, type_of_values(object),
                                                             device, work.stream))
                            ? new_capsule(copy, request->legacy, true)
                            : NULL;
    mo_memory_release(copy);
    return capsule;
}

/* All of our work has finished by now, so any of the consumer's streams may go ahead. */
static bool check_stream(PyObject *stream, int32_t device_type) {
    if (stream == Py_None)
        return true;
    const long long number = PyLong_AsLongLong(stream);
    const bool is_cuda = device_type == DL_CUDA || device_type == DL_CUDA_MANAGED;
    if (PyErr_Occurred())
        return false;
    if (number == -1 ||
        (is_cuda ? number > 0 : device_type == DL_ROCM && (number == 0 || number > 2)))
        return true;
    return PyErr_Format(PyExc_ValueError, "%lld is no stream for this device; pass None", number);
}

PyObject *memory_dlpack(PyObject *self, PyObject *args, PyObject *keywords) {
    PyObject *stream = Py_None, *version = Py_None, *device = Py_None;
    request_t request = {.copy = Py_None};
    int major = 0, minor = 0;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|$OOOO:__dlpack__",
                                     (char *[]){"stream", "max_version", "dl_device", "copy", NULL},
                                     &stream, &version, &device, &request.copy) ||
        (version != Py_None &&
         !PyArg_Parse(version, "(ii);max_version must be two integers", &major, &minor)) ||
        (device != Py_None && !PyArg_Parse(device, "(ii);dl_device must be two integers",
                                           &request.device[0], &request.device[1])))
        return NULL;
    if (request.copy != Py_None && !PyBool_Check(request.copy))
        return PyErr_Format(PyExc_TypeError, "copy must be True, False or None");
    mo_memory_t *object = hold(self);
    int32_t own[2] = {0, 0};
    pin_lease(self);
    PyObject *capsule = NULL;
    request.legacy = major < 1;
    if ((device == Py_None && stream == Py_None) || find_device(own, object)) {
        request.moves = device != Py_None && memcmp(own, request.device, sizeof own) != 0;
        if (check_stream(stream, request.moves ? request.device[0] : own[0]))
            capsule = export_as_asked(object, &request);
    }
    drop(object);
    return capsule;
}

typedef struct {
    tensor_t *tensor;
    Py_ssize_t shape[MO_MAX_RANK], strides[MO_MAX_RANK];
} lending_t;

static bool describe(Py_buffer *view, lending_t *lending, int flags, bool read_only) {
    const tensor_t *tensor = lending->tensor;
    const Py_ssize_t size = tensor->element.bits / 8;
    *view = (Py_buffer){(char *)tensor->data + tensor->byte_offset,
                        NULL,
                        size,
                        size,
                        read_only,
                        tensor->rank,
                        NULL,
                        lending->shape,
                        lending->strides,
                        NULL,
                        lending};
    for (size_t i = COUNT(formats); i--;)
        if (formats[i].code == tensor->element.code && formats[i].size == size)
            view->format = (char *)formats[i].format;
    for (int d = 0; d < tensor->rank; d++) {
        view->len *= lending->shape[d] = (Py_ssize_t)tensor->shape[d];
        lending->strides[d] = (Py_ssize_t)((uint64_t)tensor->strides[d] * (uint64_t)size);
    }
    const char order = (char)((flags & PyBUF_ANY_CONTIGUOUS) == PyBUF_ANY_CONTIGUOUS ? 'A'
                              : (flags & PyBUF_F_CONTIGUOUS) == PyBUF_F_CONTIGUOUS   ? 'F'
                              : (flags & PyBUF_C_CONTIGUOUS) == PyBUF_C_CONTIGUOUS ||
                                      (flags & PyBUF_STRIDES) != PyBUF_STRIDES
                                  ? 'C'
                                  : 0);
    const char *fault = !size || (!view->format && (flags & PyBUF_FORMAT))
                            ? "has a type that buffers have no format for; see numpy() and view()"
                        : view->readonly && (flags & PyBUF_WRITABLE)   ? "is read-only"
                        : order && !PyBuffer_IsContiguous(view, order) ? "is not contiguous"
                                                                       : NULL;
    view->format = flags & PyBUF_FORMAT ? view->format : NULL;
    view->shape = flags & PyBUF_ND ? view->shape : NULL;
    view->ndim = flags & PyBUF_ND ? view->ndim : 1;
    view->strides = (flags & PyBUF_STRIDES) == PyBUF_STRIDES ? view->strides : NULL;
    return !fault || PyErr_Format(PyExc_BufferError, "this Memory %s", fault);
}

int memory_get_buffer(PyObject *self, Py_buffer *view, int flags) {
    mo_memory_t *object = hold(self);
    lending_t *lending = calloc(1, sizeof *lending);
    mo_device_info_t info = {.struct_size = sizeof info};
    view->obj = NULL;
    if (!lending)
        PyErr_NoMemory();
    else if (mo_device_get_info(mo_memory_device(object), &info) != MO_OK ||
             info.handles != MO_HANDLE_HOST)
        PyErr_Format(PyExc_BufferError, "this Memory is on a device; to(device='cpu') copies it");
    else if (mo_desc_block_count(mo_memory_desc(object)))
        PyErr_Format(PyExc_BufferError,
                     "this Memory is blocked; to() gives a plain copy, and view() its bytes");
    else if (exported(mo_memory_to_dlpack(&lending->tensor, object, 0)) &&
             describe(view, lending, flags, !is_writable(object)))
        view->obj = Py_NewRef(self);
    if (!view->obj && lending) {
        mo_dlpack_release(lending->tensor);
        free(lending);
    }
    drop(object);
    return view->obj ? 0 : -1;
}

void memory_release_buffer(PyObject *self, Py_buffer *view) {
    (void)self;
    mo_dlpack_release(((lending_t *)view->internal)->tensor);
    free(view->internal);
}
