/* How other programs store a quantised matrix of N outputs and K inputs, with G groups along K. */
#ifndef MO_WEIGHTS_CONVENTIONS_H
#define MO_WEIGHTS_CONVENTIONS_H

#include "contents.h"

typedef enum {
    MO_NOT_PACKED,    /* The codes are N x K, in a type of 8 bits. */
    MO_IN_BYTES,      /* They are N x K/2 bytes, each with two f4_e2m1. */
    MO_IN_BLOCKS,     /* The same bytes are N x G x 16. */
    MO_WORDS_OF_ROWS, /* Each s32 has successive inputs of one output, and the words are N x K/8. */
    MO_WORDS_OF_GPTQ, /* The same words are K/8 x N. */
    MO_WORDS_OF_AWQ   /* Each s32 has the outputs 0 2 4 6 1 3 5 7 of one input; they are K x N/8. */
} mo_packing_t;

/* The names of an object and its members have the same stem, and then these endings. */
typedef struct mo_convention {
    const char *name;
    const char *methods; /* The values of quant_method that it goes with, each between spaces. */
    const char *ending, *member_endings[MO_ROLES];
    mo_packing_t packing;
    int columns; /* The elements that share a scale, or 0 if that varies. */
    bool tensor_scale_divides;
} mo_convention_t;

/* These rows of mo_conventions are the ones that we write too. */
enum { MO_CT_NVFP4, MO_CT_MXFP4, MO_CT_PACKED, MO_CT_PLAIN };
extern const mo_convention_t mo_conventions[];

/* In MO_WORDS_OF_ROWS an integer is stored with this added, so that it has no sign. */
static inline int mo_offset_of_codes(mo_dtype_t dtype) {
    return 1 << (mo_dtype_bits(dtype) - 1);
}

/* In GPTQ and AWQ, the scales and zero points are G x N. */
static inline bool mo_is_transposed(const mo_convention_t *convention) {
    return convention->packing == MO_WORDS_OF_GPTQ || convention->packing == MO_WORDS_OF_AWQ;
}

/* Whether any tensor has the name and type of some convention's codes. */
bool mo_may_have_conventions(const mo_weights_t *weights);

/* Joins the tensors of each quantised matrix, by `weights->config`. A matrix that cannot be read is
 * no failure, but gets a problem. */
mo_status_t mo_apply_conventions(mo_weights_t *weights);

/* Sets the type, dims and group of a matrix whose members are known, and checks every shape. The
 * entry then points to `dims` and `group`, which have room for any rank. */
mo_status_t mo_fit_shapes(mo_joined_t *joined, const mo_quant_config_t *config, int64_t *dims,
                          int64_t *group);

/* Makes the components of a joined matrix. The caller releases them, even on failure. */
mo_status_t mo_unpack_components(mo_memory_t *components[MO_COMPONENTS],
                                 const mo_weights_t *weights, const mo_joined_t *joined);

/* Gives the dims of a scaled object's scales, in the order of its own. */
void mo_count_groups_of(int64_t *counts, const mo_weights_entry_t *entry);

#endif
