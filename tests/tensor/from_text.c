/* Objects made straight from descriptor text, and the macro that passes their failures on. */
#include "support/fixtures.h"

TEST(text_and_dims_make_a_padded_object) {
    mo_memory_t *owned = NULL, *adopted = NULL;
    OK(mo_memory_create_from_text(&owned, "u8:aB4b:pad=0+0,1+0:fill=7", 2, DIMS(1, 2), NULL,
                                  MO_ZERO_DATA));
    SAME_BYTES(mo_memory_get_data_handle(owned), "\7\0\0\0", 4);
    int releases = 0;
    const mo_buffer_t buffer = counted_buffer(4, &releases);
    FAILS(MO_INVALID_ARGUMENT, "u8:5",
          mo_memory_wrap_from_text(&adopted, "u8", 1, DIMS(5), NULL, &buffer, 0));
    OK(mo_memory_wrap_from_text(&adopted, "u8:A4a", 1, DIMS(3), NULL, &buffer, 0));
    SAME_BYTES(buffer.handle, "\xFF\xFF\xFF\0", 4);
    ck_assert_int_eq(releases, 0);
    RELEASE(owned, adopted);
    ck_assert_int_eq(releases, 1);
}

enum { ORIGIN_SIZE = 512 };

static void note_origin(const mo_live_object_t *object, void *origins) {
    char(*texts)[ORIGIN_SIZE] = origins;
    snprintf(texts[mo_desc_dims(object->desc)[0]], ORIGIN_SIZE, "%s", object->origin);
}

TEST(objects_from_text_are_tracked_to_their_own_call_sites) {
    mo_tracking_set_enabled(true);
    mo_memory_t *objects[4];
    char origins[4][ORIGIN_SIZE] = {""};
    OK(mo_memory_create_from_text(&objects[0], "u8:0", 0, NULL, NULL, 0));
    OK(mo_memory_create_from_text(&objects[1], "u8:1", 0, NULL, NULL, 0));
    OK(mo_memory_wrap_from_text(&objects[2], "u8:2", 0, NULL, NULL, NULL, 0));
    OK(mo_memory_wrap_from_text(&objects[3], "u8:3", 0, NULL, NULL, NULL, 0));
    OK(mo_tracking_list(note_origin, origins));
    /* A site inside the library would be the same for both calls of a pair. */
    ck_assert_str_ne(origins[0], origins[1]);
    ck_assert_str_ne(origins[2], origins[3]);
    release_all(objects, COUNT(objects));
}

static mo_status_t count_call(int *calls, mo_status_t status) {
    ++*calls;
    return status;
}

static mo_status_t call_twice(int *calls, mo_status_t status) {
    MO_RETURN_ON_ERROR(count_call(calls, status));
    MO_RETURN_ON_ERROR(count_call(calls, MO_OK));
    return MO_OK;
}

TEST(the_macro_returns_the_first_failure) {
    int calls = 0;
    ck_assert(call_twice(&calls, MO_IN_USE) == MO_IN_USE && calls == 1);
    ck_assert(call_twice(&calls, MO_OK) == MO_OK && calls == 3);
}
