#include "table.h"

#include "fail.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

static uint32_t *find_slot(const mo_table_t *table, const char *name) {
    uint64_t hash = table->seed;
    for (const char *at = name; *at; at++) {
        hash = (hash ^ (uint8_t)*at) * UINT64_C(0x9E3779B97F4A7C15);
        hash ^= hash >> 29;
    }
    for (;; hash++) {
        uint32_t *slot = &table->slots[hash & (table->slot_count - 1)];
        if (!*slot || strcmp(table->items[*slot - 1].name, name) == 0)
            return slot;
    }
}

/* The seed differs between runs, so that no file can be made to collide. */
static mo_status_t grow(mo_table_t *table) {
    const size_t slot_count = table->slot_count ? 4 * table->slot_count : 64;
    mo_named_t *items = realloc(table->items, slot_count / 2 * sizeof *items);
    table->items = items ? items : table->items;
    uint32_t *slots = items ? calloc(slot_count, sizeof *slots) : NULL;
    if (!slots)
        return NO_MEMORY();
    free(table->slots);
    *table = (mo_table_t){items, table->count, slot_count, slots,
                          (uintptr_t)slots ^ (uint64_t)time(NULL) << 32};
    for (size_t i = 0; i < table->count; i++)
        *find_slot(table, items[i].name) = (uint32_t)i + 1;
    return MO_OK;
}

mo_status_t mo_table_add(mo_table_t *table, const char *name, void *item, const char *kind) {
    if (table->count == MO_MOST_NAMES)
        return FAIL(MO_UNSUPPORTED, "there are more than the limit of %d %ss", MO_MOST_NAMES, kind);
    if (table->count == table->slot_count / 2)
        TRY(grow(table));
    uint32_t *slot = find_slot(table, name);
    if (*slot)
        return INVALID("the %s \"%.200s\" is a duplicate", kind, name);
    table->items[table->count++] = (mo_named_t){name, item};
    *slot = (uint32_t)table->count;
    return MO_OK;
}

/* No other name's search passes the newest name's slot, so emptying that slot hides none. */
void mo_table_remove_last(mo_table_t *table) {
    *find_slot(table, table->items[table->count - 1].name) = 0;
    table->count--;
}

void *mo_table_find(const mo_table_t *table, const char *name) {
    const uint32_t place = table->count && name ? *find_slot(table, name) : 0;
    return place ? table->items[place - 1].item : NULL;
}

void mo_table_free(mo_table_t *table) {
    free(table->items);
    free(table->slots);
    *table = (mo_table_t){0};
}
