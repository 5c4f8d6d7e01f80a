/* What the library does to the process's address space, and asks of its limits. */
#include "support/fixtures.h"

#include <sys/resource.h>
#include <unistd.h>

static int mappings_with_advice(void) {
    FILE *file = fopen("/proc/self/smaps", "r");
    char line[512];
    int count = 0;
    ck_assert_ptr_nonnull(file);
    while (fgets(line, sizeof line, file))
        count += strncmp(line, "VmFlags:", 8) == 0 && (strstr(line, " hg") || strstr(line, " nh"));
    fclose(file);
    return count;
}

static const char *skip_without_huge_pages(int turn) {
    return access("/sys/kernel/mm/transparent_hugepage", F_OK) ? "the kernel has no huge pages"
                                                               : skip_unless_native(turn);
}

TEST_UNLESS(advice_ends_with_its_buffer, 3, skip_without_huge_pages) {
    const int before = mappings_with_advice();
    if (_i == 1)
        mo_cpu_set_huge_pages(false);
    if (_i == 2)
        setenv("MEMOBJ_HUGE_PAGES", "0", true);
    for (int turn = 0; turn < 4; turn++) {
        mo_memory_t *memory =
            create_on(NULL, turn % 2 ? "u8:6291456" : "u8:25165825", MO_ZERO_DATA);
        ck_assert_int_eq(mappings_with_advice(), before + (_i == 0));
        RELEASE(memory);
        ck_assert_int_eq(mappings_with_advice(), before);
    }
}

static mo_status_t try_shared(const char *text) {
    mo_desc_t *desc = parse(text);
    mo_memory_t *memory = NULL;
    int fd = 0;
    const mo_status_t status = mo_memory_create_shared(&memory, &fd, desc, 0);
    ck_assert(status == MO_OK ? close(fd) == 0 : fd == -1 && !memory);
    RELEASE(memory);
    mo_desc_release(desc);
    return status;
}

TEST(shared_memory_past_the_limit_on_files_is_a_status) {
    struct rlimit limit;
    ck_assert(getrlimit(RLIMIT_FSIZE, &limit) == 0);
    limit.rlim_cur = 1 << 26;
    ck_assert(setrlimit(RLIMIT_FSIZE, &limit) == 0);
    OK(try_shared("u8:67108864"));
    FAILS(MO_OUT_OF_MEMORY, "ulimit -f", try_shared("u8:67108865"));
}

TEST_UNLESS(shared_memory_past_the_machines_is_refused, 1, skip_on_32_bits) {
    FAILS(MO_OUT_OF_MEMORY, "memory and swap", try_shared("u8:1024x1099511627776"));
}

static mo_memory_t *map(const char *text, int fd, uint64_t offset, mo_file_mode_t mode) {
    mo_desc_t *desc = parse(text);
    mo_memory_t *memory = NULL;
    OK(mo_memory_from_fd(&memory, desc, fd, offset, mode, 0));
    mo_desc_release(desc);
    return memory;
}

static const char *skip_without_room(int turn) {
    return skip_on_32_bits(turn) ? skip_on_32_bits(turn) : skip_unless_native(turn);
}

TEST_UNLESS(a_file_larger_than_memory_is_mapped_privately, 1, skip_without_room) {
    const int fd = fileno(tmpfile());
    ck_assert(ftruncate(fd, 200000000000) == 0);
    mo_memory_t *memory = map("u8:200000000000", fd, 0, MO_FILE_COPY_ON_WRITE);
    OK(mo_memory_set_element(memory, DIMS(199999999999), MO_U8, &(uint8_t){7}));
    ck_assert(element_at(memory, DIMS(199999999999)) == 7);
    RELEASE(memory);
}

static const mo_file_mode_t modes[] = {MO_FILE_SHARED, MO_FILE_READ_ONLY, MO_FILE_COPY_ON_WRITE};

TEST_EACH(one_mapping_is_transposed_into_another_of_the_file, 2 * COUNT(modes)) {
    enum { SIDE = 64, ALL = SIDE * SIDE };
    static int32_t values[ALL];
    const int fd = fileno(tmpfile());
    const uint64_t shift = _i % 2 ? 36 : 0;
    for (int i = 0; i < ALL; i++)
        values[i] = i;
    ck_assert(write(fd, values, sizeof values) == sizeof values && ftruncate(fd, 20000) == 0);
    mo_memory_t *src = map("s32:64x64", fd, 0, modes[_i / 2]),
                *dst = map("s32:64x64:ba", fd, shift, MO_FILE_SHARED);
    OK(mo_reorder(dst, src, NULL, NULL));
    ck_assert(pread(fd, values, sizeof values, (off_t)shift) == sizeof values);
    for (int i = 0; i < ALL; i++)
        EXPECT(values[i] == i % SIDE * SIDE + i / SIDE, "element %d", i);
    RELEASE(src, dst);
}
