/* MO_UNALIGNED through each call. The sanitized build also checks every access's alignment. */
#include "support/devices.h"
#include "support/dlpack.h"
#include "support/fixtures.h"

#include <unistd.h>

static const char padded[] = "f64:2x5:aB8b:pad=1+0,0+0:fill=7";
static const float values[4] = {1, 2, 3, 4};
static _Alignas(64) uint8_t space[512];

static void expect_tensor(const mo_memory_t *memory, double value) {
    ck_assert(element_at(memory, DIMS(0, 0)) == value && element_at(memory, DIMS(1, 4)) == value);
    ck_assert(element_at(memory, DIMS(-1, 2)) == 7 && element_at(memory, DIMS(1, 7)) == 0);
    OK(mo_memory_verify_padding(memory, NULL));
}

TEST_EACH_ISA(every_call_works_at_any_byte) {
    use_isa(_i);
    for (size_t skew = 1; skew < 8; skew++) {
        mo_memory_t *memory = NULL, *plain = create("f32:2x5"), *view = NULL, *aligned = NULL;
        memset(space, 0xFF, sizeof space);
        FAILS(MO_INVALID_ARGUMENT, "MO_UNALIGNED",
              try_wrap(&memory, padded, BORROWED(space + skew, 192), 0));
        memory = borrow(padded, space + skew, MO_UNALIGNED);
        ck_assert_uint_eq(mo_memory_alignment(memory), skew & -skew);
        OK(mo_memory_fill(memory, 3, NULL));
        expect_tensor(memory, 3);
        OK(mo_memory_set_element(memory, DIMS(1, 2), MO_F32, &(float){9}));
        OK(mo_memory_slice(&view, memory, DIMS(1, 0), DIMS(1, 5)));
        ck_assert(element_at(view, DIMS(0, 2)) == 9);
        OK(mo_reorder(plain, memory, NULL, NULL));
        ck_assert(element_at(plain, DIMS(1, 2)) == 9 && element_at(plain, DIMS(1, 3)) == 3);
        bool copied = false;
        OK(mo_memory_as_layout(&aligned, memory, mo_memory_desc(memory), 8, &copied, NULL));
        ck_assert(copied && element_at(aligned, DIMS(1, 2)) == 9);
        RELEASE(view, aligned);
        const mo_buffer_t other = {space + 256 + skew, 192, NULL, NULL};
        FAILS(MO_INVALID_ARGUMENT, "MO_UNALIGNED", mo_memory_set_data_handle(memory, &other, 0));
        OK(mo_memory_set_data_handle(memory, &other, MO_UNALIGNED | MO_ZERO_DATA));
        expect_tensor(memory, 0);
        ck_assert(space[skew - 1] == 0xFF && space[skew + 192] == 0xFF);
        RELEASE(memory, plain);
    }
}

TEST_EACH_DEVICE(a_misaligned_tensor_goes_to_a_device_and_back) {
    mo_device_t *device = test_device(_i);
    mo_memory_t *there = create_on(device, "f32:2x5:ba", 0);
    mo_memory_t *from = borrow(padded, space + 3, MO_UNALIGNED),
                *back = borrow(padded, space + 257, MO_UNALIGNED);
    OK(mo_memory_fill(from, 5, NULL));
    OK(mo_reorder(there, from, NULL, NULL));
    OK(mo_reorder(back, there, NULL, NULL));
    expect_tensor(back, 5);
    RELEASE(there, from, back);
}

TEST(a_file_is_mapped_from_any_byte) {
    const int fd = fileno(tmpfile());
    char path[32];
    ck_assert(pwrite(fd, values, sizeof values, 4094) == sizeof values);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    mo_desc_t *desc = parse("f32:4");
    mo_memory_t *by_name = NULL, *by_fd = NULL;
    FAILS(MO_INVALID_ARGUMENT, "MO_UNALIGNED",
          mo_memory_from_file(&by_name, desc, path, 4094, MO_FILE_READ_ONLY, 0));
    OK(mo_memory_from_file(&by_name, desc, path, 4094, MO_FILE_READ_ONLY, MO_UNALIGNED));
    OK(mo_memory_from_fd(&by_fd, desc, fd, 4094, MO_FILE_SHARED, MO_UNALIGNED));
    ck_assert(element_at(by_name, DIMS(3)) == 4);
    OK(mo_memory_fill(by_fd, 6, NULL));
    ck_assert(element_at(by_name, DIMS(0)) == 6);
    RELEASE(by_name, by_fd);
    mo_desc_release(desc);
}

TEST(a_misaligned_import_goes_out_only_as_a_copy) {
    struct DLManagedTensorVersioned given = float_tensor(memcpy(space + 2, values, sizeof values),
                                                         1, (int64_t[]){4}, NULL, NULL),
                                    *out = NULL;
    mo_memory_t *memory = NULL;
    FAILS(MO_INVALID_ARGUMENT, "MO_UNALIGNED", mo_memory_from_dlpack(&memory, &given, 0));
    OK(mo_memory_from_dlpack(&memory, &given, MO_UNALIGNED));
    FAILS(MO_UNSUPPORTED, "MO_EXPORT_COPY_IF_UNSAFE", mo_memory_to_dlpack(&out, memory, 0));
    OK(mo_memory_to_dlpack(&out, memory, MO_EXPORT_COPY_IF_UNSAFE));
    ck_assert_uint_eq((uintptr_t)out->tensor.data % 64, 0);
    SAME_BYTES(out->tensor.data, values, sizeof values);
    mo_dlpack_release(out);
    RELEASE(memory);
}
