/* <memobj/mpi.h> against the oracle's offsets, and between ranks. The argument names the test. */
#include "support/fixtures.h"
#include "support/oracle.h"

#include <memobj/mpi.h>

static int rank;

/* What MPI packs must be the region's elements in row-major order. */
static void check_datatypes(void) {
    random_t random = {101};
    int packed_types = 0;
    for (int trial = 0; trial < 6000; trial++) {
        int64_t dims[ORACLE_RANK], index[ORACLE_RANK] = {0}, count = 1;
        int64_t start[MO_MAX_RANK] = {0}, size[MO_MAX_RANK] = {0};
        const int dim_count = oracle_random_dims(&random, dims, 500);
        const oracle_t layout = oracle_random(&random, NULL, dim_count, dims);
        for (int d = 0; d < dim_count; d++) {
            start[d] = trial % 3 ? random_in(&random, 0, (int)dims[d] / 2) : 0;
            count *= size[d] =
                trial % 3 ? random_in(&random, dims[d] > 0, (int)(dims[d] - start[d])) : dims[d];
        }
        mo_desc_t *desc = parse(layout.text);
        MPI_Datatype type;
        const mo_status_t status = mo_mpi_type_create(&type, desc, start, size);
        const int bits = mo_dtype_bits(mo_desc_dtype(desc)), bytes = (int)count * bits / 8;
        mo_desc_release(desc);
        if (status == MO_UNSUPPORTED && bits == 4)
            continue;
        OK(status);
        uint8_t *source = scratch(0, layout.size + 1), *expected = scratch(1, (size_t)bytes + 1),
                *got = scratch(2, (size_t)bytes + 1), element[16];
        random_bytes(&random, source, layout.size);
        for (int64_t i = 0; i < count; i++, oracle_next(dim_count, size, index)) {
            int64_t at[ORACLE_RANK];
            for (int d = 0; d < dim_count; d++)
                at[d] = start[d] + index[d];
            oracle_get(layout.type, source, oracle_offset(&layout, at), element);
            oracle_put(layout.type, expected, i, element);
        }
        int position = 0;
        MPI_Pack(source, 1, type, got, bytes, &position, MPI_COMM_SELF);
        EXPECT(position == bytes && same_bytes(got, expected, (size_t)bytes), "%s", layout.text);
        packed_types += bits == 4 && count;
        MPI_Type_free(&type);
    }
    ck_assert_int_gt(packed_types, 10);
}

static mo_memory_t *numbered(const char *text) {
    mo_memory_t *memory = create(text), *values = create("f32:6x64");
    for (int i = 0; i < 6 * 64; i++)
        ((float *)mo_memory_get_data_handle(values))[i] = (float)(i % 13 - 6);
    OK(mo_reorder(memory, values, NULL, NULL));
    RELEASE(values);
    return memory;
}

static void expect_numbered(mo_memory_t *memory, const char *sent) {
    mo_memory_t *expected = numbered(sent);
    mo_comparison_t result = {.struct_size = sizeof result};
    OK(mo_memory_compare(memory, expected, 0, 0, &result, NULL));
    OK(mo_memory_verify_padding(memory, NULL));
    EXPECT(!result.differing, "%s", sent);
    RELEASE(memory, expected);
}

static void check_objects(void) {
    static const char *const pairs[][2] = {{"bf16:6x64:BA4a5b", "bf16:6x64:ba:pad=1+1,0+2:fill=3"},
                                           {"f32:6x64:strides=-200,2", NULL},
                                           {"s4:6x64:BA4a16b2a", "s4:6x64:BA4a16b2a"},
                                           {"s4:6x64", "s4:6x64:BA4a16b"},
                                           {"q4_0:6x64", "q4_0:6x64:strides=96,1"},
                                           {"c64:6x64:Ab4a", NULL}};
    for (int i = 0; i < 2 * COUNT(pairs); i++) {
        const char *sent = pairs[i / 2][0], *wanted = pairs[i / 2][1];
        mo_memory_t *memory = rank == 1 ? numbered(sent) : wanted ? create(wanted) : NULL;
        MPI_Status status = {0};
        if (i % 2)
            OK(mo_mpi_bcast(&memory, 1, MPI_COMM_WORLD));
        for (int to = 0; i % 2 == 0 && rank == 1 && to < 4; to++)
            OK(mo_mpi_send(memory, to == 1 ? MPI_PROC_NULL : to, 7, MPI_COMM_WORLD));
        if (i % 2 == 0 && rank != 1) {
            OK(mo_mpi_recv(&memory, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status));
            ck_assert(status.MPI_SOURCE == 1 && status.MPI_TAG == 7);
        }
        expect_numbered(memory, sent);
    }
}

/* Rank 0 gets a new object, rank 2 has one of the same scheme in another layout, and rank 3 one
 * that must requantise. */
static void check_scaled_objects(void) {
    mo_memory_t *values = numbered("f32:6x64"),
                *expected = create_scaled("u4:6x64:BA2a16b",
                                          SCHEME(MO_SCALES_MINMAX, DIMS(1, 32), MO_F16, MO_U8));
    OK(mo_reorder(expected, values, NULL, NULL));
    for (int turn = 0; turn < 2; turn++) {
        mo_memory_t *memory =
            rank == 1   ? mo_memory_retain(expected)
            : rank == 0 ? NULL
                        : create_scaled("u4:6x64:ba", SCHEME(MO_SCALES_MINMAX, DIMS(1, 32),
                                                             rank == 2 ? MO_F16 : MO_F32, MO_U8));
        if (turn)
            OK(mo_mpi_bcast(&memory, 1, MPI_COMM_WORLD));
        for (int to = 0; !turn && rank == 1 && to < 4; to++)
            OK(mo_mpi_send(memory, to == 1 ? MPI_PROC_NULL : to, 7, MPI_COMM_WORLD));
        if (!turn && rank != 1)
            OK(mo_mpi_recv(&memory, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
                           MPI_STATUS_IGNORE));
        mo_comparison_t result = {.struct_size = sizeof result};
        OK(mo_memory_compare(memory, expected, rank == 3 ? 0.1 : 0, 0, &result, NULL));
        ck_assert(mo_memory_is_scaled(memory) && result.differing == 0);
        RELEASE(memory);
    }
    mo_memory_t *codes = create("u4:6x64:BA2a16b");
    for (int root = 0; root < 2; root++)
        FAILS(MO_INVALID_ARGUMENT,
              rank == root || (root && rank) ? "refused by a receiver"
                                             : "is scaled, but the other is not",
              mo_mpi_bcast(rank ? &codes : &expected, root, MPI_COMM_WORLD));
    RELEASE(values, expected, codes);
}

static void check_refusals(void) {
    mo_memory_t *memory = create_on(NULL, rank == 2 ? "f32:4x3" : "f32:3x4", MO_ZERO_DATA),
                *none = NULL;
    const char *cause = rank == 2
                            ? "f32:3x4 is sent, but the receiver's dims or type differ: f32:4x3"
                            : "refused by a receiver";
    FAILS(MO_INVALID_ARGUMENT, cause, mo_mpi_bcast(rank == 3 ? &none : &memory, 0, MPI_COMM_WORLD));
    ck_assert_ptr_null(none);
    if (rank % 2 == 0)
        FAILS(MO_INVALID_ARGUMENT, cause,
              rank ? mo_mpi_recv(&memory, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
                   : mo_mpi_send(memory, 2, 0, MPI_COMM_WORLD));
    FAILS(rank ? MO_IO_ERROR : MO_INVALID_ARGUMENT, rank ? "the sender has failed" : "NULL",
          mo_mpi_bcast(&none, 0, MPI_COMM_WORLD));
    mo_memory_t *tangled = create(rank == 1 ? "f32:3x3:strides=1,1" : "f32:3x3");
    FAILS(rank == 1 ? MO_NOT_WRITABLE : MO_INVALID_ARGUMENT, rank == 1 ? "overlap" : "refused",
          mo_mpi_bcast(&tangled, 0, MPI_COMM_WORLD));
    RELEASE(tangled);
    MPI_Datatype type;
    FAILS(MO_INVALID_ARGUMENT, "does not lie within",
          mo_mpi_type_create(&type, mo_memory_desc(memory), (int64_t[MO_MAX_RANK]){1, 1},
                             (int64_t[MO_MAX_RANK]){4, 4}));
    RELEASE(memory);
}

/* As it lies, and then element by element. */
static void check_past_2_gib(void) {
    const size_t size = 2200000001;
    mo_memory_t *memory = create(rank ? "u8:2200000001:pad=3+0" : "u8:2200000001"), *copy = NULL;
    uint8_t *bytes = mo_memory_get_data_handle(memory);
    if (rank == 0) {
        bytes[0] = bytes[1U << 31] = bytes[size - 1] = 9;
        for (int turn = 0; turn < 2; turn++)
            OK(mo_mpi_send(memory, 1, 0, MPI_COMM_WORLD));
    }
    for (int turn = 0; rank && turn < 2; turn++, RELEASE(copy), copy = memory, memory = NULL) {
        OK(mo_mpi_recv(&copy, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        ck_assert(element_at(copy, DIMS(0)) == 9 && element_at(copy, DIMS(1U << 31)) == 9 &&
                  element_at(copy, DIMS((int64_t)size - 1)) == 9);
    }
    RELEASE(memory);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    ck_assert(argc == 2);
    (*argv[1] == 'd'   ? check_datatypes
     : *argv[1] == 'o' ? check_objects
     : *argv[1] == 'r' ? check_refusals
     : *argv[1] == 's' ? check_scaled_objects
                       : check_past_2_gib)();
    return MPI_Finalize();
}
