/* Diffusion on a grid whose rows are split between MPI's ranks. Each maps only its own rows of a
 * weights file, packs them, and exchanges edges with its neighbours straight from the packed
 * layout.
 *
 *     mpicc stencil.c $(pkg-config --cflags --libs memobj-weights)
 *     mpiexec -n 4 ./a.out grid.gguf */
#include <memobj/memobj.h>
#include <memobj/mpi.h>
#include <memobj/weights.h>

#include <stdlib.h>

enum { ROWS = 67, COLUMNS = 40, CHANNELS = 5, LANES = 8, STEPS = 20 };

static const int64_t grid_dims[] = {ROWS, CHANNELS, COLUMNS};

static mo_status_t rows_of(memory_t **view, const memory_t *grid, int64_t first, int64_t rows) {
    return mo_memory_slice(view, grid, (int64_t[]){first, 0, 0},
                           (int64_t[]){rows, CHANNELS, COLUMNS});
}

static mo_status_t save_grid(const char *path) {
    memory_t *grid = NULL;
    MO_RETURN_ON_ERROR(mo_memory_create_from_text(&grid, "f32", 3, grid_dims, NULL, 0));
    for (int i = 0; i < ROWS * CHANNELS * COLUMNS; i++)
        ((float *)mo_memory_get_data_handle(grid))[i] = (float)(i * 37 % 101);
    MO_RETURN_ON_ERROR(mo_weights_save(path, 1, (const char *[]){"grid"}, &grid, NULL));
    mo_memory_release(grid);
    return MO_OK;
}

static mo_status_t map_rows(memory_t **shard, const char *path, int64_t first, int64_t rows) {
    mo_weights_t *weights = NULL;
    mo_desc_t *desc = NULL;
    MO_RETURN_ON_ERROR(
        mo_desc_create(&desc, MO_F32, 3, (int64_t[]){rows, CHANNELS, COLUMNS}, NULL));
    MO_RETURN_ON_ERROR(mo_weights_open(&weights, path, 0));
    const mo_weights_entry_t *entry = mo_weights_find(weights, "grid");
    MO_RETURN_ON_ERROR(mo_memory_from_file(shard, desc, entry->path,
                                           entry->offset + (uint64_t)first * (entry->size / ROWS),
                                           MO_FILE_READ_ONLY, 0));
    mo_weights_release(weights);
    mo_desc_release(desc);
    return MO_OK;
}

/* The halo is the zeros left and right of the grid, so the loop has no edge cases. */
static mo_status_t diffuse(memory_t *to, const memory_t *from, int64_t rows) {
    const int64_t pitch = mo_desc_strides(mo_memory_desc(from))[0];
    const float *in = mo_memory_get_data_handle(from);
    float *out = mo_memory_get_data_handle(to);
    for (int64_t row = 1; row <= rows; row++)
        for (int64_t at = row * pitch + LANES; at < (row + 1) * pitch - LANES; at++)
            out[at] =
                (in[at] + in[at - pitch] + in[at + pitch] + in[at - LANES] + in[at + LANES]) / 5;
    return mo_memory_check(to, NULL);
}

static int64_t first_row(int rank, int ranks) {
    return (int64_t)ROWS * rank / ranks;
}

/* Gives this rank's rows after all steps. Around them lies a row of each neighbour's. */
static mo_status_t simulate(memory_t **result, const char *path, int rank, int ranks) {
    const int64_t rows = first_row(rank + 1, ranks) - first_row(rank, ranks);
    const int above = rank ? rank - 1 : MPI_PROC_NULL,
              below = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;
    memory_t *grids[2], *shard = NULL;
    for (int i = 0; i < 2; i++)
        MO_RETURN_ON_ERROR(mo_memory_create_from_text(&grids[i], "f32:aBc8b:pad=0+0,0+0,1+1", 3,
                                                      (int64_t[]){rows + 2, CHANNELS, COLUMNS},
                                                      NULL, MO_ZERO_DATA));
    MO_RETURN_ON_ERROR(map_rows(&shard, path, first_row(rank, ranks), rows));
    MO_RETURN_ON_ERROR(mo_reorder_region(grids[0], (int64_t[]){1, 0, 0}, shard, NULL,
                                         mo_desc_dims(mo_memory_desc(shard)), NULL));
    MPI_Datatype edges[4];
    for (int i = 0; i < 4; i++)
        MO_RETURN_ON_ERROR(
            mo_mpi_type_create(&edges[i], mo_memory_desc(grids[0]),
                               (int64_t[MO_MAX_RANK]){i < 2 ? i : rows + i - 2, 0, 0},
                               (int64_t[MO_MAX_RANK]){1, CHANNELS, COLUMNS}));
    for (int step = 0; step < STEPS; step++) {
        void *now = mo_memory_get_data_handle(grids[step % 2]);
        MPI_Sendrecv(now, 1, edges[1], above, 0, now, 1, edges[3], below, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        MPI_Sendrecv(now, 1, edges[2], below, 0, now, 1, edges[0], above, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        MO_RETURN_ON_ERROR(diffuse(grids[!(step % 2)], grids[step % 2], rows));
    }
    for (int i = 0; i < 4; i++)
        MPI_Type_free(&edges[i]);
    MO_RETURN_ON_ERROR(rows_of(result, grids[STEPS % 2], 1, rows));
    mo_memory_release(grids[0]);
    mo_memory_release(grids[1]);
    mo_memory_release(shard);
    return MO_OK;
}

/* The parts arrive packed, and land in a plain grid. */
static mo_status_t gather_and_compare(bool *differs, const char *path, const memory_t *own,
                                      int ranks) {
    memory_t *whole = NULL, *alone = NULL, *part = NULL;
    MO_RETURN_ON_ERROR(mo_memory_create_from_text(&whole, "f32", 3, grid_dims, NULL, MO_ZERO_DATA));
    MO_RETURN_ON_ERROR(simulate(&alone, path, 0, 1));
    for (int rank = 0; rank < ranks; rank++) {
        MO_RETURN_ON_ERROR(rows_of(&part, whole, first_row(rank, ranks),
                                   first_row(rank + 1, ranks) - first_row(rank, ranks)));
        MO_RETURN_ON_ERROR(rank ? mo_mpi_recv(&part, rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
                                : mo_reorder(part, own, NULL, NULL));
        mo_memory_release(part);
    }
    mo_comparison_t result = {.struct_size = sizeof result};
    MO_RETURN_ON_ERROR(mo_memory_compare(whole, alone, 0, 0, &result, NULL));
    printf("%d ranks: %d values differ from one process's\n", ranks, (int)result.differing);
    mo_memory_release(whole);
    mo_memory_release(alone);
    *differs = result.differing > 0;
    return MO_OK;
}

static mo_status_t run(bool *differs, const char *path) {
    int rank = 0, ranks = 1;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (rank == 0)
        MO_RETURN_ON_ERROR(save_grid(path));
    MPI_Barrier(MPI_COMM_WORLD);
    memory_t *own = NULL;
    MO_RETURN_ON_ERROR(simulate(&own, path, rank, ranks));
    MO_RETURN_ON_ERROR(rank ? mo_mpi_send(own, 0, 1, MPI_COMM_WORLD)
                            : gather_and_compare(differs, path, own, ranks));
    mo_memory_release(own);
    return MO_OK;
}

int main(int argc, char **argv) {
    bool differs = false;
    MPI_Init(&argc, &argv);
    if (run(&differs, argc > 1 ? argv[1] : "grid.gguf") != MO_OK) {
        fprintf(stderr, "%s\n", mo_last_error());
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    MPI_Finalize();
    return differs;
}
