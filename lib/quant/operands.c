#include "quant/operands.h"

#include "base/number_text.h"
#include "memory/memory.h"
#include "run/run.h"
#include "run/slabs.h"

static bool is_written(const mo_operand_list_t *list, int index) {
    return list->objects[index] && list->written >> index & 1;
}

mo_status_t mo_check_operands(const mo_operand_list_t *list, mo_stream_t *stream) {
    mo_memory_t *const *objects = list->objects;
    for (int i = 0; i < list->count; i++) {
        MO_TRY(
            mo_use_for(objects[i], is_written(list, i) ? MO_PADS : MO_READS, stream, list->caller));
        MO_TRY(mo_memory_require_unscaled(objects[i]));
    }
    for (int i = 0; i < list->count; i++)
        if (objects[i])
            MO_TRY(is_written(list, i) ? mo_memory_require_writable(objects[i])
                                       : mo_memory_require_buffer(objects[i]));
    for (int i = 0; i < list->count; i++)
        for (int j = 0; j < list->count && is_written(list, i); j++)
            if (objects[j] && j != i)
                MO_TRY(mo_require_apart(objects[i], list->roles[i], objects[j], list->roles[j]));
    return MO_OK;
}

bool mo_operands_are_on_host(const mo_operand_list_t *list) {
    for (int i = 0; i < list->count; i++)
        if (list->objects[i] && !mo_device_is_host(list->objects[i]->binding.place.device))
            return false;
    return true;
}

mo_status_t mo_take_workers_for(mo_workers_t *workers, const mo_operand_list_t *list,
                                mo_stream_t *stream) {
    size_t bytes = 0;
    for (int i = 0; i < list->count; i++)
        if (list->objects[i])
            bytes = MO_MAX(bytes, mo_bytes_in_use(list->objects[i]->desc));
    return mo_workers_take(workers, bytes, mo_operands_are_on_host(list), stream);
}

mo_status_t mo_pad_operands(const mo_operand_list_t *list, mo_stream_t *stream) {
    for (int i = 0; i < list->count; i++)
        if (is_written(list, i) && list->objects[i]->desc->padding_size)
            MO_TRY(mo_memory_write_pattern(list->objects[i], NULL, stream));
    return MO_OK;
}

mo_status_t mo_finish_operands(const mo_operand_list_t *list, const mo_workers_t *workers,
                               mo_status_t status) {
    mo_workers_return(workers);
    return status == MO_OK ? mo_pad_operands(list, workers->stream) : status;
}

static MO_COLD mo_status_t refuse(const mo_scan_t *scan, const mo_slab_t *slab, mo_part_t values,
                                  int64_t at) {
    const int rank = values.desc->shape.rank;
    int64_t index[MO_MAX_RANK];
    mo_desc_find_index(values.desc, at, index);
    for (int d = 0; d < rank; d++)
        index[d] += slab->start[d] + (scan->first ? scan->first[d] : 0);
    char where[MO_MAX_RANK * 22] = "";
    mo_text_add_list(&(mo_text_t){where, sizeof where, 0}, index, rank, ", ");
    return MO_INVALID(
        "%s [%s] is %s, %s", scan->role, where,
        MO_TEXT_OF_ELEMENT(scan->dtype, mo_code_load(scan->dtype, values.place.handle, at)),
        scan->complaint);
}

static mo_status_t scan_slab(const mo_slab_t *slab, const mo_worker_t *worker, void *context) {
    const mo_scan_t *scan = context;
    mo_desc_t desc;
    const mo_part_t values =
        mo_part_in_buffer(&desc, worker->values, scan->dtype, scan->memory->desc, slab->dims);
    MO_TRY(mo_copy_part(worker, values, mo_part_of(scan->memory, slab->start), slab->dims, 0));
    const int64_t at = scan->find(worker->values, desc.element_count, scan->context);
    return at < desc.element_count ? refuse(scan, slab, values, at) : MO_OK;
}

/* Half of the capacity leaves room for values of 8 bytes. */
mo_status_t mo_scan(mo_scan_t *scan, const mo_workers_t *workers) {
    const mo_desc_t *desc = scan->memory->desc;
    mo_grid_t grid;
    mo_grid_init(&grid, NULL,
                 &(mo_grid_limits_t){{desc, desc}, .most_elements = workers->capacity / 2});
    return mo_work_alone(&grid, mo_worker(workers, 0), scan_slab, scan);
}
