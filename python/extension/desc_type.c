/* memobj.Desc. */
#include "extension.h"

#include "picture.h"

typedef struct {
    PyObject ob_base;
    mo_desc_t *desc;
    PyObject *weak_references;
} desc_object_t;

static const mo_desc_t *desc_of(PyObject *self) {
    return ((desc_object_t *)self)->desc;
}

PyObject *new_desc(const mo_desc_t *desc) {
    desc_object_t *self = PyObject_New(desc_object_t, desc_type);
    if (self) {
        self->desc = mo_desc_retain(desc);
        self->weak_references = NULL;
    }
    return (PyObject *)self;
}

/* Reads the short forms "bf16", "bf16:nhwc" and "nhwc". All take the dims of `like`, and the last
 * takes its type too. Text that has dims is read as it is. */
static mo_status_t parse_beside(mo_desc_t **out, const char *text, const mo_desc_t *like) {
    const int length = (int)strcspn(text, ":");
    const char *rest = text + length + (text[length] == ':');
    if ((*rest >= '0' && *rest <= '9') || strncmp(rest, "scalar", 6) == 0)
        return mo_desc_parse(out, text);
    char first_word[32] = "", typed[2 * MO_DESC_TEXT_SIZE];
    if (sscanf(text, " %31[^: \t\r\n]", first_word) != 1 || !mo_dtype_from_name(first_word)) {
        snprintf(typed, sizeof typed, "%s:%.1025s", mo_dtype_name(mo_desc_dtype(like)), text);
        text = typed;
    }
    return mo_desc_parse_with_dims(out, text, mo_desc_rank(like), mo_desc_dims(like));
}

mo_desc_t *desc_from(PyObject *object, const mo_desc_t *like) {
    const char *text = NULL;
    mo_desc_t *desc = NULL;
    if (Py_TYPE(object) == desc_type)
        return mo_desc_retain(desc_of(object));
    if (like && !PyUnicode_Check(object)) {
        mo_dtype_t dtype = 0;
        text = read_dtype(object, &dtype) ? mo_dtype_name(dtype) : NULL;
    } else {
        (void)PyArg_Parse(object, "s;a descriptor must be a Desc or its text", &text);
    }
    if (!text)
        return NULL;
    const mo_status_t status = like ? parse_beside(&desc, text, like) : mo_desc_parse(&desc, text);
    if (status != MO_INVALID_ARGUMENT || !like)
        succeeded(status);
    else
        Py_XDECREF(call_python("memobj._names", "refuse_short_form", "(sN)", text,
                               text_from(mo_last_error())));
    return desc;
}

bool is_row_major(const mo_desc_t *desc) {
    if (mo_desc_element_count(desc) == 0)
        return true;
    int64_t stride = 1;
    for (int d = mo_desc_rank(desc) - 1; d >= 0; d--) {
        if (mo_desc_padded_dims(desc)[d] != mo_desc_dims(desc)[d] ||
            (mo_desc_dims(desc)[d] > 1 && mo_desc_strides(desc)[d] != stride))
            return false;
        stride *= mo_desc_dims(desc)[d];
    }
    return mo_desc_block_count(desc) == 0;
}

bool have_same_dims(const mo_desc_t *a, const mo_desc_t *b) {
    return mo_desc_rank(a) == mo_desc_rank(b) &&
           memcmp(mo_desc_dims(a), mo_desc_dims(b), (size_t)mo_desc_rank(a) * sizeof(int64_t)) == 0;
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    (void)type;
    PyObject *text = NULL;
    mo_desc_t *desc =
        PyArg_ParseTupleAndKeywords(args, keywords, "O:Desc", (char *[]){"text", NULL}, &text)
            ? desc_from(text, NULL)
            : NULL;
    PyObject *self = desc ? new_desc(desc) : NULL;
    mo_desc_release(desc);
    return self;
}

static void destroy(PyObject *self) {
    if (((desc_object_t *)self)->weak_references)
        PyObject_ClearWeakRefs(self);
    mo_desc_release(((desc_object_t *)self)->desc);
    PyObject_Free(self);
    Py_DECREF(desc_type);
}

static PyObject *to_text(PyObject *self) {
    char text[MO_DESC_TEXT_SIZE];
    mo_desc_format(desc_of(self), text, sizeof text);
    return PyUnicode_FromString(text);
}

static PyObject *represent(PyObject *self) {
    return PyUnicode_FromFormat("Desc('%S')", self);
}

static Py_hash_t hash(PyObject *self) {
    return (Py_hash_t)(mo_desc_hash(desc_of(self)) & PY_SSIZE_T_MAX);
}

static PyObject *compare(PyObject *self, PyObject *other, int operation) {
    if (Py_TYPE(other) != desc_type || (operation != Py_EQ && operation != Py_NE))
        return Py_NewRef(Py_NotImplemented);
    return PyBool_FromLong(mo_desc_equal(desc_of(self), desc_of(other)) == (operation == Py_EQ));
}

static PyObject *blocks_of(const mo_desc_t *desc) {
    PyObject *tuple = PyTuple_New(mo_desc_block_count(desc));
    for (int b = 0; tuple && b < mo_desc_block_count(desc); b++) {
        PyObject *block =
            tuple_of((int64_t[]){mo_desc_blocks(desc)[b].dim, mo_desc_blocks(desc)[b].size}, 2);
        if (!block || PyTuple_SetItem(tuple, b, block))
            Py_CLEAR(tuple);
    }
    return tuple;
}

#define GETTER(name, value)                                                                        \
    static PyObject *get_##name(PyObject *self, void *unused) {                                    \
        (void)unused;                                                                              \
        const mo_desc_t *desc = desc_of(self);                                                     \
        return value;                                                                              \
    }
GETTER(dtype, PyUnicode_FromString(mo_dtype_name(mo_desc_dtype(desc))))
GETTER(ndim, PyLong_FromLong(mo_desc_rank(desc)))
GETTER(shape, tuple_of(mo_desc_dims(desc), mo_desc_rank(desc)))
GETTER(padded_shape, tuple_of(mo_desc_padded_dims(desc), mo_desc_rank(desc)))
GETTER(strides, tuple_of(mo_desc_strides(desc), mo_desc_rank(desc)))
GETTER(blocks, blocks_of(desc))
GETTER(halo, Py_BuildValue("NN", tuple_of(mo_desc_halo_before(desc), mo_desc_rank(desc)),
                           tuple_of(mo_desc_halo_after(desc), mo_desc_rank(desc))))
GETTER(nbytes, PyLong_FromSize_t(mo_desc_size(desc)))
GETTER(padding_nbytes, PyLong_FromSize_t(mo_desc_padding_size(desc)))

static PyObject *offset(PyObject *self, PyObject *given) {
    int64_t index[MO_MAX_RANK], at = 0;
    const int count = read_integers(given, index);
    if (count < 0)
        return NULL;
    if (count != mo_desc_rank(desc_of(self)))
        return PyErr_Format(PyExc_IndexError, "%S takes %d indices, not %d", self,
                            mo_desc_rank(desc_of(self)), count);
    if (mo_desc_offset(desc_of(self), index, &at) != MO_OK)
        return PyErr_Format(PyExc_IndexError, "%s", mo_last_error());
    return PyLong_FromLongLong(at);
}

static PyObject *draw(PyObject *self, PyObject *unused) {
    (void)unused;
    picture_t picture = {.columns = 1, .group = 1};
    if (mo_desc_size(desc_of(self)))
        draw_picture(&picture, desc_of(self));
    return call_python("memobj._drawing", "draw", "(ONLLL)", self,
                       PyUnicode_FromStringAndSize(picture.cells, (Py_ssize_t)picture.shown),
                       (long long)picture.positions, (long long)picture.columns,
                       (long long)picture.group);
}

static PyObject *reduce(PyObject *self, PyObject *unused) {
    (void)unused;
    return Py_BuildValue("O(N)", desc_type, to_text(self));
}

static PyGetSetDef properties[] = {
    {"dtype", get_dtype, .doc = "The element type's name, such as 'bf16'."},
    {"ndim", get_ndim, .doc = "The number of dims."},
    {"shape", get_shape, .doc = "The dims, outermost first."},
    {"padded_shape", get_padded_shape, .doc = "Each dim with its halo, rounded up to its blocks."},
    {"strides", get_strides, .doc = "In elements; on a blocked dim, from one block to the next."},
    {"blocks", get_blocks, .doc = "The dim and size of each inner block, outermost first."},
    {"halo", get_halo, .doc = "The positions before each dim, and those after."},
    {"nbytes", get_nbytes, .doc = "The bytes that a buffer must hold."},
    {"padding_nbytes", get_padding_nbytes, .doc = "Those of halo and block tails."},
    {0}};

static PyMethodDef methods[] = {{"offset", offset, METH_O,
                                 "offset($self, index, /)\n--\n\nWhere an index lies, in elements "
                                 "from the lowest byte. -1 is in the halo."},
                                {"_repr_svg_", draw, METH_NOARGS, NULL},
                                {"__reduce__", reduce, METH_NOARGS, NULL},
                                {0}};

static PyMemberDef members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(desc_object_t, weak_references), READONLY, NULL},
    {0}};

static PyType_Slot slots[] = {
    {Py_tp_doc,
     "Desc(text)\n--\n\nAn element type, dims and a layout, such as 'f32:1x17x8x8:nChw16c'."},
    SLOT(Py_tp_new, create),
    SLOT(Py_tp_dealloc, destroy),
    SLOT(Py_tp_str, to_text),
    SLOT(Py_tp_repr, represent),
    SLOT(Py_tp_hash, hash),
    SLOT(Py_tp_richcompare, compare),
    {Py_tp_members, members},
    {Py_tp_getset, properties},
    {Py_tp_methods, methods},
    {0}};

PyType_Spec desc_spec = {"memobj.Desc", sizeof(desc_object_t), 0,
                         Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots};
