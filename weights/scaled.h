/* Scaled objects in a file. Each component is a tensor of its own, named after the codes, and a
 * note says how they belong together:
 *
 *     rule=1 flags=0 zero_points=0 tensor_scale=0 group=1x32
 *
 * The rule and the flags are the numbers of mo_quant_t's. */
#ifndef MO_WEIGHTS_SCALED_H
#define MO_WEIGHTS_SCALED_H

#include "contents.h"

enum { MO_SCALED_NOTE_SIZE = 80 + 20 * MO_MAX_RANK };

typedef struct {
    mo_scale_rule_t rule;
    unsigned flags;
    bool has[MO_COMPONENTS];
    int rank;
    int64_t group[MO_MAX_RANK];
} mo_scaled_note_t;

static inline mo_memory_t *mo_component_of(const mo_quant_t *quant, int which) {
    return which == MO_SCALES        ? quant->scales
           : which == MO_ZERO_POINTS ? quant->zero_points
                                     : quant->tensor_scale;
}

/* The caller frees the result, which is NULL if memory runs out. */
char *mo_name_component(const char *name, int which);

void mo_format_scaled_note(char text[MO_SCALED_NOTE_SIZE], const mo_quant_t *quant, int rank);
mo_status_t mo_parse_scaled_note(mo_scaled_note_t *note, const char *text);

/* Joins the tensors that the note on `name` ties together. Their descriptors' notes come first. */
mo_status_t mo_apply_scaled_note(mo_weights_t *weights, const char *name, const char *text);

/* Gives the components and the note of such a scaled object. The caller releases the components,
 * even on failure. */
mo_status_t mo_get_own_components(mo_memory_t *components[MO_COMPONENTS], mo_scaled_note_t *note,
                                  const mo_weights_t *weights, const mo_joined_t *joined);

#endif
