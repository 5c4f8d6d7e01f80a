/* Named items, in the order that they were added, which are found in constant time. */
#ifndef MO_WEIGHTS_TABLE_H
#define MO_WEIGHTS_TABLE_H

#include <memobj/status.h>

#include <stddef.h>
#include <stdint.h>

/* A model has at most this many tensors, and at most this many keys. */
enum { MO_MOST_NAMES = 1 << 21 };

typedef struct {
    const char *name; /* The name and the item both belong to the caller. */
    void *item;
} mo_named_t;

typedef struct {
    mo_named_t *items;
    size_t count, slot_count;
    uint32_t *slots; /* A slot holds an item's index plus one, or 0 if it is empty. */
    uint64_t seed;
} mo_table_t;

/* Refuses a name that is there already. `kind` is for the message. */
mo_status_t mo_table_add(mo_table_t *table, const char *name, void *item, const char *kind);

/* Undoes the last mo_table_add. */
void mo_table_remove_last(mo_table_t *table);

/* Returns NULL if no item has the name. */
void *mo_table_find(const mo_table_t *table, const char *name);

void mo_table_free(mo_table_t *table);

#endif
