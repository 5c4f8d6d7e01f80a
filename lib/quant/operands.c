#include "quant/operands.h"

#include "memory/padding.h"
#include "run/overlap.h"

static bool is_written(const mo_operand_list_t *list, int index) {
    return list->objects[index] && list->written >> index & 1;
}

mo_status_t mo_check_operands(const mo_operand_list_t *list, mo_stream_t *stream) {
    mo_memory_t *const *objects = list->objects;
    for (int i = 0; i < list->count; i++)
        MO_TRY(
            mo_use_for(objects[i], is_written(list, i) ? MO_PADS : MO_READS, stream, list->caller));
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
            bytes = MO_MAX(bytes, list->objects[i]->desc->size);
    return mo_workers_take(workers, bytes, mo_operands_are_on_host(list), stream);
}

mo_status_t mo_finish_operands(const mo_operand_list_t *list, const mo_workers_t *workers,
                               mo_status_t status) {
    mo_workers_return(workers);
    for (int i = 0; i < list->count && status == MO_OK; i++)
        if (is_written(list, i) && list->objects[i]->desc->padding_size)
            status = mo_memory_write_pattern(list->objects[i], NULL, workers->stream);
    return status;
}
