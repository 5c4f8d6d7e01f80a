/* Mapped files and shared memory. */
#include "support/fixtures.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const float dirty[4] = {1, 2, 3, 9};

/* A file with no name, which holds `dirty` at the offset, and a path that opens it. */
static int make_file(uint64_t offset, char path[32]) {
    const int fd = fileno(tmpfile());
    ck_assert(pwrite(fd, dirty, sizeof dirty, (off_t)offset) == sizeof dirty);
    snprintf(path, 32, "/proc/self/fd/%d", fd);
    return fd;
}

static mo_status_t try_map(mo_memory_t **out, const char *text, const char *path, uint64_t offset,
                           mo_file_mode_t mode, unsigned flags) {
    mo_desc_t *desc = parse(text);
    const mo_status_t status = mo_memory_from_file(out, desc, path, offset, mode, flags);
    mo_desc_release(desc);
    return status;
}

static float last_in_file(int fd, uint64_t offset) {
    float value = -1;
    ck_assert(pread(fd, &value, 4, (off_t)offset + 12) == 4);
    return value;
}

static const uint64_t offsets[] = {0, 4, 4092, (UINT64_C(5) << 30) + 36};

TEST_EACH(each_mode_of_mapping_keeps_its_promise, COUNT(offsets)) {
    char path[32];
    const uint64_t offset = offsets[_i];
    const int fd = make_file(offset, path);
    mo_memory_t *private = NULL, *shared = NULL, *frozen = NULL, *view = NULL;
    FAILS(MO_DIRTY_PADDING, "index (3)",
          try_map(&frozen, "f32:3:A4a", path, offset, MO_FILE_READ_ONLY, 0));
    OK(try_map(&private, "f32:3:A4a", path, offset, MO_FILE_COPY_ON_WRITE, 0));
    ck_assert(element_at(private, DIMS(3)) == 0 && last_in_file(fd, offset) == 9);
    OK(try_map(&shared, "f32:3:A4a", path, offset, MO_FILE_SHARED, 0));
    ck_assert(last_in_file(fd, offset) == 0);
    OK(try_map(&frozen, "f32:3:A4a", path, offset, MO_FILE_READ_ONLY, 0));
    FAILS(MO_NOT_WRITABLE, "read-only", mo_memory_zero_pad(frozen, NULL));
    FAILS(MO_NOT_WRITABLE, "cannot say", mo_memory_detach(frozen, &(mo_buffer_t){0}));
    OK(mo_memory_fill(shared, 7, NULL));
    OK(mo_memory_slice(&view, frozen, DIMS(0), DIMS(3)));
    RELEASE(frozen, shared);
    close(fd);
    ck_assert(element_at(view, DIMS(2)) == 7 && element_at(private, DIMS(2)) == 3);
    const char *page = (char *)mo_memory_get_data_handle(view) + 15;
    RELEASE(view, private);
    int ends[2];
    ck_assert(pipe(ends) == 0 && write(ends[1], page, 1) < 0); /* it is no longer mapped */
}

TEST(unsuitable_files_are_refused) {
    char path[32], pipe_path[32];
    const int fd = make_file(0, path);
    int ends[2];
    ck_assert(pipe(ends) == 0);
    snprintf(pipe_path, sizeof pipe_path, "/proc/self/fd/%d", ends[0]);
    mo_memory_t *memory = NULL;
#define REFUSED(status, text, ...)                                                                 \
    FAILS(status, text, try_map(&memory, __VA_ARGS__, MO_FILE_READ_ONLY, 0))
    REFUSED(MO_INVALID_ARGUMENT, "holds 16 bytes, f32:4 needs 16 from offset 4", "f32:4", path, 4);
    REFUSED(MO_INVALID_ARGUMENT, "holds 16 bytes", "u8:1", path, UINT64_MAX);
    REFUSED(MO_INVALID_ARGUMENT, "offset 2 is not aligned", "f32:1", path, 2);
    REFUSED(MO_IO_ERROR, "cannot open /absent: No such file", "f32:1", "/absent", 0);
    REFUSED(MO_IO_ERROR, "not a regular file", "f32:1", "/", 0);
    REFUSED(MO_IO_ERROR, "not a regular file", "f32:1", pipe_path, 0);
    FAILS(MO_INVALID_ARGUMENT, "not a mode", try_map(&memory, "f32:1", path, 0, 0, 0));
    OK(try_map(&memory, "f32:0x3", path, 16, MO_FILE_SHARED, 0));
    const mo_desc_t *desc = mo_memory_desc(memory);
    mo_memory_t *other = NULL;
    FAILS(MO_IO_ERROR, "file descriptor -1",
          mo_memory_from_fd(&other, desc, -1, 0, MO_FILE_SHARED, 0));
    RELEASE(memory);
    close(fd);
}

TEST(another_process_opens_the_same_tensor) {
    mo_desc_t *desc = parse("u8:2x2:pad=1+1,1+1:fill=128");
    mo_memory_t *memory = NULL;
    int fd = -1, status = -1;
    OK(mo_memory_create_shared(&memory, &fd, desc, MO_ZERO_DATA));
    ck_assert_int_eq(mo_memory_ownership(memory), MO_OWNERSHIP_OWNED);
    struct stat file;
    ck_assert(fstat(fd, &file) == 0 && file.st_nlink == 0 && ftruncate(fd, 0) != 0);
    const pid_t child = fork();
    if (child == 0) {
        RELEASE(memory);
        _exit(mo_memory_from_fd(&memory, parse(text_of(desc)), fd, 0, MO_FILE_SHARED,
                                MO_VERIFY_PADDING) ||
              mo_memory_fill(memory, 5, NULL));
    }
    close(fd);
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    ck_assert(element_at(memory, DIMS(1, 1)) == 5 && element_at(memory, DIMS(2, 2)) == 128);
    RELEASE(memory);
    mo_desc_release(desc);
}
