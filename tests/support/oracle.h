/* A naive model of layouts, which shares no code with the library: it visits every position. */
#ifndef TESTS_SUPPORT_ORACLE_H
#define TESTS_SUPPORT_ORACLE_H

#include "support/random.h"

#include <memobj/dtype.h>

enum { ORACLE_RANK = 12, ORACLE_TYPE_COUNT = 23, ORACLE_REAL_COUNT = ORACLE_TYPE_COUNT - 2 };

/* NOLINTNEXTLINE(*Padding): the fields are in the order in which a row reads best */
typedef struct {
    mo_dtype_t dtype;
    const char *name;
    int bits;
    const char *fill_text; /* a value that the type holds, and its bytes */
    uint8_t fill[16];
} oracle_type_t;

/* Every element type. The real ones come first. */
extern const oracle_type_t oracle_types[ORACLE_TYPE_COUNT];

/* NULL for a block type. */
const oracle_type_t *oracle_type(mo_dtype_t dtype);

typedef struct {
    const oracle_type_t *type;
    int rank, block_count;
    int order[ORACLE_RANK], block_dim[ORACLE_RANK], block_size[ORACLE_RANK];
    int64_t dims[ORACLE_RANK], before[ORACLE_RANK], after[ORACLE_RANK];
    int64_t padded[ORACLE_RANK], strides[ORACLE_RANK];
    bool strided, filled;
    int64_t origin, span;
    size_t size;
    char text[512];
} oracle_t;

typedef enum { ORACLE_DATA, ORACLE_HALO, ORACLE_TAIL } oracle_kind_t;

/* Dims with about `elements` elements at most. Returns the rank. */
int oracle_random_dims(random_t *random, int64_t *dims, int elements);

/* A layout for those dims, with no two positions in one place. A NULL `type` is drawn too. */
oracle_t oracle_random(random_t *random, const oracle_type_t *type, int rank, const int64_t *dims);

/* Works out the span, size and text again, after a change to the strides. */
void oracle_finish(oracle_t *oracle);

/* Steps `index` through 0 .. `limits` in row-major order. False after the last. */
bool oracle_next(int rank, const int64_t *limits, int64_t *index);

/* A position counts from the halo's start; an index, from the data's. */
oracle_kind_t oracle_kind(const oracle_t *oracle, const int64_t *position);
int64_t oracle_position_offset(const oracle_t *oracle, const int64_t *position);
int64_t oracle_offset(const oracle_t *oracle, const int64_t *index);

void oracle_get(const oracle_type_t *type, const uint8_t *bytes, int64_t offset, uint8_t *element);
void oracle_put(const oracle_type_t *type, uint8_t *bytes, int64_t offset, const uint8_t *element);

/* Writes the padding, and returns how many elements that is. */
int64_t oracle_pad(const oracle_t *oracle, uint8_t *bytes);

#endif
