#include "run/run.h"

#include "base/checked.h"
#include "memory/object.h"
#include "plan/job.h"

static uint64_t bits_of(const mo_desc_t *desc, int64_t elements) {
    const mo_traits_t *traits = &mo_traits[desc->shape.dtype];
    return traits->bits ? (uint64_t)elements * traits->bits
                        : (uint64_t)mo_desc_bytes(desc, elements) * 8;
}

static uint64_t step_bits(const mo_desc_t *desc, int dim) {
    return desc->padded[dim] > desc->block[dim] ? bits_of(desc, mo_abs(desc->shape.strides[dim]))
                                                : 0;
}

/* How far the tensor reaches from its lowest bit, without the steps that are whole periods. */
static uint64_t reach_within(const mo_desc_t *desc, uint64_t period) {
    uint64_t reach = bits_of(desc, desc->span + mo_desc_pads_spare_nibble(desc));
    for (int d = 0; d < desc->shape.rank; d++)
        if (step_bits(desc, d) % period == 0)
            reach -= step_bits(desc, d) * (uint64_t)(desc->padded[d] / desc->block[d] - 1);
    return reach;
}

/* Two slices of one parent, such as two ranges of channels, are disjoint if their offsets modulo
 * one of their strides fall in separate ranges. */
static bool are_interleaved(const mo_desc_t *low, const mo_desc_t *high, uint64_t bits_apart) {
    const int low_rank = low->shape.rank;
    for (int d = 0; d < low_rank + high->shape.rank; d++) {
        const uint64_t period = d < low_rank ? step_bits(low, d) : step_bits(high, d - low_rank);
        if (period && period % 8 == 0 && reach_within(low, period) <= bits_apart % period &&
            reach_within(high, period) <= period - bits_apart % period)
            return true;
    }
    return false;
}

static bool may_meet(const mo_desc_t *a, uint64_t a_starts, const mo_desc_t *b, uint64_t b_starts,
                     mo_sharing_t sharing) {
    if (a_starts > b_starts)
        return may_meet(b, b_starts, a, a_starts, sharing);
    const uint64_t apart = b_starts - a_starts;
    return apart < a->size && b->size && !are_interleaved(a, b, apart * 8) &&
           mo_descs_meet(a, b, apart, sharing);
}

static mo_place_t place_in_whole(mo_place_t place) {
    if (place.device->find_whole && place.handle)
        place.device->find_whole(&place.handle, &place.offset);
    return place;
}

bool mo_may_share(const mo_memory_t *a, const mo_memory_t *b, mo_sharing_t sharing) {
    const mo_place_t x = place_in_whole(a->binding.place), y = place_in_whole(b->binding.place);
    return mo_places_share_space(&x, &y) &&
           may_meet(a->desc, mo_place_address(&x), b->desc, mo_place_address(&y), sharing);
}

bool mo_meet_in_file(const mo_job_t *job, const mo_memory_t *dst, const mo_memory_t *src) {
    mo_file_bytes_t to, from;
    return mo_file_bytes_of(dst, &to) && !to.is_private && mo_file_bytes_of(src, &from) &&
           to.file.volume == from.file.volume && to.file.number == from.file.number &&
           may_meet(dst->desc, to.offset, src->desc, from.offset, MO_SHARING_BYTES) &&
           !(job && to.offset == from.offset && !job->region && mo_job_is_identity(job));
}

mo_status_t mo_require_apart(const mo_memory_t *written, const char *role, const mo_memory_t *other,
                             const char *other_role) {
    if (mo_may_share(written, other, MO_SHARING_BYTES) || mo_meet_in_file(NULL, written, other))
        return MO_INVALID("%s %s and %s %s may share bytes", other_role, MO_TEXT_OF(other->desc),
                          role, MO_TEXT_OF(written->desc));
    return MO_OK;
}
