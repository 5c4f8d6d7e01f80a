/* The module, its exceptions, and reading the arguments that many calls take. */
#include "extension.h"

#include "common/commands.h"

PyTypeObject *desc_type, *memory_type, *lease_type;

PyObject *call_python(const char *module, const char *function, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *args = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *imported = args ? PyImport_ImportModule(module) : NULL,
             *found = imported ? PyObject_GetAttrString(imported, function) : NULL,
             *result = found ? PyObject_Call(found, args, NULL) : NULL;
    Py_XDECREF(found);
    Py_XDECREF(imported);
    Py_XDECREF(args);
    return result;
}

PyObject *text_from(const char *message) {
    PyObject *text = PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "replace");
    return text && Py_IsInitialized() ? call_python("memobj._names", "translate", "(N)", text)
                                      : text;
}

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
    PyObject *text = status == MO_OK ? NULL : text_from(mo_last_error());
    if (text)
        PyErr_SetObject(exception_for(status), text);
    Py_XDECREF(text);
    return status == MO_OK;
}

static mo_device_t *cpu;

bool is_cpu(const mo_device_t *device) {
    return !device || device == cpu;
}

int read_dtype(PyObject *given, void *dtype) {
    PyObject *name = PyUnicode_Check(given)
                         ? Py_NewRef(given)
                         : call_python("memobj._names", "name_type", "(O)", given);
    const char *text = NULL;
    if (name && PyArg_Parse(name, "s", &text) && !(*(mo_dtype_t *)dtype = mo_dtype_from_name(text)))
        Py_XDECREF(call_python("memobj._names", "refuse_type", "(O)", name));
    Py_XDECREF(name);
    return !PyErr_Occurred();
}

int read_device(PyObject *given, void *name) {
    const char *text = "";
    PyObject *found = given == Py_None || PyUnicode_Check(given)
                          ? Py_NewRef(given)
                          : call_python("memobj._names", "name_device", "(O)", given);
    const bool done = found && (found == Py_None || PyArg_Parse(found, "s", &text));
    snprintf(name, DEVICE_NAME_SIZE, "%s", text);
    Py_XDECREF(found);
    return done;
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

static PyObject *on_mistake; /* It changes under the LOCK of `memory_type`. */

static void replace_on_mistake(PyObject *callback) {
    PyObject *old = NULL;
    LOCK(memory_type);
    old = on_mistake;
    on_mistake = Py_XNewRef(callback);
    UNLOCK();
    Py_XDECREF(old);
}

static void pass_report(mo_mistake_t mistake, const char *text, void *context) {
    (void)mistake, (void)context;
    if (!Py_IsInitialized()) {
        fprintf(stderr, "%s\n", text);
        return;
    }
    PyObject *raised[3];
    const PyGILState_STATE state = PyGILState_Ensure();
    PyErr_Fetch(&raised[0], &raised[1], &raised[2]);
    PyObject *callback = NULL;
    LOCK(memory_type);
    callback = Py_XNewRef(on_mistake);
    UNLOCK();
    PyObject *result = callback ? PyObject_CallFunction(callback, "N", text_from(text)) : NULL;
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
    PyObject *callback = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "p|O:set_checker",
                                     (char *[]){"enabled", "on_mistake", NULL}, &enabled,
                                     &callback))
        return NULL;
    if (callback != Py_None && !PyCallable_Check(callback))
        return PyErr_Format(PyExc_TypeError, "on_mistake must be callable, or None");
    replace_on_mistake(callback == Py_None ? NULL : callback);
    mo_checker_set_callback(callback == Py_None ? NULL : pass_report, NULL);
    mo_checker_set_enabled(enabled);
    return Py_NewRef(Py_None);
}

/* Drops the callback at exit, since it would keep its module's objects alive. */
static PyObject *forget_on_mistake(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    mo_checker_set_callback(NULL, NULL);
    replace_on_mistake(NULL);
    return Py_NewRef(Py_None);
}

/* It takes each argument as a bytearray, which the tool may change, with the program's name first.
 */
static PyObject *run_the_tool(PyObject *module, PyObject *args) {
    (void)module;
    const Py_ssize_t count = PyTuple_Size(args);
    char **words = calloc((size_t)count + 1, sizeof *words);
    if (!words)
        return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++) {
        PyObject *word = NULL;
        if (PyArg_Parse(PyTuple_GetItem(args, i), "Y", &word))
            words[i] = PyByteArray_AsString(word);
    }
    PyObject *status = PyErr_Occurred() ? NULL : PyLong_FromLong(run_tool((int)count, words));
    free(words);
    return status;
}

static const char *name_type_at(size_t index) {
    return mo_dtype_name((mo_dtype_t)(index + 1));
}

static bool add_names(PyObject *module, const char *title, const char *(*name_at)(size_t)) {
    PyObject *names = PyList_New(0);
    for (size_t i = 0; names && name_at(i); i++) {
        PyObject *name = PyUnicode_FromString(name_at(i));
        if (!name || PyList_Append(names, name))
            Py_CLEAR(names);
        Py_XDECREF(name);
    }
    const bool done = names && PyModule_AddObjectRef(module, title, names) == 0;
    Py_XDECREF(names);
    return done;
}

static PyMethodDef functions[] = {
    {"run_tool", run_the_tool, METH_VARARGS, NULL},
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
    if (!succeeded(mo_device_open(&cpu, "cpu")) || !succeeded(start_recycling()) ||
        !add_type(module, &desc_type, &desc_spec) ||
        !add_type(module, &memory_type, &memory_spec) ||
        !(lease_type = lease_type ? lease_type : (PyTypeObject *)PyType_FromSpec(&lease_spec)) ||
        !add_names(module, "TYPES", name_type_at) ||
        !add_names(module, "SCHEMES", mo_weights_scheme_name) ||
        !add_names(module, "PRESETS", mo_weights_preset_name))
        return -1;
    PyMethodDef *const tables[] = {operation_functions, quantising_functions, reading_functions,
                                   writing_functions, work_functions};
    for (size_t i = 0; i < COUNT(tables); i++)
        if (PyModule_AddFunctions(module, tables[i]))
            return -1;
    return PyModule_AddStringConstant(module, "__version__", mo_version());
}

/* With slots, fill_module runs in each interpreter that imports the module, not only the first. */
PyMODINIT_FUNC PyInit__core(void);
PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef_Slot slots[] = {SLOT(Py_mod_exec, fill_module),
#ifdef Py_GIL_DISABLED
                                       {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
                                       {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "memobj._core", .m_methods = functions,
                                     .m_slots = slots};
    return PyModuleDef_Init(&definition);
}
