/* Opening weights files, for memobj._weights. A value of metadata crosses as (key, dtype, is_array,
 * values): dtype 0 with a tuple of bytes for texts, and otherwise the numbers' bytes. */
#include "extension.h"

static const char capsule_name[] = "memobj.weights";

static void destroy_weights(PyObject *capsule) {
    mo_weights_release(PyCapsule_GetPointer(capsule, capsule_name));
}

int read_weights(PyObject *capsule, void *weights) {
    return (*(mo_weights_t **)weights = PyCapsule_GetPointer(capsule, capsule_name)) != NULL;
}

static PyObject *list_names(const mo_weights_t *weights, bool scaled) {
    const size_t count = scaled ? mo_weights_object_count(weights) : mo_weights_count(weights);
    PyObject *names = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; names && i < count; i++) {
        PyObject *name = PyUnicode_FromString(scaled ? mo_weights_object(weights, i)->name
                                                     : mo_weights_name(weights, i));
        if (!name || PyTuple_SetItem(names, (Py_ssize_t)i, name))
            Py_CLEAR(names);
    }
    return names;
}

static PyObject *open_weights(PyObject *module, PyObject *args) {
    (void)module;
    const char *path = NULL;
    int writable = 0, scaled = 0;
    mo_weights_t *weights = NULL;
    if (!PyArg_ParseTuple(args, "ypp", &path, &writable, &scaled))
        return NULL;
    work_t work = leave_python_for_long(false);
    if (!return_to_python(&work,
                          mo_weights_open(&weights, path, writable ? MO_FILE_COPY_ON_WRITE : 0)))
        return NULL;
    PyObject *capsule = PyCapsule_New(weights, capsule_name, destroy_weights);
    if (capsule)
        return Py_BuildValue("NN", capsule, list_names(weights, scaled));
    mo_weights_release(weights);
    return NULL;
}

static PyObject *list_stored_names(PyObject *module, PyObject *capsule) {
    (void)module;
    const mo_weights_t *weights = NULL;
    return read_weights(capsule, &weights) ? list_names(weights, false) : NULL;
}

static PyObject *get_tensor(PyObject *module, PyObject *args) {
    (void)module;
    const mo_weights_t *weights = NULL;
    const char *name = NULL;
    int as_bytes = 0, scaled = 0;
    mo_memory_t *object = NULL;
    if (!PyArg_ParseTuple(args, "O&spp", read_weights, &weights, &name, &as_bytes, &scaled))
        return NULL;
    const mo_status_t status = as_bytes ? mo_weights_get_bytes(&object, weights, name)
                               : scaled ? mo_weights_get_scaled(&object, weights, name)
                                        : mo_weights_get(&object, weights, name);
    return new_memory(status, &object);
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

/* Gives the format's name for a tensor's type if the library lacks that type, and whether the
 * tensor is a component of a scaled one. */
static PyObject *examine_tensor(PyObject *module, PyObject *args) {
    (void)module;
    const mo_weights_t *weights = NULL;
    const char *name = NULL;
    if (!PyArg_ParseTuple(args, "O&s", read_weights, &weights, &name))
        return NULL;
    const mo_weights_entry_t *entry = mo_weights_find(weights, name);
    return Py_BuildValue("zN", entry && !entry->dtype ? entry->type : NULL,
                         PyBool_FromLong(entry && entry->convention));
}

PyMethodDef reading_functions[] = {{"open_weights", open_weights, METH_VARARGS, NULL},
                                   {"list_names", list_stored_names, METH_O, NULL},
                                   {"get_tensor", get_tensor, METH_VARARGS, NULL},
                                   {"examine_tensor", examine_tensor, METH_VARARGS, NULL},
                                   {"list_metadata", list_metadata, METH_O, NULL},
                                   {0}};
