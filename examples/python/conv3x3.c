/* A small primitive library for Python. It takes any DLPack tensor, and NumPy and PyTorch take its
 * results with no copy:
 *
 *     y = torch.from_dlpack(conv3x3.convolve(image, weights))    # NCHW and OIHW, padding 1
 *
 * cc -O2 -shared -fPIC conv3x3.c $(pkg-config --cflags --libs memobj python3) -o conv3x3.so */
#include <Python.h>

#include <memobj/memobj.h>

enum { BLOCK = 16 };

static mo_pool_t *pool;

/* The kernel. Halo and block tails are zero, so it has no edge cases. */

static void convolve_pixel(float *sums, const float *in, const float *weights, const int64_t *step,
                           int64_t blocks) {
    for (int o = 0; o < BLOCK; o++)
        sums[o] = 0;
    for (int64_t block = 0; block < blocks; block++)
        for (int64_t tap = 0; tap < 9; tap++)
            for (int i = 0; i < BLOCK; i++, weights += BLOCK)
                for (int o = 0; o < BLOCK; o++)
                    sums[o] += in[block * step[1] + tap / 3 * step[2] + tap % 3 * step[3] + i] *
                               weights[o];
}

static void convolve_blocked(memory_t *out, const memory_t *in, const memory_t *weights) {
    const int64_t *dims = mo_desc_padded_dims(mo_memory_desc(out)),
                  *step = mo_desc_strides(mo_memory_desc(in));
    const int64_t blocks = mo_desc_padded_dims(mo_memory_desc(in))[1] / BLOCK;
    const float *image = mo_memory_get_data_handle(in),
                *filters = mo_memory_get_data_handle(weights);
    float *sums = mo_memory_get_data_handle(out);
    for (int64_t n = 0; n < dims[0]; n++)
        for (int64_t o = 0; o < dims[1]; o += BLOCK)
            for (int64_t y = 0; y < dims[2]; y++)
                for (int64_t x = 0; x < dims[3]; x++, sums += BLOCK)
                    convolve_pixel(sums, image + n * step[0] + y * step[2] + x * step[3],
                                   filters + o * blocks * 9 * BLOCK, step, blocks);
}

/* The kernel's memory. */

static mo_status_t acquire(memory_t **out, const int64_t *dims, const char *layout, int64_t halo) {
    const int64_t widths[] = {0, 0, halo, halo};
    mo_desc_t *bare = NULL, *desc = NULL;
    mo_status_t status = mo_desc_create(&bare, MO_F32, 4, dims, layout);
    status = status ? status : mo_desc_create_with_halo(&desc, bare, widths, widths, 0);
    status = status ? status
                    /* All of it is written next. */
                    : mo_pool_acquire(out, pool, desc, MO_TRUST_PADDING);
    mo_desc_release(bare);
    mo_desc_release(desc);
    return status;
}

static mo_status_t pack(memory_t **out, const memory_t *from, const char *layout, int64_t halo) {
    const mo_status_t status = acquire(out, mo_desc_dims(mo_memory_desc(from)), layout, halo);
    return status ? status : mo_reorder(*out, from, NULL, NULL);
}

static mo_status_t run(memory_t **result, const memory_t *image, const memory_t *filters) {
    const int64_t *in_dims = mo_desc_dims(mo_memory_desc(image));
    const int64_t dims[] = {in_dims[0], mo_desc_dims(mo_memory_desc(filters))[0], in_dims[2],
                            in_dims[3]};
    memory_t *in = NULL, *weights = NULL, *out = NULL;
    mo_status_t status = pack(&in, image, "nChw16c", 1);
    status = status ? status : pack(&weights, filters, "OIhw16i16o", 0);
    status = status ? status : acquire(&out, dims, "nChw16c", 0);
    if (status == MO_OK)
        convolve_blocked(out, in, weights);
    status = status ? status : pack(result, out, "nchw", 0);
    mo_memory_release(in);
    mo_memory_release(weights);
    mo_memory_release(out);
    return status;
}

/* Python. DLPack's deleters take the GIL themselves where they need it, and libmemobj holds no lock
 * while one runs. So the last release may come from any thread, with the GIL or without. */

static void *raise_last_error(void) {
    PyErr_SetString(PyExc_BufferError, mo_last_error());
    return NULL;
}

static memory_t *take(PyObject *object) {
    PyObject *method = PyObject_GetAttrString(object, "__dlpack__"), *none = PyTuple_New(0);
    PyObject *options = Py_BuildValue("{s(ii)}", "max_version", 1, 1);
    PyObject *capsule = method && none && options ? PyObject_Call(method, none, options) : NULL;
    if (method && !capsule && PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear(); /* The producer is older than DLPack 1.0. */
        capsule = PyObject_CallNoArgs(method);
    }
    const int legacy = PyCapsule_IsValid(capsule, "dltensor");
    void *tensor =
        capsule ? PyCapsule_GetPointer(capsule, legacy ? "dltensor" : "dltensor_versioned") : NULL;
    memory_t *memory = NULL;
    if (tensor && (legacy ? mo_memory_from_dlpack_legacy(&memory, tensor, 0)
                          : mo_memory_from_dlpack(&memory, tensor, 0)))
        raise_last_error(); /* The capsule still owns the tensor. */
    if (memory)
        PyCapsule_SetName(capsule, legacy ? "used_dltensor" : "used_dltensor_versioned");
    Py_XDECREF(capsule);
    Py_XDECREF(options);
    Py_XDECREF(none);
    Py_XDECREF(method);
    return memory;
}

static void destroy_capsule(PyObject *capsule) {
    /* A consumer would have renamed the capsule. */
    if (PyCapsule_IsValid(capsule, "dltensor_versioned"))
        mo_dlpack_release(PyCapsule_GetPointer(capsule, "dltensor_versioned"));
}

typedef struct {
    PyObject base;
    memory_t *memory;
} tensor_t;

static PyObject *tensor_dlpack(PyObject *self, PyObject *arguments, PyObject *options) {
    static char *names[] = {"stream", "max_version", "dl_device", "copy", NULL};
    PyObject *stream = NULL, *version = Py_None, *device = NULL, *copy = NULL;
    struct DLManagedTensorVersioned *tensor = NULL;
    if (!PyArg_ParseTupleAndKeywords(arguments, options, "|$OOOO", names, &stream, &version,
                                     &device, &copy))
        return NULL;
    if (version == Py_None || copy == Py_True)
        return PyErr_Format(PyExc_BufferError, "this tensor goes out as DLPack 1.x, with no copy");
    if (mo_memory_to_dlpack(&tensor, ((tensor_t *)self)->memory, MO_EXPORT_COPY_IF_UNSAFE))
        return raise_last_error();
    PyObject *capsule = PyCapsule_New(tensor, "dltensor_versioned", destroy_capsule);
    if (!capsule)
        mo_dlpack_release(tensor);
    return capsule;
}

static PyObject *tensor_device(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(none)) {
    return Py_BuildValue("(ii)", 1, 0);
}

static void tensor_free(PyObject *self) {
    mo_memory_release(((tensor_t *)self)->memory);
    PyObject_Free(self);
}

static PyMethodDef tensor_methods[] = {
    {"__dlpack__", (PyCFunction)(void (*)(void))tensor_dlpack, METH_VARARGS | METH_KEYWORDS, NULL},
    {"__dlpack_device__", tensor_device, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL}};

static PyTypeObject tensor_type = {PyVarObject_HEAD_INIT(NULL, 0).tp_name = "conv3x3.Tensor",
                                   .tp_basicsize = sizeof(tensor_t), .tp_dealloc = tensor_free,
                                   .tp_methods = tensor_methods};

static int shapes_suit(const mo_desc_t *image, const mo_desc_t *filters) {
    const int64_t *dims = mo_desc_dims(filters);
    if (mo_desc_rank(image) == 4 && mo_desc_rank(filters) == 4 &&
        dims[1] == mo_desc_dims(image)[1] && dims[2] == 3 && dims[3] == 3)
        return 1;
    PyErr_SetString(PyExc_ValueError, "the image must be NCHW, and the weights O x C x 3 x 3");
    return 0;
}

static PyObject *convolve(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *first = NULL, *second = NULL;
    if (!PyArg_ParseTuple(arguments, "OO", &first, &second))
        return NULL;
    memory_t *image = take(first), *filters = image ? take(second) : NULL, *result = NULL;
    const int ready = filters && shapes_suit(mo_memory_desc(image), mo_memory_desc(filters));
    PyThreadState *thread = PyEval_SaveThread();
    const mo_status_t status = ready ? run(&result, image, filters) : MO_OK;
    mo_memory_release(image);
    mo_memory_release(filters);
    PyEval_RestoreThread(thread);
    tensor_t *tensor = ready && status == MO_OK ? PyObject_New(tensor_t, &tensor_type) : NULL;
    if (tensor)
        tensor->memory = result;
    else
        mo_memory_release(result);
    return status ? raise_last_error() : (PyObject *)tensor;
}

PyMODINIT_FUNC PyInit_conv3x3(void);

PyMODINIT_FUNC PyInit_conv3x3(void) {
    static PyMethodDef functions[] = {
        {"convolve", convolve, METH_VARARGS, "convolve(image, weights)"}, {NULL, NULL, 0, NULL}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "conv3x3", .m_size = -1,
                                 .m_methods = functions};
    if (mo_pool_create(&pool, NULL, (size_t)256 << 20))
        return raise_last_error();
    return PyType_Ready(&tensor_type) < 0 ? NULL : PyModule_Create(&module);
}
