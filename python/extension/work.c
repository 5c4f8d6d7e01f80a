/* Long calls, which release the GIL, use the package's threads, and can be stopped by Ctrl-C. The
 * library's calls run to their end, so a large tensor is given to them a slice at a time. */
#include "extension.h"

#include <math.h>
#include <time.h>

static mo_stream_t *threads; /* It changes under the LOCK of `memory_type`. */

static PyObject *set_threads(PyObject *module, PyObject *args) {
    (void)module;
    int count = 0;
    mo_stream_t *made = NULL, *old = NULL;
    if (!PyArg_ParseTuple(args, "i", &count) || !succeeded(mo_stream_create_threads(&made, count)))
        return NULL;
    LOCK(memory_type);
    old = threads;
    threads = made;
    UNLOCK();
    mo_stream_release(old);
    return Py_NewRef(Py_None);
}

PyMethodDef work_functions[] = {{"set_threads", set_threads, METH_VARARGS, NULL}, {0}};

/* A large buffer is a mapping of its own, whose new pages take longer than a conversion does. So
 * results of middling size are recycled, as malloc does for NumPy and PyTorch. */
enum { LEAST_RECYCLED = 1 << 20, MOST_RECYCLED = 32 << 20, MOST_IDLE_BYTES = 64 << 20 };
static mo_pool_t *results;

mo_status_t start_recycling(void) {
    return results ? MO_OK : mo_pool_create(&results, NULL, MOST_IDLE_BYTES);
}

mo_status_t create_result(mo_memory_t **out, const mo_desc_t *desc, mo_device_t *device) {
    const size_t size = mo_desc_size(desc);
    return is_cpu(device) && size >= LEAST_RECYCLED && size <= MOST_RECYCLED
               ? mo_pool_acquire(out, results, desc, 0)
               : mo_memory_create(out, desc, device, 0);
}

work_t leave_python_for_long(bool uses_threads) {
    work_t work = {0};
    LOCK(memory_type);
    work.stream = uses_threads ? mo_stream_retain(threads) : NULL;
    UNLOCK();
    work.state = PyEval_SaveThread();
    return work;
}

static bool is_large(const mo_memory_t *object) {
    const mo_desc_t *desc = mo_memory_desc(object);
    return mo_desc_size(desc) >= LONG_WORK_BYTES || mo_desc_element_count(desc) >= LONG_WORK_BYTES;
}

work_t leave_python(const mo_memory_t *a, const mo_memory_t *b) {
    const bool uses_a_device = (a && !is_on_cpu(a)) || (b && !is_on_cpu(b));
    return uses_a_device || is_large(a) || is_large(b) ? leave_python_for_long(!uses_a_device)
                                                       : (work_t){0};
}

bool return_to_python(work_t *work, mo_status_t status) {
    if (work->state) {
        mo_stream_release(work->stream);
        PyEval_RestoreThread(work->state);
    }
    *work = (work_t){0};
    return !PyErr_Occurred() && succeeded(status);
}

/* Taking the GIL from a busy thread costs 5 ms, so it must not happen after every slice. */
static const double seconds_between_looks = 0.03;

static double read_clock(void) {
    struct timespec now = {0};
    (void)timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

mo_status_t look_for_signals(work_t *work) {
    if (!work->state || fabs(read_clock() - work->last_look) < seconds_between_looks)
        return MO_OK;
    PyEval_RestoreThread(work->state);
    const bool has_raised = PyErr_CheckSignals() != 0;
    work->state = PyEval_SaveThread();
    work->last_look = read_clock();
    return has_raised ? mo_backend_fail(MO_IO_ERROR, "a signal's handler has raised") : MO_OK;
}

/* How many indices of a dim make one of the layout's blocks. */
static int64_t block_on_dim(const mo_desc_t *desc, int dim) {
    int64_t size = 1;
    for (int b = 0; b < mo_desc_block_count(desc); b++)
        size *= mo_desc_blocks(desc)[b].dim == dim ? mo_desc_blocks(desc)[b].size : 1;
    return size;
}

static uint64_t stride_magnitude(const mo_desc_t *desc, int dim) {
    const int64_t stride = mo_desc_strides(desc)[dim];
    return stride < 0 ? -(uint64_t)stride : (uint64_t)stride;
}

/* Lists the dims, outermost in memory first. */
static void sort_dims(int order[MO_MAX_RANK], const mo_desc_t *desc) {
    for (int dim = 0; dim < mo_desc_rank(desc); dim++) {
        int at = dim;
        for (; at > 0 && stride_magnitude(desc, order[at - 1]) < stride_magnitude(desc, dim); at--)
            order[at] = order[at - 1];
        order[at] = dim;
    }
}

bool comes_before(const mo_desc_t *desc, const int64_t *a, const int64_t *b) {
    int order[MO_MAX_RANK] = {0};
    sort_dims(order, desc);
    for (int i = 0; i < mo_desc_rank(desc); i++) {
        const int d = order[i];
        const int64_t halo = mo_desc_halo_before(desc)[d], block = block_on_dim(desc, d);
        if ((halo + a[d]) / block != (halo + b[d]) / block)
            return a[d] < b[d];
    }
    return false;
}

/* A view can start on a multiple of this, where it cuts neither a block nor a byte. */
static int64_t least_step(const mo_desc_t *desc, int dim) {
    const mo_dtype_t dtype = mo_desc_dtype(desc);
    const int64_t block = block_on_dim(desc, dim);
    if (mo_dtype_bits(dtype) == 4)
        return block % 2 ? 2 * block : block;
    return dim == mo_desc_rank(desc) - 1 ? block * mo_dtype_block_elements(dtype) : block;
}

/* A grid of slices. Their boundaries are counted from the start of the lead's halo, as blocks are.
 */
typedef struct {
    const mo_desc_t *desc;
    int order[MO_MAX_RANK];
    int64_t steps[MO_MAX_RANK], start[MO_MAX_RANK], dims[MO_MAX_RANK];
} grid_t;

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static void move_to(grid_t *grid, int dim, int64_t start) {
    const int64_t step = grid->steps[dim], halo = mo_desc_halo_before(grid->desc)[dim];
    grid->start[dim] = start;
    grid->dims[dim] = smaller(step - (halo + start) % step, mo_desc_dims(grid->desc)[dim] - start);
}

/* A slice starts as the smallest that suits both layouts, and grows from the innermost dim out. */
static void lay_grid(grid_t *grid, const mo_desc_t *lead, const mo_desc_t *other, int64_t most) {
    enum { LARGEST_STEP_TO_SUIT = 256 };
    const int64_t *dims = mo_desc_dims(lead);
    int64_t volume = 1;
    *grid = (grid_t){.desc = lead};
    sort_dims(grid->order, lead);
    for (int d = 0; d < mo_desc_rank(lead); d++) {
        const int64_t own = least_step(lead, d), others = other ? least_step(other, d) : 1;
        grid->steps[d] = own;
        while (others <= LARGEST_STEP_TO_SUIT && grid->steps[d] % others)
            grid->steps[d] += own;
        volume *= smaller(grid->steps[d], dims[d]);
    }
    for (int i = mo_desc_rank(lead) - 1; i >= 0; i--) {
        const int d = grid->order[i];
        const int64_t least = smaller(grid->steps[d], dims[d]);
        grid->steps[d] *= volume < most ? most / volume : 1;
        volume = volume / least * smaller(grid->steps[d], dims[d]);
        move_to(grid, d, 0);
    }
}

static bool move_to_next(grid_t *grid) {
    for (int i = mo_desc_rank(grid->desc) - 1; i >= 0; i--) {
        const int d = grid->order[i];
        const int64_t end = grid->start[d] + grid->dims[d];
        move_to(grid, d, end < mo_desc_dims(grid->desc)[d] ? end : 0);
        if (grid->start[d])
            return true;
    }
    return false;
}

/* Release `*out` whether or not this succeeds. */
static mo_status_t view_or_copy(mo_memory_t **out, const mo_memory_t *object, const grid_t *grid) {
    return mo_memory_slice(out, object, grid->start, grid->dims) == MO_OK
               ? MO_OK
               : copy_region(out, object, grid->start, grid->dims);
}

static mo_status_t visit_grid(work_t *work, mo_memory_t *lead, const mo_memory_t *other,
                              int64_t most, slice_visitor_t *visit, void *context) {
    grid_t grid;
    lay_grid(&grid, mo_memory_desc(lead), other ? mo_memory_desc(other) : NULL, most);
    /* The checker's reports should name the user's objects, and not slices of them. */
    mo_status_t status = other ? mo_memory_check(other, NULL) : MO_OK;
    if (status == MO_OK)
        status = mo_memory_check(lead, NULL);
    work->last_look = read_clock();
    for (bool is_first = true; status == MO_OK && (is_first || move_to_next(&grid));
         is_first = false) {
        mo_memory_t *of_lead = NULL, *of_other = NULL;
        status = mo_memory_slice(&of_lead, lead, grid.start, grid.dims);
        if (status == MO_OK && other)
            status = view_or_copy(&of_other, other, &grid);
        if (status == MO_OK)
            status =
                visit(&(slice_t){of_lead, of_other, grid.start, is_first, work->stream}, context);
        mo_memory_release(of_lead);
        mo_memory_release(of_other);
        if (status == MO_OK)
            status = look_for_signals(work);
    }
    return status;
}

mo_status_t for_each_slice(work_t *work, mo_memory_t *lead, const mo_memory_t *other, int64_t most,
                           slice_visitor_t *visit, void *context) {
    const mo_desc_t *desc = mo_memory_desc(lead);
    if (mo_desc_element_count(desc) > most &&
        (!other || have_same_dims(desc, mo_memory_desc(other)))) {
        const mo_status_t status = visit_grid(work, lead, other, most, visit, context);
        if (status != MO_INVALID_ARGUMENT && status != MO_UNSUPPORTED && status != MO_NOT_WRITABLE)
            return status;
    }
    return visit(&(slice_t){lead, other, (int64_t[MO_MAX_RANK]){0}, true, work->stream}, context);
}
