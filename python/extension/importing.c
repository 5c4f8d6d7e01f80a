/* Objects on what Python's buffers and DLPack producers hold. */
#include "extension.h"

#include "tensor.h"

typedef struct loan {
    tensor_t tensor;
    struct loan *next;
    Py_buffer view;
    int64_t shape[MO_MAX_RANK], strides[MO_MAX_RANK];
} loan_t;

/* This is not 0 within drop, which has the GIL. While the interpreter ends, end_loan has no other
 * proof that it may call Python. */
static _Thread_local int drops_under_way;

void drop(mo_memory_t *object) {
    if (!object)
        return;
    PyObject *raised[3];
    PyErr_Fetch(&raised[0], &raised[1], &raised[2]);
    drops_under_way++;
    mo_memory_release(object);
    drops_under_way--;
    PyErr_Restore(raised[0], raised[1], raised[2]);
}

/* Each loan may hold another, in a chain of any length, so they are ended one after another. */
static void end_with_gil(loan_t *loan) {
    static _Thread_local loan_t *waiting;
    static _Thread_local bool is_ending;
    loan->next = waiting;
    waiting = loan;
    if (is_ending)
        return;
    for (is_ending = true; (loan = waiting); free(loan)) {
        waiting = loan->next;
        PyBuffer_Release(&loan->view);
    }
    is_ending = false;
}

/* The last holder may be any thread, with or without the GIL. */
static void end_loan(tensor_t *tensor) {
    if (Py_IsInitialized()) {
        const PyGILState_STATE state = PyGILState_Ensure();
        end_with_gil((loan_t *)tensor);
        PyGILState_Release(state);
    } else if (drops_under_way) {
        end_with_gil((loan_t *)tensor);
    } else {
        free(tensor);
    }
}

/* A read-only buffer may be a view of a writable one, and so change, which the checker must not
 * take for a mistake. So unless the caller says MO_READ_ONLY, only a view of it is read-only. */
static mo_memory_t *freeze(mo_memory_t *object) {
    mo_memory_t *view = NULL;
    succeeded(mo_memory_view(&view, object, mo_memory_desc(object), 0, MO_READ_ONLY));
    drop(object);
    return view;
}

static bool read_format(element_t *element, const Py_buffer *view) {
    const char *given = view->format ? view->format : "B", *format = given + strspn(given, "@=<");
    for (size_t i = 0; i < COUNT(formats); i++)
        if (strcmp(format, formats[i].format) == 0) {
            *element = (element_t){formats[i].code, (uint8_t)(8 * view->itemsize), 1};
            return true;
        }
    PyErr_Format(PyExc_TypeError, "there is no element type for the buffer format '%s'", given);
    return false;
}

static bool describe(loan_t *loan) {
    const Py_buffer *view = &loan->view;
    if (view->ndim > MO_MAX_RANK)
        return PyErr_Format(PyExc_ValueError, "%d dims is past the limit of %d", view->ndim,
                            MO_MAX_RANK);
    loan->tensor = (tensor_t){{1, 0},
                              NULL,
                              end_loan,
                              0,
                              view->buf,
                              {DL_CPU, 0},
                              view->ndim,
                              .shape = loan->shape,
                              view->strides ? loan->strides : NULL};
    if (!read_format(&loan->tensor.element, view))
        return false;
    for (int d = 0; d < view->ndim; d++) {
        loan->shape[d] = view->shape[d];
        loan->strides[d] = view->strides ? view->strides[d] / view->itemsize : 0;
        if (view->strides && view->shape[d] > 1 && view->strides[d] % view->itemsize)
            return PyErr_Format(PyExc_BufferError,
                                "a stride of %zd bytes is no whole number of elements",
                                view->strides[d]);
    }
    return true;
}

/* A buffer is imported as a DLPack tensor, because tracking refuses to adopt the same bytes twice.
 * `code` is DLPack's for its type, or -1 for the one that the buffer names. `*is_offered` is false
 * if the source would not give a buffer at all. */
static mo_memory_t *borrow_buffer(PyObject *source, int code, unsigned flags, bool *is_offered) {
    loan_t *loan = malloc(sizeof *loan);
    mo_memory_t *object = NULL;
    *is_offered = !loan || PyObject_GetBuffer(source, &loan->view, PyBUF_RECORDS_RO) == 0;
    if (!loan) {
        PyErr_NoMemory();
    } else if (*is_offered) {
        if (describe(loan)) {
            loan->tensor.element.code = code < 0 ? loan->tensor.element.code : (uint8_t)code;
            if (succeeded(mo_memory_from_dlpack(&object, &loan->tensor, flags | MO_UNALIGNED)))
                return loan->view.readonly && !(flags & MO_READ_ONLY) ? freeze(object) : object;
        }
        PyBuffer_Release(&loan->view);
    }
    free(loan);
    return NULL;
}

/* NumPy offers ml_dtypes' types neither as a buffer nor by DLPack, so they are taken as their bits.
 * For any other array this gives NULL and raises nothing. */
static mo_memory_t *borrow_bits(PyObject *array, unsigned flags) {
    static const struct {
        const char *name, *bits;
        int code;
    } types[] = {{"bfloat16", "u2", DL_BFLOAT},          {"float8_e4m3fn", "u1", DL_E4M3},
                 {"float8_e5m2", "u1", DL_E5M2},         {"float8_e4m3fnuz", "u1", DL_E4M3FNUZ},
                 {"float8_e5m2fnuz", "u1", DL_E5M2FNUZ}, {"float8_e8m0fnu", "u1", DL_E8M0}};
    PyObject *bits = NULL;
    bool is_offered = false;
    PyObject *dtype = PyObject_GetAttrString(array, "dtype"),
             *name = dtype ? PyObject_Str(dtype) : NULL;
    mo_memory_t *object = NULL;
    for (size_t i = 0; name && i < COUNT(types) && !bits; i++)
        if (PyUnicode_CompareWithASCIIString(name, types[i].name) == 0 &&
            (bits = PyObject_CallMethod(array, "view", "s", types[i].bits)))
            object = borrow_buffer(bits, types[i].code, flags, &is_offered);
    PyErr_Clear();
    Py_XDECREF(bits);
    Py_XDECREF(name);
    Py_XDECREF(dtype);
    return object;
}

/* With a stream of None, a producer orders its work before the legacy default stream, which ours
 * uses. PyTorch orders nothing if it is left out. */
static PyObject *ask_for_capsule(PyObject *source) {
    PyObject *method = PyObject_GetAttrString(source, "__dlpack__");
    if (!method)
        return PyErr_ExceptionMatches(PyExc_AttributeError)
                   ? (PyErr_Clear(),
                      PyErr_Format(PyExc_TypeError, "%R is neither a buffer nor a DLPack producer",
                                   Py_TYPE(source)))
                   : NULL;
    PyObject *none = PyTuple_New(0),
             *keywords = Py_BuildValue("{sOs(ii)}", "stream", Py_None, "max_version", 1, 1),
             *capsule = none && keywords ? PyObject_Call(method, none, keywords) : NULL;
    /* The producer is older than DLPack 1. */
    if (!capsule && PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear();
        if (PyDict_DelItemString(keywords, "max_version") == 0)
            capsule = PyObject_Call(method, none, keywords);
    }
    if (!capsule && PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear();
        capsule = PyObject_CallNoArgs(method);
    }
    Py_XDECREF(keywords);
    Py_XDECREF(none);
    Py_DECREF(method);
    return capsule;
}

static mo_memory_t *take_capsule(PyObject *capsule, unsigned flags) {
    const bool versioned = PyCapsule_IsValid(capsule, "dltensor_versioned");
    mo_memory_t *object = NULL;
    flags |= MO_UNALIGNED;
    if (!versioned && !PyCapsule_IsValid(capsule, "dltensor"))
        PyErr_Format(PyExc_TypeError, "%R is no DLPack capsule, or has been used", capsule);
    else if (succeeded(versioned ? mo_memory_from_dlpack(
                                       &object, PyCapsule_GetPointer(capsule, "dltensor_versioned"),
                                       flags)
                                 : mo_memory_from_dlpack_legacy(
                                       &object, PyCapsule_GetPointer(capsule, "dltensor"), flags)))
        PyCapsule_SetName(capsule, versioned ? "used_dltensor_versioned" : "used_dltensor");
    return object;
}

/* Calls a method that takes nothing and gives a size or a bool. */
static bool ask_for_size(size_t *out, PyObject *self, const char *method) {
    PyObject *answer = PyObject_CallMethod(self, method, NULL);
    *out = answer ? PyLong_AsSize_t(answer) : 0;
    Py_XDECREF(answer);
    return !PyErr_Occurred();
}

/* PyTorch exports two kinds of tensor whose bytes are not their values. One has a pending negation.
 * The other lies outside its storage, which has been freed or shrunk or never had bytes. */
static bool check_pytorch_tensor(PyObject *tensor, const mo_memory_t *object) {
    const size_t size = mo_desc_size(mo_memory_desc(object));
    size_t is_negated = 0, offset = 0, element_size = 0, capacity = 0;
    PyObject *storage = PyObject_CallMethod(tensor, "untyped_storage", NULL);
    const bool answered = storage && ask_for_size(&capacity, storage, "nbytes") &&
                          ask_for_size(&offset, tensor, "storage_offset") &&
                          ask_for_size(&element_size, tensor, "element_size") &&
                          ask_for_size(&is_negated, tensor, "is_neg");
    Py_XDECREF(storage);
    if (!answered || !size)
        return answered;
    if (is_negated)
        return PyErr_Format(PyExc_BufferError,
                            "this tensor has its negative bit set; pass tensor.resolve_neg()");
    offset *= element_size;
    if ((uintptr_t)mo_memory_get_data_handle(object) == offset)
        return PyErr_Format(PyExc_BufferError,
                            "this %R has no data: its storage has been freed, or is fake",
                            Py_TYPE(tensor));
    if (offset > capacity || size > capacity - offset)
        return PyErr_Format(
            PyExc_BufferError,
            "this tensor needs %zu bytes from byte %zu of its storage, which has shrunk to %zu",
            size, offset, capacity);
    return true;
}

/* Takes the reference to `capsule`, which is the producer's export. */
static mo_memory_t *take_export(PyObject *producer, PyObject *capsule, unsigned flags) {
    mo_memory_t *object = take_capsule(capsule, flags);
    Py_DECREF(capsule);
    if (object && PyObject_HasAttrString(producer, "untyped_storage") &&
        !check_pytorch_tensor(producer, object)) {
        drop(object);
        return NULL;
    }
    return object;
}

/* Takes what must first be converted, as memobj._inputs says. For anything else this gives NULL and
 * raises nothing. */
static mo_memory_t *take_converted(PyObject *source) {
    PyObject *memory = call_python("memobj._inputs", "take_converted", "(O)", source);
    mo_memory_t *object = memory && Py_TYPE(memory) == memory_type ? hold(memory) : NULL;
    Py_XDECREF(memory);
    return object;
}

/* Takes an array whose buffer we cannot use, or that has just refused to give one, as CuPy's and
 * JAX's do on a GPU. If there is no other way, that refusal stays the exception. */
static mo_memory_t *take_without_buffer(PyObject *array, unsigned flags, bool is_offered) {
    PyObject *refusal[3], *capsule = NULL;
    PyErr_Fetch(&refusal[0], &refusal[1], &refusal[2]);
    mo_memory_t *object = is_offered ? NULL : borrow_bits(array, flags);
    if (!object && !(object = take_converted(array)) && !PyErr_Occurred()) {
        capsule = is_offered ? NULL : ask_for_capsule(array);
        if (!capsule && (is_offered || PyErr_ExceptionMatches(PyExc_Exception))) {
            PyErr_Restore(refusal[0], refusal[1], refusal[2]);
            return NULL;
        }
    }
    for (int i = 0; i < 3; i++)
        Py_XDECREF(refusal[i]);
    return capsule ? take_export(array, capsule, flags) : object;
}

/* PyTorch exports no tensor that requires a gradient, so a Parameter's data is taken. */
static mo_memory_t *take_by_dlpack(PyObject *source, unsigned flags) {
    PyObject *tensor = PyObject_HasAttrString(source, "requires_grad") &&
                               PyObject_HasAttrString(source, "detach")
                           ? PyObject_CallMethod(source, "detach", NULL)
                           : Py_NewRef(source),
             *capsule = tensor ? ask_for_capsule(tensor) : NULL;
    mo_memory_t *object = capsule ? take_export(tensor, capsule, flags) : NULL;
    Py_XDECREF(tensor);
    return object;
}

/* With MO_READ_ONLY in `flags`, the checker reports any change to the source's bytes. */
static mo_memory_t *take(PyObject *source, unsigned flags) {
    if (Py_TYPE(source) == memory_type)
        return hold(source);
    if (PyCapsule_CheckExact(source))
        return take_capsule(source, flags);
    mo_memory_t *object = PyTuple_Check(source) ? take_converted(source) : NULL;
    if (object || PyErr_Occurred())
        return object;
    if (!PyObject_CheckBuffer(source))
        return take_by_dlpack(source, flags);
    bool is_offered = false;
    flags |= PyBytes_CheckExact(source) ? MO_READ_ONLY : 0U;
    object = borrow_buffer(source, -1, flags, &is_offered);
    return object || !PyErr_ExceptionMatches(PyExc_Exception)
               ? object
               : take_without_buffer(source, flags, is_offered);
}

mo_memory_t *object_from(PyObject *source) {
    return take(source, 0);
}

bool take_all(mo_memory_t **objects, PyObject *const *given, int count, int optional) {
    for (int i = 0; i < count; i++)
        if ((i < optional || given[i] != Py_None) && !(objects[i] = object_from(given[i])))
            return false;
    return true;
}

void drop_all(mo_memory_t **objects, int count) {
    for (int i = 0; i < count; i++)
        drop(objects[i]);
}

/* For two descriptors with the same dims: whether each index has the same position in both. */
static bool are_laid_out_alike(const mo_desc_t *a, const mo_desc_t *b) {
    int64_t index[MO_MAX_RANK] = {0};
    /* A position is a sum over the dims, so it is enough to try each index on each dim alone. */
    for (int d = 0; d < mo_desc_rank(a); index[d++] = 0) {
        const bool is_plain = !mo_desc_block_count(a) && !mo_desc_block_count(b);
        const int64_t count = is_plain && mo_desc_dims(a)[d] > 2 ? 2 : mo_desc_dims(a)[d];
        for (; index[d] < count; index[d]++) {
            int64_t in_a = 0, in_b = 0;
            if (mo_desc_offset(a, index, &in_a) != MO_OK ||
                mo_desc_offset(b, index, &in_b) != MO_OK || in_a != in_b)
                return false;
        }
    }
    return true;
}

/* A row-major source is taken as mere bytes. Any other has an order of its own, which `desc` must
 * not contradict where the user would expect to see the source's values. */
static bool would_scramble(const mo_desc_t *own, const mo_desc_t *desc, bool rebinds) {
    if (is_row_major(own) || mo_desc_equal(own, desc))
        return false;
    if (have_same_dims(own, desc))
        return !are_laid_out_alike(own, desc);
    return rebinds && is_row_major(desc) && mo_desc_dtype(own) == mo_desc_dtype(desc) &&
           mo_desc_element_count(own) == mo_desc_element_count(desc);
}

static bool check_new_desc(const mo_desc_t *own, const mo_desc_t *desc, bool rebinds) {
    char text[MO_DESC_TEXT_SIZE], wanted[MO_DESC_TEXT_SIZE];
    mo_desc_format(own, text, sizeof text);
    if (!mo_desc_is_dense(own))
        return PyErr_Format(PyExc_ValueError,
                            "only contiguous bytes take another descriptor, and these are %s",
                            text);
    if (!would_scramble(own, desc, rebinds))
        return true;
    mo_desc_format(desc, wanted, sizeof wanted);
    return PyErr_Format(PyExc_ValueError,
                        "the source is %s, so %s would scramble its values; pass a C-contiguous "
                        "copy, or take its bytes with wrap(source).view(desc)",
                        text, wanted);
}

mo_memory_t *object_as(PyObject *source, const mo_desc_t *desc, unsigned flags, bool rebinds) {
    mo_memory_t *whole = take(source, flags & MO_READ_ONLY), *object = NULL;
    if (!whole)
        return NULL;
    if (mo_memory_is_scaled(whole) && !desc && !flags) {
        succeeded(view_whole(&object, whole));
        drop(whole);
        return object;
    }
    const bool pads =
        desc && !(flags & (MO_READ_ONLY | MO_TRUST_PADDING)) && !mo_memory_is_read_only(whole);
    if ((!desc || check_new_desc(mo_memory_desc(whole), desc, rebinds)) &&
        succeeded(mo_memory_view(&object, whole, desc ? desc : mo_memory_desc(whole), 0,
                                 flags | (pads ? MO_TRUST_PADDING : 0U))) &&
        pads) {
        work_t work = leave_python(mo_desc_padding_size(desc) ? object : NULL, NULL);
        if (!return_to_python(&work, mo_memory_zero_pad(object, work.stream))) {
            drop(object);
            object = NULL;
        }
    }
    drop(whole);
    return object;
}
