#include "support/oracle.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const oracle_type_t oracle_types[ORACLE_TYPE_COUNT] = {
    {MO_BOOL, "bool", 8, "1", {1}},
    {MO_S4, "s4", 4, "-3", {0xD}},
    {MO_U4, "u4", 4, "9", {9}},
    {MO_S8, "s8", 8, "-128", {0x80}},
    {MO_U8, "u8", 8, "128", {128}},
    {MO_S16, "s16", 16, "-2", {0xFE, 0xFF}},
    {MO_U16, "u16", 16, "258", {2, 1}},
    {MO_S32, "s32", 32, "-256", {0, 0xFF, 0xFF, 0xFF}},
    {MO_U32, "u32", 32, "67305985", {1, 2, 3, 4}},
    {MO_S64, "s64", 64, "-9223372036854775807", {1, 0, 0, 0, 0, 0, 0, 0x80}},
    {MO_U64, "u64", 64, "18446744073709551614", {0xFE, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF}},
    {MO_F4_E2M1, "f4_e2m1", 4, "-1.5", {0xB}},
    {MO_F8_E4M3, "f8_e4m3", 8, "448", {0x7E}},
    {MO_F8_E5M2, "f8_e5m2", 8, "-inf", {0xFC}},
    {MO_F8_E4M3FNUZ, "f8_e4m3fnuz", 8, "-240", {0xFF}},
    {MO_F8_E5M2FNUZ, "f8_e5m2fnuz", 8, "nan", {0x80}},
    {MO_E8M0, "e8m0", 8, "1", {127}},
    {MO_F16, "f16", 16, "-inf", {0, 0xFC}},
    {MO_BF16, "bf16", 16, "-0", {0, 0x80}},
    {MO_F32, "f32", 32, "0.1", {0xCD, 0xCC, 0xCC, 0x3D}},
    {MO_F64, "f64", 64, "nan", {0, 0, 0, 0, 0, 0, 0xF8, 0x7F}},
    {MO_C64, "c64", 64, "1-2i", {0, 0, 0x80, 0x3F, 0, 0, 0, 0xC0}},
    {MO_C128, "c128", 128, "2+1i", {0, 0, 0, 0, 0, 0, 0, 0x40, 0, 0, 0, 0, 0, 0, 0xF0, 0x3F}},
};

const oracle_type_t *oracle_type(mo_dtype_t dtype) {
    for (int i = 0; i < ORACLE_TYPE_COUNT; i++)
        if (oracle_types[i].dtype == dtype)
            return &oracle_types[i];
    return NULL;
}

int oracle_random_dims(random_t *random, int64_t *dims, int elements) {
    static const int sizes[] = {1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 12, 16, 17, 24, 32, 35, 64, 100};
    int rank = one_in(random, 12) ? random_in(random, 0, ORACLE_RANK) : random_in(random, 1, 5);
    int order[ORACLE_RANK];
    random_order(random, order, rank);
    for (int i = 0; i < rank; i++) {
        int size = sizes[random_in(random, 0, rank > 6 ? 5 : sizeof sizes / sizeof sizes[0] - 1)];
        size = size > elements ? random_in(random, 1, elements) : size;
        elements /= size;
        dims[order[i]] = one_in(random, 150) ? 0 : size;
    }
    return rank;
}

static int64_t block_of(const oracle_t *oracle, int dim) {
    int64_t block = 1;
    for (int b = 0; b < oracle->block_count; b++)
        block *= oracle->block_dim[b] == dim ? oracle->block_size[b] : 1;
    return block;
}

static int64_t inner_size(const oracle_t *oracle) {
    int64_t size = 1;
    for (int b = 0; b < oracle->block_count; b++)
        size *= oracle->block_size[b];
    return size;
}

#define ADD(...)                                                                                   \
    (at += snprintf(at, (size_t)(oracle->text + sizeof oracle->text - at), __VA_ARGS__))

static void write_text(oracle_t *oracle) {
    char *at = oracle->text;
    ADD("%s:%s", oracle->type->name, oracle->rank ? "" : "scalar");
    for (int d = 0; d < oracle->rank; d++)
        ADD("%s%" PRId64, d ? "x" : "", oracle->dims[d]);
    for (int i = 0; i < oracle->rank; i++)
        ADD("%s%c", i ? "" : ":",
            (block_of(oracle, oracle->order[i]) > 1 ? 'A' : 'a') + oracle->order[i]);
    for (int b = 0; b < oracle->block_count; b++)
        ADD("%d%c", oracle->block_size[b], 'a' + oracle->block_dim[b]);
    for (int d = 0; d < oracle->rank && oracle->strided; d++)
        ADD("%s%" PRId64, d ? "," : ":strides=", oracle->strides[d]);
    for (int d = 0; d < oracle->rank; d++)
        ADD("%s%" PRId64 "+%" PRId64, d ? "," : ":pad=", oracle->before[d], oracle->after[d]);
    if (oracle->filled)
        ADD(":fill=%s", oracle->type->fill_text);
}

void oracle_finish(oracle_t *oracle) {
    int64_t lowest = 0, highest = 0, position[ORACLE_RANK] = {0};
    bool empty = false;
    oracle->origin = 0;
    for (int d = 0; d < oracle->rank; d++)
        empty |= oracle->dims[d] == 0;
    /* An offset is a sum with a term for each dim, so each dim is walked alone. */
    for (int d = 0; d < oracle->rank && !empty; d++) {
        int64_t low = 0, high = 0;
        for (position[d] = 0; position[d] < oracle->padded[d]; position[d]++) {
            const int64_t offset = oracle_position_offset(oracle, position);
            low = offset < low ? offset : low;
            high = offset > high ? offset : high;
        }
        position[d] = 0;
        lowest += low;
        highest += high;
    }
    oracle->origin = -lowest;
    oracle->span = empty ? 0 : highest - lowest + 1;
    oracle->size = (size_t)(oracle->span * oracle->type->bits + 7) / 8;
    write_text(oracle);
}

static void draw_padding(random_t *random, oracle_t *oracle) {
    static const int block_sizes[] = {2, 2, 3, 4, 4, 8, 8, 16, 16, 32};
    int blocks = oracle->rank == 0 || one_in(random, 3) ? 0 : random_in(random, 1, 3);
    for (int b = 0; b < blocks; b++) {
        int size = block_sizes[random_in(random, 0, 9)];
        if (inner_size(oracle) * size > 256)
            break;
        oracle->block_dim[b] = random_in(random, 0, oracle->rank - 1);
        oracle->block_size[oracle->block_count++] = size;
    }
    for (int halos = oracle->rank && one_in(random, 3) ? 2 : 0; halos > 0; halos--) {
        int d = random_in(random, 0, oracle->rank - 1);
        oracle->before[d] = one_in(random, 4) ? block_of(oracle, d) % 17 : random_in(random, 0, 2);
        oracle->after[d] = random_in(random, 0, 2);
    }
    oracle->filled = one_in(random, 2);
}

oracle_t oracle_random(random_t *random, const oracle_type_t *type, int rank, const int64_t *dims) {
    for (;;) {
        oracle_t oracle = {.rank = rank, .strided = rank > 0 && one_in(random, 4)};
        oracle.type = type ? type : &oracle_types[random_in(random, 0, ORACLE_TYPE_COUNT - 1)];
        random_order(random, oracle.order, rank);
        for (int d = 0, row_major = one_in(random, 3); d < rank && row_major; d++)
            oracle.order[d] = d;
        draw_padding(random, &oracle);
        int64_t stride = inner_size(&oracle), elements = 1, positions = 1;
        for (int i = rank - 1; i >= 0; i--) {
            int d = oracle.order[i];
            int64_t block = block_of(&oracle, d);
            int64_t steps = (oracle.before[d] + dims[d] + oracle.after[d] + block - 1) / block;
            oracle.dims[d] = dims[d];
            oracle.padded[d] = steps * block;
            stride += oracle.strided && one_in(random, 3) ? random_in(random, 1, 3) : 0;
            oracle.strides[d] = oracle.strided && one_in(random, 4) ? -stride : stride;
            stride *= steps ? steps : 1;
            elements *= dims[d] ? dims[d] : 1;
            positions *= steps ? steps * block : 1;
        }
        if (positions <= 4 * elements + 2000) { /* or the naive walks take too long */
            oracle_finish(&oracle);
            return oracle;
        }
    }
}

bool oracle_next(int rank, const int64_t *limits, int64_t *index) {
    for (int d = rank - 1; d >= 0; d--) {
        if (++index[d] < limits[d])
            return true;
        index[d] = 0;
    }
    return false;
}

oracle_kind_t oracle_kind(const oracle_t *oracle, const int64_t *position) {
    bool halo = false, tail = false;
    for (int d = 0; d < oracle->rank; d++) {
        halo |=
            position[d] < oracle->before[d] || position[d] >= oracle->before[d] + oracle->dims[d];
        tail |= position[d] >= oracle->before[d] + oracle->dims[d] + oracle->after[d];
    }
    return tail ? ORACLE_TAIL : halo ? ORACLE_HALO : ORACLE_DATA;
}

int64_t oracle_position_offset(const oracle_t *oracle, const int64_t *position) {
    int64_t offset = oracle->origin, stride = 1, left[ORACLE_RANK];
    for (int d = 0; d < oracle->rank; d++)
        left[d] = position[d];
    for (int b = oracle->block_count - 1; b >= 0; b--) {
        const int d = oracle->block_dim[b], size = oracle->block_size[b];
        offset += left[d] % size * stride;
        left[d] /= size;
        stride *= size;
    }
    for (int d = 0; d < oracle->rank; d++)
        offset += left[d] * oracle->strides[d];
    return offset;
}

int64_t oracle_offset(const oracle_t *oracle, const int64_t *index) {
    int64_t position[ORACLE_RANK];
    for (int d = 0; d < oracle->rank; d++)
        position[d] = index[d] + oracle->before[d];
    return oracle_position_offset(oracle, position);
}

void oracle_get(const oracle_type_t *type, const uint8_t *bytes, int64_t offset, uint8_t *element) {
    if (type->bits == 4)
        element[0] = offset % 2 ? bytes[offset / 2] / 16 : bytes[offset / 2] % 16;
    else
        memcpy(element, bytes + offset * type->bits / 8, (size_t)type->bits / 8);
}

void oracle_put(const oracle_type_t *type, uint8_t *bytes, int64_t offset, const uint8_t *element) {
    uint8_t *at = bytes + offset * type->bits / 8;
    if (type->bits == 4)
        *at = (uint8_t)(offset % 2 ? *at % 16 + element[0] * 16 : *at / 16 * 16 + element[0]);
    else
        memcpy(at, element, (size_t)type->bits / 8);
}

int64_t oracle_pad(const oracle_t *oracle, uint8_t *bytes) {
    static const uint8_t zero[16];
    int64_t count = 0, position[ORACLE_RANK] = {0};
    for (bool more = oracle->size; more;
         more = oracle_next(oracle->rank, oracle->padded, position)) {
        oracle_kind_t kind = oracle_kind(oracle, position);
        if (kind == ORACLE_DATA)
            continue;
        oracle_put(oracle->type, bytes, oracle_position_offset(oracle, position),
                   kind == ORACLE_HALO && oracle->filled ? oracle->type->fill : zero);
        count++;
    }
    if (oracle->type->bits == 4 && oracle->span % 2) {
        oracle_put(oracle->type, bytes, oracle->span, zero);
        count++;
    }
    return count;
}
