/* Adopting parts of a borrowed buffer among its views, against a model of who can reach what. */
#include "support/fixtures.h"
#include "support/random.h"

#include <stdatomic.h>

enum { CELLS = 16, THREADS = 3, HOLDERS = 4, STEPS = 24 };

/* The model: for each byte, how many holders can reach it and which adoption has it. Holders are
 * counted before the library is asked for one, and uncounted before it is told to let go. */
typedef struct {
    int first, count;
    atomic_int releases;
    bool accepted;
} part_t;

typedef struct {
    mo_memory_t *memory;
    struct DLManagedTensorVersioned *export;
    int first, count;
} holder_t;

static uint8_t bytes[CELLS];
static atomic_int reach[CELLS];
static _Atomic(part_t *) adopter[CELLS];
static part_t parts[THREADS][STEPS];
static holder_t holders[THREADS][HOLDERS];

static void note_release(void *handle, void *context) {
    part_t *part = context;
    EXPECT(handle == bytes + part->first && part->releases++ == 0, "released twice");
    for (int i = 0; i < part->count; i++)
        EXPECT(reach[part->first + i] == 0, "byte %d is released within reach", part->first + i);
}

static void count_reach(const holder_t *holder, int change) {
    for (int i = 0; i < holder->count; i++)
        reach[holder->first + i] += change;
}

static void drop(holder_t *holder) {
    count_reach(holder, -1);
    mo_memory_release(holder->memory);
    mo_dlpack_release(holder->export);
    *holder = (holder_t){0};
}

static holder_t slice_of(random_t *random, const holder_t *parent) {
    holder_t view = {
        .count = random_in(random, 1, one_in(random, 2) ? parent->count : (parent->count + 3) / 4)};
    const int skipped = random_in(random, 0, parent->count - view.count);
    view.first = parent->first + skipped;
    count_reach(&view, 1);
    OK(mo_memory_slice(&view.memory, parent->memory, DIMS(skipped), DIMS(view.count)));
    return view;
}

static void adopt(const holder_t *holder, part_t *part, bool alone) {
    bool taken = false;
    for (int i = 0; i < holder->count; i++)
        taken |= adopter[holder->first + i] != NULL;
    *part = (part_t){holder->first, holder->count, 0, false};
    const mo_buffer_t buffer = {bytes + part->first, (size_t)part->count, note_release, part};
    part->accepted = mo_memory_set_data_handle(holder->memory, &buffer, 0) == MO_OK;
    EXPECT(part->accepted ? !taken : strstr(mo_last_error(), "twice") && (taken || !alone), "%s",
           mo_last_error());
    for (int i = 0; part->accepted && i < part->count; i++)
        EXPECT(!atomic_exchange(&adopter[part->first + i], part), "a byte is adopted twice");
}

static void check_ownership(const holder_t *holder, bool alone) {
    const part_t *part = adopter[holder->first];
    const bool adopted = part && adopter[holder->first + holder->count - 1] == part;
    const mo_ownership_t ownership = mo_memory_ownership(holder->memory);
    EXPECT(adopted ? ownership == MO_OWNERSHIP_ADOPTED
                   : ownership == MO_OWNERSHIP_BORROWED || !alone,
           "%d bytes from %d are %s", holder->count, holder->first, mo_ownership_name(ownership));
}

typedef struct {
    uint64_t seed;
    int threads;
} round_t;

static void walk(int index, void *argument) {
    const round_t *round = argument;
    random_t random = {round->seed * THREADS + (uint64_t)index};
    holder_t *own = holders[index];
    for (int step = 0; step < STEPS; step++) {
        holder_t *holder = &own[random_in(&random, 0, HOLDERS - 1)],
                 *other = &own[random_in(&random, 0, HOLDERS - 1)];
        const int choice = random_in(&random, 0, 7);
        if (!holder->memory || choice == 0) {
            drop(holder);
        } else if (choice <= 3) {
            const holder_t view = slice_of(&random, holder);
            drop(other);
            *other = view;
        } else if (choice <= 5) {
            adopt(holder, &parts[index][step], round->threads == 1);
        } else if (choice == 6) {
            OK(mo_memory_set_data_handle(
                holder->memory, BORROWED(bytes + holder->first, (size_t)holder->count), 0));
        } else if (other != holder) {
            drop(other);
            *other = (holder_t){.first = holder->first, .count = holder->count};
            count_reach(other, 1);
            OK(mo_memory_to_dlpack(&other->export, holder->memory, MO_EXPORT_BORROWED));
        }
        for (int i = 0; i < HOLDERS; i++)
            if (own[i].memory)
                check_ownership(&own[i], round->threads == 1);
    }
    for (int i = 0; i < HOLDERS; i++)
        drop(&own[i]);
}

TEST_EACH(adoption_among_views_follows_the_model, 4) {
    mo_tracking_set_enabled(_i / 2);
    int accepted = 0;
    for (round_t round = {0, _i % 2 ? THREADS : 1}; round.seed < (uint64_t)scaled_down(1500);
         round.seed++) {
        random_t random = {round.seed};
        holder_t whole = {borrow("u8:16", bytes, 0), NULL, 0, CELLS};
        count_reach(&whole, 1);
        for (int i = 0; i < round.threads * HOLDERS; i++)
            holders[i / HOLDERS][i % HOLDERS] = slice_of(&random, &whole);
        drop(&holders[0][0]);
        holders[0][0] = whole;
        run_threads(round.threads, walk, &round);
        for (int i = 0; i < THREADS * STEPS; i++) {
            part_t *part = &parts[i / STEPS][i % STEPS];
            EXPECT(part->releases == part->accepted, "seed %d: %d releases", (int)round.seed,
                   part->releases);
            accepted += part->accepted;
            *part = (part_t){0};
        }
        for (int i = 0; i < CELLS; i++)
            adopter[i] = NULL;
    }
    ck_assert_int_gt(accepted, scaled_down(1500));
}

static void count_release(void *handle, void *releases) {
    (void)handle;
    ++*(int *)releases;
}

typedef struct {
    mo_memory_t *parent, *halves[2];
    int releases[2];
} halves_t;

static halves_t make_halves(void) {
    halves_t made = {.parent = borrow("u8:16", bytes, 0)};
    for (int i = 0; i < 2; i++)
        OK(mo_memory_slice(&made.halves[i], made.parent, DIMS(8 * (int64_t)i), DIMS(8)));
    return made;
}

static void adopt_half(int index, void *argument) {
    halves_t *made = argument;
    const mo_buffer_t own = {bytes + (ptrdiff_t)8 * index, 8, count_release,
                             &made->releases[index]};
    OK(mo_memory_set_data_handle(made->halves[index], &own, 0));
}

TEST(two_halves_adopt_on_two_threads) {
    for (int turn = 0; turn < scaled_down(500); turn++) {
        halves_t made = make_halves();
        run_threads(2, adopt_half, &made);
        RELEASE(made.halves[0], made.halves[1]);
        EXPECT(made.releases[0] + made.releases[1] == 0, "the parent can still reach them");
        RELEASE(made.parent);
        EXPECT(made.releases[0] == 1 && made.releases[1] == 1, "turn %d", turn);
    }
}

TEST(one_half_adopts_and_the_rest_stays_borrowed) {
    halves_t made = make_halves();
    struct DLManagedTensorVersioned *export = NULL;
    adopt_half(0, &made);
    ck_assert_int_eq(mo_memory_ownership(made.halves[0]), MO_OWNERSHIP_ADOPTED);
    ck_assert_int_eq(mo_memory_ownership(made.halves[1]), MO_OWNERSHIP_BORROWED);
    ck_assert_int_eq(mo_memory_ownership(made.parent), MO_OWNERSHIP_BORROWED);
    FAILS(MO_INVALID_ARGUMENT, "is borrowed", mo_memory_to_dlpack(&export, made.parent, 0));
    RELEASE(made.parent, made.halves[0], made.halves[1]);
    ck_assert_int_eq(made.releases[0], 1);
}

/* The last holder is the half that adopted, the other half, or their parent. */
TEST_EACH(detaching_keeps_adopted_bytes_alive, 3) {
    halves_t made = make_halves();
    mo_memory_t *all[] = {made.halves[0], made.halves[1], made.parent};
    mo_buffer_t buffer;
    adopt_half(0, &made);
    RELEASE(all[(_i + 1) % 3], all[(_i + 2) % 3]);
    OK(mo_memory_detach(all[_i], &buffer));
    RELEASE(all[_i]);
    ck_assert_int_eq(made.releases[0], _i == 1);
    ck_assert((buffer.release == count_release) == (_i == 0) && !buffer.release == (_i == 1));
    mo_buffer_release(&buffer);
    ck_assert_int_eq(made.releases[0], 1);
}

TEST(borrowing_around_an_adopted_buffer_keeps_it) {
    int releases = 0;
    mo_memory_t *memory = NULL;
    OK(try_wrap(&memory, "u8:8", &(mo_buffer_t){bytes + 4, 8, count_release, &releases}, 0));
    OK(mo_memory_set_data_handle(memory, BORROWED(bytes, 8), 0));
    ck_assert(releases == 0 && mo_memory_ownership(memory) == MO_OWNERSHIP_BORROWED);
    OK(mo_memory_set_data_handle(memory, BORROWED((uint8_t[8]){0}, 8), 0));
    ck_assert_int_eq(releases, 1);
    RELEASE(memory);
}

TEST(a_refused_adoption_among_views_leaves_the_bytes_free) {
    int releases = 0;
    uint8_t dirty[4] = {1, 2, 3, 4};
    const mo_buffer_t buffer = {dirty, 4, count_release, &releases};
    mo_memory_t *memory = borrow("u8:3:A4a", dirty, MO_TRUST_PADDING), *view = NULL;
    OK(mo_memory_slice(&view, memory, DIMS(0), DIMS(3)));
    FAILS(MO_DIRTY_PADDING, "dirty", mo_memory_set_data_handle(memory, &buffer, MO_VERIFY_PADDING));
    ck_assert_int_eq(mo_memory_ownership(view), MO_OWNERSHIP_BORROWED);
    OK(mo_memory_set_data_handle(memory, &buffer, 0));
    RELEASE(memory, view);
    ck_assert_int_eq(releases, 1);
}
