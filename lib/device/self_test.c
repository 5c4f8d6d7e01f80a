#include "device/self_test.h"

#include "base/error.h"

#include <string.h>

enum { ROW = 16, ROWS = 4, HALF = ROW * ROWS, SIZE = 2 * HALF };

/* Uploads the first half of the buffer, fills the second half, and copies a corner of the first
 * into the second. */
static mo_status_t queue_round_trip(const mo_backend_t *backend, void *state, void *handle,
                                    uint8_t *sent, uint8_t *expected, uint8_t *got) {
    const mo_loop_t rows = {ROWS, ROW};
    for (size_t i = 0; i < SIZE; i++)
        expected[i] = i < HALF ? (sent[i] = (uint8_t)(i + 1)) : 0xA5;
    MO_TRY(backend->copy(
        state, NULL, &(mo_copy_t){MO_HOST_TO_DEVICE, {handle, 0, HALF}, {sent, 0, HALF}, HALF, 1}));
    mo_fill_t fill = {handle, HALF, HALF, .mask = 0xFF};
    memset(fill.pattern, 0xA5, sizeof fill.pattern);
    MO_TRY(backend->fill(state, NULL, &fill));
    MO_TRY(backend->copy(
        state, NULL,
        &(mo_copy_t){MO_DEVICE_TO_DEVICE, {handle, HALF, ROW}, {handle, 0, 8}, 5, ROWS}));
    fill = (mo_fill_t){handle, HALF + 8, 3, .mask = 0xFF, .loop_count = 1, .loops = &rows};
    const mo_status_t filled = backend->fill(state, NULL, &fill);
    for (size_t y = 0; y < ROWS; y++) {
        memcpy(expected + HALF + y * ROW, sent + y * 8, 5);
        memset(expected + HALF + y * ROW + 8, 0, filled == MO_OK ? 3 : 0);
    }
    if (filled != MO_OK && filled != MO_UNSUPPORTED)
        return filled;
    return backend->copy(
        state, NULL, &(mo_copy_t){MO_DEVICE_TO_HOST, {got, 0, SIZE}, {handle, 0, SIZE}, SIZE, 1});
}

mo_status_t mo_backend_self_test(const mo_backend_t *backend, void *state) {
    uint8_t sent[HALF], expected[SIZE], got[SIZE] = {0};
    mo_device_t device = {.backend = *backend, .state = state};
    void *handle = NULL;
    MO_TRY(backend->allocate(state, SIZE, &handle));
    const mo_status_t status = mo_device_finish(
        &device, NULL, queue_round_trip(backend, state, handle, sent, expected, got));
    backend->free(state, handle, SIZE);
    MO_TRY(status);
    if (memcmp(got, expected, SIZE) != 0)
        return MO_FAIL(MO_DEVICE_ERROR, "a round trip of %d bytes came back wrong", SIZE);
    return MO_OK;
}
