#include "run/copies.h"

#include "base/error.h"
#include "base/units.h"
#include "device/stream.h"
#include "nest/nest.h"

enum {
    BYTES_WORTH_A_CALL = 256 << 10,
    FREE_CALLS = 16,
    WIDE_ROW = 256, /* narrower ones cross the bus slowly */
};

void mo_copies_plan(mo_copies_t *copies) {
    mo_nest_t *nest = &copies->around;
    mo_nest_simplify(nest);
    copies->width = mo_nest_common_run(nest) > 1 ? mo_nest_take(nest, 0).count : 1;
    int longest = nest->count;
    for (int i = 0; i < nest->count; i++)
        if (MO_MIN(nest->spans[i].stride[MO_DST], nest->spans[i].stride[MO_SRC]) >= copies->width &&
            (longest == nest->count || nest->spans[i].count > nest->spans[longest].count))
            longest = i;
    copies->rows = mo_nest_take(nest, longest);
}

static mo_status_t queue_copies(const mo_copies_t *copies, int level, const mo_place_t places[2],
                                int64_t to, int64_t from, void *queue) {
    if (level < 0)
        return mo_place_queue_rows(
            mo_place_advance(places[MO_DST], (size_t)to), (size_t)copies->rows.stride[MO_DST],
            mo_place_advance(places[MO_SRC], (size_t)from), (size_t)copies->rows.stride[MO_SRC],
            (size_t)copies->width, (size_t)copies->rows.count, queue);
    const mo_span_t *span = &copies->around.spans[level];
    for (int64_t i = 0; i < span->count; i++)
        MO_TRY(queue_copies(copies, level - 1, places, to + i * span->stride[MO_DST],
                            from + i * span->stride[MO_SRC], queue));
    return MO_OK;
}

mo_status_t mo_copies_queue(const mo_copies_t *copies, const mo_place_t places[2],
                            mo_stream_t *stream) {
    const mo_device_t *device = places[mo_device_is_host(places[MO_DST].device)].device;
    const mo_nest_t *nest = &copies->around;
    return queue_copies(copies, nest->count - 1, places, nest->at[MO_DST], nest->at[MO_SRC],
                        mo_stream_queue(stream, device));
}

bool mo_copies_plan_box(mo_copies_t *copies, const mo_nest_t *box, mo_dtype_t dtype, bool crosses) {
    mo_nest_t *nest = &copies->around;
    mo_nest_copy(nest, box);
    if (mo_dtype_is_packed(dtype) && !mo_nest_pair_nibbles(nest))
        return false;
    const int64_t size = (int64_t)mo_dtype_size(dtype);
    mo_nest_scale(nest, size);
    nest->zeros = 0;
    nest->spans[nest->count++] = (mo_span_t){size, {1, 1, 0}};
    mo_copies_plan(copies);
    int64_t calls = 1;
    for (int i = 0; i < nest->count; i++)
        calls *= nest->spans[i].count;
    return (calls <= FREE_CALLS || copies->width * copies->rows.count >= BYTES_WORTH_A_CALL) &&
           (!crosses || copies->width >= WIDE_ROW || copies->rows.count == 1);
}
