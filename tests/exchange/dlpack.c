#include "support/devices.h"
#include "support/dlpack.h"
#include "support/oracle.h"

static float numbers[8] = {0, 1, 2, 3, 4, 5, 6, 7};

static mo_memory_t *import(struct DLManagedTensorVersioned *tensor) {
    mo_memory_t *memory = NULL;
    OK(mo_memory_from_dlpack(&memory, tensor, 0));
    return memory;
}

static struct DLManagedTensorVersioned *export(mo_memory_t *memory, unsigned flags) {
    struct DLManagedTensorVersioned *tensor = NULL;
    OK(mo_memory_to_dlpack(&tensor, memory, flags));
    return tensor;
}

TEST(an_import_honours_its_offset_and_deletes_once) {
    int deletions = 0;
    struct DLManagedTensorVersioned tensor =
        float_tensor(numbers, 1, (int64_t[]){4}, NULL, &deletions);
    tensor.tensor.byte_offset = 16;
    mo_memory_t *memory = import(&tensor), *view = NULL;
    SAME_BYTES(mo_memory_get_data_handle(memory), ((float[]){4, 5, 6, 7}), 16);
    ck_assert_int_eq(mo_memory_ownership(memory), MO_OWNERSHIP_ADOPTED);
    OK(mo_memory_slice(&view, memory, DIMS(1), DIMS(2)));
    RELEASE(memory);
    ck_assert_int_eq(deletions, 0);
    RELEASE(view);
    ck_assert_int_eq(deletions, 1);
}

TEST(pinned_and_managed_memory_goes_out_as_it_came) {
    enum { CUDA_HOST = 3, ROCM_HOST = 11, CUDA_MANAGED = 13 };
    static const int32_t types[] = {CUDA_HOST, ROCM_HOST, CUDA_MANAGED};
    for (int i = 0; i < COUNT(types); i++) {
        mo_device_t *pinned = NULL;
        OK(mo_device_open_pinned(&pinned, standin_device(i % 2)));
        mo_memory_t *own = create_on(types[i] == CUDA_MANAGED ? standin_device(0) : pinned, "f32:4",
                                     0),
                    *view = NULL;
        struct DLManagedTensorVersioned tensor =
            float_tensor(mo_memory_get_data_handle(own), 1, (int64_t[]){4}, NULL, NULL);
        tensor.tensor.device_type = types[i];
        tensor.tensor.device_id = types[i] == CUDA_MANAGED;
        mo_memory_t *memory = import(&tensor);
        OK(mo_memory_slice(&view, memory, DIMS(1), DIMS(2)));
        struct DLManagedTensorVersioned *back = export(view, 0), *ours = export(own, 0);
        ck_assert(back->tensor.device_type == types[i] &&
                  back->tensor.device_id == tensor.tensor.device_id);
        ck_assert(types[i] == CUDA_MANAGED || ours->tensor.device_type == types[i]);
        mo_dlpack_release(back);
        mo_dlpack_release(ours);
        RELEASE(view, memory, own);
        mo_device_release(pinned);
    }
}

TEST(every_kind_of_stride_is_imported) {
    mo_tracking_set_enabled(true); /* one array may well be imported twice */
    struct DLManagedTensorVersioned tensors[] = {
        float_tensor(NULL, 2, (int64_t[]){0, 3}, (int64_t[]){INT64_MAX, 1}, NULL),
        float_tensor(numbers, 2, (int64_t[]){2, 3}, NULL, NULL),
        float_tensor(numbers + 2, 2, (int64_t[]){2, 3}, (int64_t[]){3, -1}, NULL),
        float_tensor(numbers, 2, (int64_t[]){2, 3}, (int64_t[]){0, 2}, NULL),
        float_tensor(numbers + 7, 0, NULL, NULL, NULL),
        float_tensor(numbers, 1, (int64_t[]){2}, (int64_t[]){2}, NULL)};
    tensors[5].tensor.lanes = 2;
    mo_memory_t *got[COUNT(tensors)];
    for (int i = 0; i < COUNT(tensors); i++)
        got[i] = import(&tensors[i]);
    ck_assert_uint_eq(mo_desc_size(mo_memory_desc(got[0])), 0);
    ck_assert(element_at(got[1], DIMS(1, 2)) == 5);
    ck_assert(element_at(got[2], DIMS(0, 0)) == 2 && element_at(got[2], DIMS(1, 2)) == 3);
    ck_assert(element_at(got[3], DIMS(1, 2)) == 4 && element_at(got[4], NULL) == 7);
    ck_assert(element_at(got[5], DIMS(1, 1)) == 5);
    release_all(got, COUNT(got));
}

TEST(an_imported_descriptor_is_the_one_that_its_strides_make) {
    random_t random = {61};
    for (int trial = 0; trial < 5000; trial++) {
        int64_t dims[4], strides[4];
        const int rank = random_in(&random, 0, 4);
        for (int d = 0; d < rank; d++) {
            dims[d] = random_in(&random, !one_in(&random, 9), 3);
            strides[d] = (one_in(&random, 5) ? -1 : 1) * (INT64_C(1) << random_in(&random, 0, 5)) -
                         one_in(&random, 4);
        }
        static float room[1024];
        struct DLManagedTensorVersioned tensor =
            float_tensor(room + 512, rank, dims, strides, NULL);
        mo_memory_t *memory = import(&tensor);
        mo_desc_t *expected = NULL;
        OK(mo_desc_create_strided(&expected, MO_F32, rank, dims, strides));
        char text[MO_DESC_TEXT_SIZE];
        mo_desc_format(expected, text, sizeof text);
        const mo_desc_t *desc = mo_memory_desc(memory);
        EXPECT(strcmp(text_of(desc), text) == 0 && mo_desc_hash(desc) == mo_desc_hash(expected) &&
                   mo_desc_size(desc) == mo_desc_size(expected),
               "%s", text);
        int64_t first = 0;
        if (mo_desc_offset(expected, DIMS(0, 0, 0, 0), &first) == MO_OK)
            EXPECT((float *)mo_memory_get_data_handle(memory) + first == room + 512,
                   "the handle of %s", text);
        mo_memory_t *twin = borrow(text, room, 0);
        EXPECT(mo_memory_fill(memory, 1, NULL) == mo_memory_fill(twin, 1, NULL), "writing %s",
               text);
        mo_desc_release(expected);
        RELEASE(memory, twin);
    }
}

TEST(a_refused_tensor_is_still_the_callers) {
    int deletions = 0;
    mo_memory_t *memory = NULL;
    const struct DLManagedTensorVersioned good =
        float_tensor(numbers, 1, (int64_t[]){4}, NULL, &deletions);
    struct DLManagedTensorVersioned bad;
#define REFUSED(status, text, change)                                                              \
    FAILS(status, text, (bad = good, (change), mo_memory_from_dlpack(&memory, &bad, 0)))
    REFUSED(MO_UNSUPPORTED, "version 2.0", bad.major = 2);
    REFUSED(MO_UNSUPPORTED, "type 7 of 32 bits", bad.tensor.code = 7);
    REFUSED(MO_UNSUPPORTED, "0 lanes", bad.tensor.lanes = 0);
    REFUSED(MO_UNSUPPORTED, "device type 8", bad.tensor.device_type = 8);
    REFUSED(MO_UNSUPPORTED, "13 dims", bad.tensor.ndim = 13);
    REFUSED(MO_UNSUPPORTED, "pads each", (bad.tensor.bits = 4, bad.flags = 4));
    REFUSED(MO_INVALID_ARGUMENT, "shape is NULL", bad.tensor.shape = NULL);
    REFUSED(MO_INVALID_ARGUMENT, "negative", bad.tensor.shape = (int64_t[]){-1});
    REFUSED(MO_INVALID_ARGUMENT, "handle is NULL", bad.tensor.data = NULL);
    REFUSED(MO_INVALID_ARGUMENT, "not aligned", bad.tensor.byte_offset = 2);
    REFUSED(MO_INVALID_ARGUMENT, "outside memory", bad.tensor.byte_offset = UINT64_MAX - 3);
    REFUSED(MO_OVERFLOW, "too large", bad.tensor.strides = (int64_t[]){INT64_MIN});
    REFUSED(MO_OVERFLOW, "stride 0",
            (bad.tensor.lanes = 2, bad.tensor.strides = (int64_t[]){INT64_MAX}));
    REFUSED(MO_UNSUPPORTED, "odd nibble",
            (bad.tensor.code = 1, bad.tensor.bits = 4, bad.tensor.strides = (int64_t[]){-1}));
    ck_assert_int_eq(deletions, 0);
}

TEST(read_only_survives_a_slice_and_an_export) {
    struct DLManagedTensorVersioned tensor = float_tensor(numbers, 1, (int64_t[]){4}, NULL, NULL);
    tensor.flags = 1;
    mo_memory_t *memory = import(&tensor), *view = NULL, *values = create("f32:2");
    struct DLManagedTensor *legacy = NULL;
    OK(mo_memory_slice(&view, memory, DIMS(2), DIMS(2)));
    FAILS(MO_NOT_WRITABLE, "legacy", mo_memory_to_dlpack_legacy(&legacy, view, 0));
    struct DLManagedTensorVersioned *exported = export(view, 0),
                                    *copy = export(view, MO_EXPORT_COPY_IF_UNSAFE);
    ck_assert(exported->flags == 1 && copy->flags == 2 && copy->tensor.data != numbers + 2);
    SAME_BYTES(copy->tensor.data, numbers + 2, 8);
    mo_memory_t *again = import(exported);
    FAILS(MO_NOT_WRITABLE, "read-only", mo_reorder(again, values, NULL, NULL));
    mo_dlpack_release(copy);
    RELEASE(memory, view, values, again);
}

TEST(a_tensor_that_overlaps_itself_goes_out_read_only) {
    static const struct {
        const char *desc;
        bool overlaps;
    } views[] = {{"f32:3x4:strides=0,1", true},
                 {"f32:3x3:strides=1,1", true},
                 {"f32:1x4:strides=0,1", false},
                 {"f32:3x2:strides=2,3", false}};
    mo_memory_t *memory = create_on(NULL, "f32:12", MO_ZERO_DATA);
    const void *handle = mo_memory_get_data_handle(memory);
    for (int i = 0; i < COUNT(views); i++) {
        mo_desc_t *desc = parse(views[i].desc);
        mo_memory_t *view = NULL;
        OK(mo_memory_view(&view, memory, desc, 0, 0));
        struct DLManagedTensorVersioned *plain = export(view, 0),
                                        *safe = export(view, MO_EXPORT_COPY_IF_UNSAFE);
        EXPECT(plain->flags == views[i].overlaps && safe->flags == plain->flags, "%s",
               views[i].desc);
        struct DLManagedTensor *legacy = NULL; /* It has no flags, but is not refused. */
        OK(mo_memory_to_dlpack_legacy(&legacy, view, 0));
        ck_assert(plain->tensor.data == handle && safe->tensor.data == handle);
        mo_dlpack_release(plain);
        mo_dlpack_release(safe);
        mo_dlpack_release_legacy(legacy);
        RELEASE(view);
        mo_desc_release(desc);
    }
    RELEASE(memory);
}

TEST(an_export_outlives_its_object_and_its_binding) {
    mo_memory_t *memory = create("f32:2x3:pad=1+1,2+0:fill=9");
    OK(mo_memory_fill(memory, 4, NULL));
    const float *handle = mo_memory_get_data_handle(memory);
    struct DLManagedTensorVersioned *exported = export(memory, MO_EXPORT_COPY_IF_UNSAFE);
    struct DLManagedTensor *legacy = NULL;
    OK(mo_memory_to_dlpack_legacy(&legacy, memory, 0));
    OK(mo_memory_allocate(memory, 0));
    RELEASE(memory);
    ck_assert(exported->major == 1 && exported->flags == 0 && exported->tensor.data == handle + 7);
    SAME_BYTES(exported->tensor.shape, DIMS(2, 3), 16);
    SAME_BYTES(exported->tensor.strides, DIMS(5, 1), 16);
    exported->deleter(exported);
    OK(mo_memory_from_dlpack_legacy(&memory, legacy, 0));
    ck_assert(element_at(memory, DIMS(1, 2)) == 4);
    RELEASE(memory);
    ck_assert_uint_eq(mo_device_live_bytes(NULL), 0);
}

TEST(awkward_exports_need_their_flags) {
    struct DLManagedTensorVersioned *tensor = NULL;
    mo_memory_t *blocked = create("f32:2x17x5:aBc16b"),
                *reversed = borrow("f32:4:strides=-1", numbers, 0);
    mo_memory_t *nibbles = create("f4_e2m1:3x2"), *odd = create("u4:2:pad=1+0");
    FAILS(MO_UNSUPPORTED, "reorder it", mo_memory_to_dlpack(&tensor, blocked, 0));
    FAILS(MO_INVALID_ARGUMENT, "MO_EXPORT_BORROWED", mo_memory_to_dlpack(&tensor, reversed, 0));
    FAILS(MO_INVALID_ARGUMENT, "cannot be lanes",
          mo_memory_to_dlpack(&tensor, reversed, MO_EXPORT_BORROWED | MO_EXPORT_LANES));
    FAILS(MO_UNSUPPORTED, "odd nibble", mo_memory_to_dlpack(&tensor, odd, 0));
    tensor = export(blocked, MO_EXPORT_PHYSICAL);
    ck_assert_int_eq(tensor->tensor.ndim, 4);
    SAME_BYTES(tensor->tensor.shape, DIMS(2, 2, 5, 16), 32);
    SAME_BYTES(tensor->tensor.strides, DIMS(160, 80, 16, 1), 32);
    mo_dlpack_release(tensor);
    tensor = export(reversed, MO_EXPORT_BORROWED);
    ck_assert(tensor->tensor.data == numbers + 3 && tensor->tensor.strides[0] == -1);
    mo_dlpack_release(tensor);
    tensor = export(reversed, MO_EXPORT_COPY_IF_UNSAFE);
    SAME_BYTES(tensor->tensor.data, ((float[]){3, 2, 1, 0}), 16);
    mo_dlpack_release(tensor);
    tensor = export(nibbles, MO_EXPORT_LANES);
    ck_assert(tensor->tensor.ndim == 1 && tensor->tensor.lanes == 2 &&
              tensor->tensor.strides[0] == 1);
    mo_dlpack_release(tensor);
    RELEASE(blocked, reversed, nibbles, odd);
}

TEST(a_stride_that_is_never_stepped_needs_no_copy) {
    struct DLManagedTensorVersioned given =
        float_tensor(numbers, 2, (int64_t[]){1, 3}, (int64_t[]){-3, 1}, NULL);
    mo_memory_t *memory = import(&given);
    struct DLManagedTensorVersioned *tensor = export(memory, MO_EXPORT_COPY_IF_UNSAFE);
    ck_assert(tensor->tensor.data == numbers && tensor->tensor.strides[0] >= 0);
    mo_dlpack_release(tensor);
    RELEASE(memory);
}

TEST(nibbles_go_out_in_pairs) {
    mo_memory_t *even = create("f4_e2m1:4x32"), *odd = create("f4_e2m1:4x31");
    struct DLManagedTensorVersioned *tensor = export(even, MO_EXPORT_PAIRS);
    ck_assert(tensor->tensor.ndim == 2 && tensor->tensor.lanes == 2);
    SAME_BYTES(tensor->tensor.shape, DIMS(4, 16), 16);
    SAME_BYTES(tensor->tensor.strides, DIMS(16, 1), 16);
    mo_dlpack_release(tensor);
    FAILS(MO_INVALID_ARGUMENT, "", mo_memory_to_dlpack(&tensor, odd, MO_EXPORT_PAIRS));
    RELEASE(even, odd);
}

TEST_EACH(every_type_makes_the_round_trip, ORACLE_TYPE_COUNT) {
    char text[32];
    snprintf(text, sizeof text, "%s:2x4:ba", oracle_types[_i].name);
    mo_memory_t *memory = create(text), *again = import(export(memory, 0));
    ck_assert_str_eq(text_of(mo_memory_desc(again)), text);
    ck_assert_ptr_eq(mo_memory_get_data_handle(again), mo_memory_get_data_handle(memory));
    ck_assert_int_eq(mo_memory_ownership(again), MO_OWNERSHIP_OWNED); /* so no chain builds up */
    RELEASE(memory, again);
}

TEST_EACH_DEVICE(a_device_tensor_makes_the_round_trip) {
    static const int32_t types[DEVICE_COUNT] = {1, 1, 0, 4, 2, 10};
    mo_device_t *device = test_device(_i);
    mo_memory_t *parent = create_on(device, "f32:3x4", MO_ZERO_DATA), *row = NULL;
    struct DLManagedTensorVersioned *tensor = NULL;
    OK(mo_memory_slice(&row, parent, DIMS(1, 0), DIMS(1, 4)));
    if (!types[_i]) {
        FAILS(MO_UNSUPPORTED, "no number for the device", mo_memory_to_dlpack(&tensor, row, 0));
        RELEASE(parent, row);
        return;
    }
    tensor = export(row, 0);
    ck_assert(tensor->tensor.device_type == types[_i] || getenv("MEMOBJ_TEST_DEVICE"));
    ck_assert_uint_eq(tensor->tensor.byte_offset, mo_memory_byte_offset(row));
    struct DLManagedTensorVersioned foreign = *tensor;
    foreign.deleter = NULL;
    mo_memory_t *again = import(&foreign);
    OK(mo_memory_fill(again, 3, NULL));
    ck_assert(element_at(parent, DIMS(1, 0)) == 3 && element_at(parent, DIMS(0, 3)) == 0);
    ck_assert_ptr_eq(mo_memory_device(again), _i == 1 ? test_device(0) : device);
    RELEASE(parent, row, again, import(tensor));
    ck_assert_uint_eq(mo_device_live_bytes(device), 0);
}
