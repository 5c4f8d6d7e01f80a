/* The module, its exceptions, and the GIL. */
#include "extension.h"

PyTypeObject *desc_type, *memory_type;

static PyObject *exception_for(mo_status_t status) {
    switch (status) {
    case MO_OUT_OF_MEMORY: return PyExc_MemoryError;
    case MO_OVERFLOW: return PyExc_OverflowError;
    case MO_UNSUPPORTED: return PyExc_NotImplementedError;
    case MO_IN_USE: return PyExc_BufferError;
    case MO_IO_ERROR: return PyExc_OSError;
    case MO_INVALID_ARGUMENT:
    case MO_DIRTY_PADDING:
    case MO_NOT_WRITABLE: return PyExc_ValueError;
    default: return PyExc_RuntimeError;
    }
}

bool succeeded(mo_status_t status) {
    if (status != MO_OK)
        PyErr_Format(exception_for(status), "%s", mo_last_error());
    return status == MO_OK;
}

static mo_device_t *cpu;

bool is_on_cpu(const mo_memory_t *object) {
    return mo_memory_device(object) == cpu;
}

static bool takes_long(const mo_memory_t *object) {
    const mo_desc_t *desc = mo_memory_desc(object);
    return object && (mo_desc_size(desc) >= LONG_WORK_BYTES ||
                      mo_desc_element_count(desc) >= LONG_WORK_BYTES || !is_on_cpu(object));
}

PyThreadState *leave_python(const mo_memory_t *a, const mo_memory_t *b) {
    return takes_long(a) || takes_long(b) ? PyEval_SaveThread() : NULL;
}

bool return_to_python(PyThreadState *state, mo_status_t status) {
    if (state)
        PyEval_RestoreThread(state);
    return !PyErr_Occurred() && succeeded(status);
}

PyObject *tuple_of(const int64_t *values, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *value = PyLong_FromLongLong(values[i]);
        if (!value || PyTuple_SetItem(tuple, i, value))
            Py_CLEAR(tuple);
    }
    return tuple;
}

int read_integers(PyObject *object, int64_t values[MO_MAX_RANK]) {
    PyObject *tuple = PySequence_Check(object) ? PySequence_Tuple(object) : PyTuple_Pack(1, object);
    const Py_ssize_t count = tuple ? PyTuple_Size(tuple) : 0;
    if (count > MO_MAX_RANK)
        PyErr_Format(PyExc_ValueError, "%zd dims is past the limit of %d", count, MO_MAX_RANK);
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++)
        values[i] = PyLong_AsLongLong(PyTuple_GetItem(tuple, i));
    Py_XDECREF(tuple);
    return PyErr_Occurred() ? -1 : (int)count;
}

static PyObject *on_mistake;

static void pass_report(mo_mistake_t mistake, const char *text, void *context) {
    (void)mistake, (void)context;
    if (!Py_IsInitialized()) {
        fprintf(stderr, "%s\n", text);
        return;
    }
    PyObject *raised[3];
    const PyGILState_STATE state = PyGILState_Ensure();
    PyErr_Fetch(&raised[0], &raised[1], &raised[2]);
    PyObject *callback = Py_XNewRef(on_mistake),
             *result = callback
                           ? PyObject_CallFunction(
                                 callback, "N",
                                 PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace"))
                           : NULL;
    if (PyErr_Occurred())
        PyErr_WriteUnraisable(callback);
    Py_XDECREF(result);
    Py_XDECREF(callback);
    PyErr_Restore(raised[0], raised[1], raised[2]);
    PyGILState_Release(state);
}

static PyObject *set_checker(PyObject *module, PyObject *args, PyObject *keywords) {
    (void)module;
    int enabled = 0;
    PyObject *callback = Py_None, *old = on_mistake;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "p|O:set_checker",
                                     (char *[]){"enabled", "on_mistake", NULL}, &enabled,
                                     &callback))
        return NULL;
    if (callback != Py_None && !PyCallable_Check(callback))
        return PyErr_Format(PyExc_TypeError, "on_mistake must be callable, or None");
    on_mistake = callback == Py_None ? NULL : Py_NewRef(callback);
    mo_checker_set_callback(on_mistake ? pass_report : NULL, NULL);
    mo_checker_set_enabled(enabled);
    Py_XDECREF(old);
    return Py_NewRef(Py_None);
}

/* Drops the callback at exit, since it would keep its module's objects alive. */
static PyObject *forget_on_mistake(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    mo_checker_set_callback(NULL, NULL);
    Py_CLEAR(on_mistake);
    return Py_NewRef(Py_None);
}

static PyMethodDef functions[] = {
    {"forget_on_mistake", forget_on_mistake, METH_NOARGS, NULL},
    {"set_checker", METHOD(set_checker), WITH_KEYWORDS,
     "set_checker(enabled, on_mistake=None)\n--\n\nTurns the checker on or off. Its reports go to "
     "on_mistake, or else to standard error."},
    {0}};

static bool add_type(PyObject *module, PyTypeObject **type, PyType_Spec *spec) {
    *type = *type ? *type : (PyTypeObject *)PyType_FromSpec(spec);
    return *type && PyModule_AddType(module, *type) == 0;
}

/* Any thread may release a buffer, and takes the GIL for that with PyGILState_Ensure, which knows
 * only the main interpreter. The types are shared by the whole process, too. */
static int fill_module(PyObject *module) {
    if (PyInterpreterState_GetID(PyInterpreterState_Get()) != 0) {
        PyErr_SetString(
            PyExc_ImportError,
            "memobj does not work in a subinterpreter; import it in the main interpreter");
        return -1;
    }
    if (!succeeded(mo_device_open(&cpu, "cpu")) || !add_type(module, &desc_type, &desc_spec) ||
        !add_type(module, &memory_type, &memory_spec) ||
        PyModule_AddFunctions(module, operation_functions) ||
        PyModule_AddFunctions(module, weights_functions))
        return -1;
    return PyModule_AddStringConstant(module, "__version__", mo_version());
}

/* With slots, fill_module runs in each interpreter that imports the module, not only the first. */
PyMODINIT_FUNC PyInit__core(void);
PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef_Slot slots[] = {SLOT(Py_mod_exec, fill_module), {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "memobj._core", .m_methods = functions,
                                     .m_slots = slots};
    return PyModuleDef_Init(&definition);
}
