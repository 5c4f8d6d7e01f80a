/* Writing weights files, for memobj._saving and memobj._convert. Metadata crosses as in reading.c.
 */
#include "extension.h"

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
    size_t count;
    mo_metadata_t *values;
    const mo_metadata_t **pointers;
} metadata_t;

/* Call free_metadata whether or not this succeeds. */
static bool read_metadata(metadata_t *out, PyObject *entries) {
    const size_t count = (size_t)PyTuple_Size(entries);
    *out = (metadata_t){count, calloc(count + 1, sizeof(mo_metadata_t)),
                        calloc(count + 1, sizeof(mo_metadata_t *))};
    if (!out->values || !out->pointers)
        return PyErr_NoMemory();
    for (size_t i = 0; i < count; i++) {
        out->pointers[i] = &out->values[i];
        if (!read_value(&out->values[i], PyTuple_GetItem(entries, (Py_ssize_t)i)))
            return false;
    }
    return true;
}

static void free_metadata(const metadata_t *metadata) {
    for (size_t i = 0; metadata->values && i < metadata->count; i++)
        free((void *)metadata->values[i].lengths);
    free(metadata->values);
    free(metadata->pointers);
}

static mo_status_t on_progress(uint64_t written, uint64_t total, void *context) {
    work_t *work = context;
    if (written == total) /* This is the last chance to keep the old file. */
        work->last_look = 0;
    return look_for_signals(work);
}

/* Python lets only one thread use a writer at a time. */
typedef struct {
    mo_weights_writer_t *writer;
    work_t work; /* of the call that is under way */
} writer_t;

static const char writer_name[] = "memobj.writer";

static void free_writer(writer_t *own) {
    PyThreadState *state = PyEval_SaveThread();
    mo_weights_writer_release(own->writer);
    PyEval_RestoreThread(state);
    free(own);
}

static void destroy_writer(PyObject *capsule) {
    free_writer(PyCapsule_GetPointer(capsule, writer_name));
}

static int read_writer(PyObject *capsule, void *out) {
    return (*(writer_t **)out = PyCapsule_GetPointer(capsule, writer_name)) != NULL;
}

static PyObject *create_writer(PyObject *module, PyObject *args) {
    (void)module;
    const char *path = NULL;
    int is_folder = 0, is_safetensors = 0;
    unsigned long long shard_size = 0;
    PyObject *entries = NULL, *capsule = NULL;
    if (!PyArg_ParseTuple(args, "yppO!K", &path, &is_folder, &is_safetensors, &PyTuple_Type,
                          &entries, &shard_size))
        return NULL;
    writer_t *own = calloc(1, sizeof *own);
    metadata_t metadata;
    if (!own)
        return PyErr_NoMemory();
    if (read_metadata(&metadata, entries)) {
        own->work = leave_python_for_long(true);
        const mo_weights_options_t options = {sizeof options,
                                              is_folder ? MO_SAVE_AS_FOLDER : 0,
                                              is_safetensors ? MO_FORMAT_SAFETENSORS : 0,
                                              metadata.count,
                                              metadata.pointers,
                                              own->work.stream,
                                              on_progress,
                                              &own->work,
                                              shard_size};
        if (return_to_python(&own->work, mo_weights_writer_create(&own->writer, path, &options)))
            capsule = PyCapsule_New(own, writer_name, destroy_writer);
    }
    free_metadata(&metadata);
    if (!capsule)
        free_writer(own);
    return capsule;
}

/* It takes a Desc, or a scaled Memory. */
static PyObject *declare(PyObject *module, PyObject *args) {
    (void)module;
    writer_t *own = NULL;
    const char *name = NULL;
    PyObject *given = NULL;
    if (!PyArg_ParseTuple(args, "O&sO", read_writer, &own, &name, &given))
        return NULL;
    mo_memory_t *scaled = Py_TYPE(given) == memory_type ? hold(given) : NULL;
    mo_desc_t *desc = scaled ? mo_desc_retain(mo_memory_desc(scaled)) : desc_from(given, NULL);
    mo_quant_t quant = {.struct_size = sizeof quant};
    const bool done =
        desc && (!scaled || succeeded(mo_memory_get_quant(scaled, &quant))) &&
        succeeded(scaled ? mo_weights_writer_declare_scaled(own->writer, name, desc, &quant, 0)
                         : mo_weights_writer_declare(own->writer, name, desc, 0));
    mo_desc_release(desc);
    drop(scaled);
    return none_if(done);
}

static PyObject *declare_like(PyObject *module, PyObject *args) {
    (void)module;
    writer_t *own = NULL;
    const mo_weights_t *weights = NULL;
    const char *name = NULL;
    return none_if(
        PyArg_ParseTuple(args, "O&O&s", read_writer, &own, read_weights, &weights, &name) &&
        succeeded(mo_weights_writer_declare_like(own->writer, weights, name)));
}

/* Without a dim, it puts the whole tensor. */
static PyObject *put(PyObject *module, PyObject *args) {
    (void)module;
    writer_t *own = NULL;
    const char *name = NULL;
    PyObject *given = NULL;
    int dim = -1;
    if (!PyArg_ParseTuple(args, "O&sO!|i", read_writer, &own, &name, memory_type, &given, &dim))
        return NULL;
    const bool is_part = PyTuple_Size(args) > 3;
    mo_memory_t *object = hold(given);
    own->work = leave_python_for_long(false);
    const bool done = return_to_python(
        &own->work, is_part ? mo_weights_writer_put_part(own->writer, name, dim, object)
                            : mo_weights_writer_put(own->writer, name, object));
    drop(object);
    return none_if(done);
}

static PyObject *add_file(PyObject *module, PyObject *args) {
    (void)module;
    writer_t *own = NULL;
    const char *name = NULL;
    PyObject *bytes = NULL;
    return none_if(PyArg_ParseTuple(args, "O&yS", read_writer, &own, &name, &bytes) &&
                   succeeded(mo_weights_writer_add_file(own->writer, name, PyBytes_AsString(bytes),
                                                        (size_t)PyBytes_Size(bytes))));
}

static PyObject *commit(PyObject *module, PyObject *capsule) {
    (void)module;
    writer_t *own = NULL;
    if (!read_writer(capsule, &own))
        return NULL;
    own->work = leave_python_for_long(false);
    return none_if(return_to_python(&own->work, mo_weights_writer_commit(own->writer)));
}

/* A conversion's callbacks take the GIL, and call these functions of Python's. */
typedef struct {
    work_t work;
    PyObject *on_note, *on_step, *on_progress;
} converting_t;

static void on_note(const char *text, void *context) {
    converting_t *converting = context;
    PyEval_RestoreThread(converting->work.state);
    if (!PyErr_Occurred())
        Py_XDECREF(PyObject_CallFunction(converting->on_note, "N", text_from(text)));
    converting->work.state = PyEval_SaveThread();
}

static void on_step(const mo_convert_step_t *step, void *context) {
    converting_t *converting = context;
    PyEval_RestoreThread(converting->work.state);
    if (!PyErr_Occurred() && step->desc)
        Py_XDECREF(PyObject_CallFunction(converting->on_step, "sN", step->input->name,
                                         new_desc(step->desc)));
    converting->work.state = PyEval_SaveThread();
}

static mo_status_t on_converted(uint64_t written, uint64_t total, void *context) {
    converting_t *converting = context;
    PyEval_RestoreThread(converting->work.state);
    if (!PyErr_Occurred() && PyErr_CheckSignals() == 0 && converting->on_progress != Py_None)
        Py_XDECREF(PyObject_CallFunction(converting->on_progress, "KK", (unsigned long long)written,
                                         (unsigned long long)total));
    const bool has_raised = PyErr_Occurred();
    converting->work.state = PyEval_SaveThread();
    return has_raised ? mo_backend_fail(MO_IO_ERROR, "Python has raised") : MO_OK;
}

/* The texts point into the tuple. Free `*out` whether or not this succeeds. */
static bool read_texts(const char *const **out, size_t *count, PyObject *tuple) {
    const char **texts = calloc((*count = (size_t)PyTuple_Size(tuple)) + 1, sizeof *texts);
    if (!(*out = texts))
        return PyErr_NoMemory();
    for (size_t i = 0; i < *count; i++)
        if (!PyArg_Parse(PyTuple_GetItem(tuple, (Py_ssize_t)i), "s", &texts[i]))
            return false;
    return true;
}

/* The pointers and the rules are one allocation. Free it whether or not this succeeds. */
static bool read_rules(mo_convert_options_t *options, PyObject *tuple) {
    const size_t count = options->rule_count = (size_t)PyTuple_Size(tuple);
    const mo_convert_rule_t **pointers =
        calloc(count + 1, sizeof(mo_convert_rule_t *) + sizeof(mo_convert_rule_t));
    if (!(options->rules = pointers))
        return PyErr_NoMemory();
    for (size_t i = 0; i < count; i++) {
        mo_convert_rule_t *rule = (mo_convert_rule_t *)(pointers + count) + i;
        PyObject *dtype = NULL;
        rule->struct_size = sizeof *rule;
        pointers[i] = rule;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, (Py_ssize_t)i), "zOz", &rule->match, &dtype,
                              &rule->layout) ||
            (dtype != Py_None && !read_dtype(dtype, &rule->type)))
            return false;
    }
    return true;
}

static PyObject *convert(PyObject *module, PyObject *args) {
    (void)module;
    const char *path = NULL;
    const mo_weights_t *input = NULL;
    PyObject *rules = NULL, *only = NULL, *set = NULL, *unset = NULL;
    unsigned long long shard_size = 0;
    int is_dry = 0;
    converting_t converting = {0};
    metadata_t metadata = {0};
    mo_convert_result_t result = {.struct_size = sizeof result};
    mo_convert_options_t options = {sizeof options, .note = on_note, on_step, on_converted,
                                    &converting};
    bool done =
        PyArg_ParseTuple(args, "yO&zzO!O!O!O!KpOOO", &path, read_weights, &input, &options.scheme,
                         &options.preset, &PyTuple_Type, &rules, &PyTuple_Type, &only,
                         &PyTuple_Type, &set, &PyTuple_Type, &unset, &shard_size, &is_dry,
                         &converting.on_note, &converting.on_step, &converting.on_progress) &&
        read_rules(&options, rules) && read_texts(&options.only, &options.only_count, only) &&
        read_texts(&options.unset, &options.unset_count, unset) && read_metadata(&metadata, set);
    if (done) {
        converting.work = leave_python_for_long(true);
        options.flags = is_dry ? MO_DRY_RUN : 0;
        options.set_count = metadata.count;
        options.set = metadata.pointers;
        options.max_shard_size = shard_size;
        options.stream = converting.work.stream;
        done =
            return_to_python(&converting.work, mo_weights_convert(path, input, &options, &result));
    }
    free((void *)options.rules);
    free((void *)options.only);
    free((void *)options.unset);
    free_metadata(&metadata);
    return done ? tuple_of((int64_t[]){(int64_t)result.input_size, (int64_t)result.output_size}, 2)
                : NULL;
}

PyMethodDef writing_functions[] = {{"create_writer", create_writer, METH_VARARGS, NULL},
                                   {"declare", declare, METH_VARARGS, NULL},
                                   {"declare_like", declare_like, METH_VARARGS, NULL},
                                   {"put", put, METH_VARARGS, NULL},
                                   {"add_file", add_file, METH_VARARGS, NULL},
                                   {"commit", commit, METH_O, NULL},
                                   {"convert", convert, METH_VARARGS, NULL},
                                   {0}};
