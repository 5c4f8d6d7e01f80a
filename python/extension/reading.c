/* Weights files, for memobj._weights. A value of metadata crosses as (key, dtype, is_array,
 * values): dtype 0 with a tuple of bytes for texts, and otherwise the numbers' bytes. */
#include "extension.h"

#include <memobj/weights.h>

static const char capsule_name[] = "memobj.weights";

static void destroy_weights(PyObject *capsule) {
    mo_weights_release(PyCapsule_GetPointer(capsule, capsule_name));
}

static PyObject *list_names(const mo_weights_t *weights) {
    PyObject *names = PyTuple_New((Py_ssize_t)mo_weights_count(weights));
    for (size_t i = 0; names && i < mo_weights_count(weights); i++) {
        PyObject *name = PyUnicode_FromString(mo_weights_name(weights, i));
        if (!name || PyTuple_SetItem(names, (Py_ssize_t)i, name))
            Py_CLEAR(names);
    }
    return names;
}

static PyObject *open_weights(PyObject *module, PyObject *args) {
    (void)module;
    const char *path = NULL;
    int writable = 0;
    mo_weights_t *weights = NULL;
    if (!PyArg_ParseTuple(args, "yp", &path, &writable))
        return NULL;
    PyThreadState *state = PyEval_SaveThread();
    if (!return_to_python(state,
                          mo_weights_open(&weights, path, writable ? MO_FILE_COPY_ON_WRITE : 0)))
        return NULL;
    PyObject *capsule = PyCapsule_New(weights, capsule_name, destroy_weights);
    if (capsule)
        return Py_BuildValue("NN", capsule, list_names(weights));
    mo_weights_release(weights);
    return NULL;
}

static PyObject *get_tensor(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *capsule = NULL;
    const char *name = NULL;
    int as_bytes = 0;
    const mo_weights_t *weights = PyArg_ParseTuple(args, "Osp", &capsule, &name, &as_bytes)
                                      ? PyCapsule_GetPointer(capsule, capsule_name)
                                      : NULL;
    mo_memory_t *object = NULL;
    return weights ? new_memory(
                         (as_bytes ? mo_weights_get_bytes : mo_weights_get)(&object, weights, name),
                         &object)
                   : NULL;
}

static PyObject *values_of(const mo_metadata_t *value) {
    if (value->dtype)
        return PyBytes_FromStringAndSize(value->values, (Py_ssize_t)value->count *
                                                            mo_dtype_block_bytes(value->dtype));
    PyObject *texts = PyTuple_New((Py_ssize_t)value->count);
    for (size_t i = 0; texts && i < value->count; i++) {
        const char *text = ((const char *const *)value->values)[i];
        PyObject *bytes = PyBytes_FromStringAndSize(
            text, (Py_ssize_t)(value->lengths ? value->lengths[i] : strlen(text)));
        if (!bytes || PyTuple_SetItem(texts, (Py_ssize_t)i, bytes))
            Py_CLEAR(texts);
    }
    return texts;
}

static PyObject *list_metadata(PyObject *module, PyObject *capsule) {
    (void)module;
    const mo_weights_t *weights = PyCapsule_GetPointer(capsule, capsule_name);
    PyObject *all = weights ? PyTuple_New((Py_ssize_t)mo_weights_metadata_count(weights)) : NULL;
    for (size_t i = 0; all && i < mo_weights_metadata_count(weights); i++) {
        const mo_metadata_t *value = mo_weights_metadata(weights, i);
        PyObject *entry =
            Py_BuildValue("siiN", value->key, value->dtype, value->is_array, values_of(value));
        if (!entry || PyTuple_SetItem(all, (Py_ssize_t)i, entry))
            Py_CLEAR(all);
    }
    return all;
}

/* `value` points into `entry`, all of which is immutable. Free its `lengths` whether or not the
 * call succeeds. */
static bool read_value(mo_metadata_t *value, PyObject *entry) {
    PyObject *values = NULL;
    int dtype = 0, is_array = 0;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(entry, "sipO", &value->key, &dtype, &is_array, &values))
        return false;
    *value = (mo_metadata_t){sizeof *value, value->key, (mo_dtype_t)dtype, .is_array = is_array};
    if (mo_dtype_block_bytes(value->dtype)) {
        const bool read = PyBytes_AsStringAndSize(values, (char **)&value->values, &size) == 0;
        value->count = (size_t)(size / mo_dtype_block_bytes(value->dtype));
        return read;
    }
    if ((size = PyTuple_Size(values)) < 0)
        return false;
    size_t *lengths = calloc((value->count = (size_t)size) + 1, sizeof(size_t) + sizeof(char *));
    if (!(value->lengths = lengths))
        return PyErr_NoMemory();
    char **texts = (char **)(lengths + value->count);
    value->values = texts;
    for (size_t i = 0; i < value->count; lengths[i++] = (size_t)size)
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(values, (Py_ssize_t)i), &texts[i], &size))
            return false;
    return true;
}

typedef struct {
    Py_ssize_t count, value_count;
    const char **names;
    mo_memory_t **objects;
    mo_metadata_t *values;
    const mo_metadata_t **pointers;
} contents_t;

static bool read_contents(const contents_t *contents, PyObject *tensors, PyObject *metadata) {
    if (!contents->names || !contents->objects || !contents->values || !contents->pointers)
        return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < contents->count; i++) {
        PyObject *source = NULL;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tensors, i), "sO;a tensor's name must be text",
                              &contents->names[i], &source) ||
            !(contents->objects[i] = object_from(source)))
            return false;
    }
    for (Py_ssize_t i = 0; i < contents->value_count; i++) {
        contents->pointers[i] = &contents->values[i];
        if (!read_value(&contents->values[i], PyTuple_GetItem(metadata, i)))
            return false;
    }
    return true;
}

static mo_status_t on_progress(uint64_t written, uint64_t total, void *context) {
    long_work_t *work = context;
    if (written == total) /* This is the last chance to keep the old file. */
        work->last_look = 0;
    return look_for_signals(work);
}

static const char writer_name[] = "memobj.writer";

static void destroy_writer(PyObject *capsule) {
    mo_weights_writer_t *writer = PyCapsule_GetPointer(capsule, writer_name);
    PyThreadState *state = PyEval_SaveThread();
    mo_weights_writer_release(writer);
    PyEval_RestoreThread(state);
}

/* Removing a large unfinished file is slow, so the caller gets the writer, in the list `leftovers`,
 * and chooses the thread that drops it. The exception that is set stays so. */
static void leave_over(mo_weights_writer_t *writer, PyObject *leftovers) {
    PyObject *raised[3];
    PyErr_Fetch(&raised[0], &raised[1], &raised[2]);
    PyObject *capsule = PyCapsule_New(writer, writer_name, destroy_writer);
    if (capsule)
        (void)PyList_Append(leftovers, capsule);
    else
        mo_weights_writer_release(writer);
    Py_XDECREF(capsule);
    PyErr_Restore(raised[0], raised[1], raised[2]);
}

static bool write_contents(const char *path, const contents_t *contents, PyObject *leftovers) {
    long_work_t work = {.state = PyEval_SaveThread()};
    const mo_weights_options_t options = {sizeof options,
                                          .metadata_count = (size_t)contents->value_count,
                                          contents->pointers, .progress = on_progress, &work};
    mo_weights_writer_t *writer = NULL;
    mo_status_t status = mo_weights_writer_create(&writer, path, &options);
    for (Py_ssize_t i = 0; i < contents->count && status == MO_OK; i++)
        status = mo_weights_writer_declare(writer, contents->names[i],
                                           mo_memory_desc(contents->objects[i]), 0);
    for (Py_ssize_t i = 0; i < contents->count && status == MO_OK; i++)
        status = mo_weights_writer_put(writer, contents->names[i], contents->objects[i]);
    if (status == MO_OK)
        status = mo_weights_writer_commit(writer);
    if (status == MO_OK)
        mo_weights_writer_release(writer);
    const bool done = return_to_python(work.state, status);
    if (status != MO_OK && writer)
        leave_over(writer, leftovers);
    return done;
}

static PyObject *save_weights(PyObject *module, PyObject *args) {
    (void)module;
    const char *path = NULL;
    PyObject *tensors = NULL, *metadata = NULL, *leftovers = NULL;
    if (!PyArg_ParseTuple(args, "yO!O!O!", &path, &PyTuple_Type, &tensors, &PyTuple_Type, &metadata,
                          &PyList_Type, &leftovers))
        return NULL;
    const size_t count = (size_t)PyTuple_Size(tensors),
                 value_count = (size_t)PyTuple_Size(metadata);
    const contents_t contents = {(Py_ssize_t)count,
                                 (Py_ssize_t)value_count,
                                 calloc(count + 1, sizeof(char *)),
                                 calloc(count + 1, sizeof(mo_memory_t *)),
                                 calloc(value_count + 1, sizeof(mo_metadata_t)),
                                 calloc(value_count + 1, sizeof(mo_metadata_t *))};
    const bool done =
        read_contents(&contents, tensors, metadata) && write_contents(path, &contents, leftovers);
    for (size_t i = 0; contents.objects && i < count; i++)
        drop(contents.objects[i]);
    for (size_t i = 0; contents.values && i < value_count; i++)
        free((void *)contents.values[i].lengths);
    free(contents.names);
    free(contents.objects);
    free(contents.values);
    free(contents.pointers);
    return done ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef weights_functions[] = {{"open_weights", open_weights, METH_VARARGS, NULL},
                                   {"get_tensor", get_tensor, METH_VARARGS, NULL},
                                   {"list_metadata", list_metadata, METH_O, NULL},
                                   {"save_weights", save_weights, METH_VARARGS, NULL},
                                   {0}};
