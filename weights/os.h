/* This library's whole boundary to the operating system. */
#ifndef MO_WEIGHTS_OS_H
#define MO_WEIGHTS_OS_H

#include "store.h"
#include "table.h"

#include <memobj/file.h>

/* Returns the part of `path` after its last separator. */
const char *mo_file_name_in(const char *path);

/* A pattern may use *, ? and [], as in a shell. */
bool mo_name_matches(const char *name, const char *pattern);

typedef struct {
    bool exists, is_file, is_folder;
    uint64_t size;
    uint64_t volume, number; /* Two paths lead to the same file if both of these are equal. */
} mo_path_facts_t;

/* It follows links. A path that leads nowhere is no failure. */
mo_status_t mo_examine_path(mo_path_facts_t *facts, const char *path);

/* Below, a folder's path is empty or ends in a separator, so that a name can follow it. */

/* Adds the names in a folder to `names`, as texts in `store`. Each item is its own name. */
mo_status_t mo_list_folder(mo_table_t *names, mo_store_t *store, const char *folder);

mo_status_t mo_make_folder(const char *folder);
mo_status_t mo_rename_file(const char *from, const char *to);

/* These three do what they can, since nothing is lost if they fail. */
void mo_remove_file(const char *path);
void mo_remove_empty_folder(const char *folder);
void mo_sync_folder(const char *folder);

/* Maps a whole file as a vector of u8. */
mo_status_t mo_map_whole_file(mo_memory_t **out, const char *path, mo_file_mode_t mode);

/* Unmaps the pages that reading a header has touched, since the system maps their neighbours
 * too. */
void mo_forget_pages(const mo_memory_t *file);

/* A draft is a new file that replaces another in one step, when it is complete. */
typedef struct mo_draft mo_draft_t;

mo_status_t mo_draft_create(mo_draft_t **out, const char *path);
mo_status_t mo_draft_set_size(mo_draft_t *draft, uint64_t size);
mo_status_t mo_draft_write(mo_draft_t *draft, uint64_t offset, const void *bytes, size_t size);
mo_status_t mo_draft_read(mo_draft_t *draft, uint64_t offset, void *bytes, size_t size);

/* Starts sending what has been written to the disk, after waiting for what the previous call sent.
 * That leaves little for mo_draft_sync, which also reports any failure. Only Linux can do this. */
void mo_draft_write_back(mo_draft_t *draft);

/* Waits until the data is on the disk. */
mo_status_t mo_draft_sync(mo_draft_t *draft);

/* Puts the file in place. If `syncs`, it also waits until the new name is on the disk. */
mo_status_t mo_draft_commit(mo_draft_t *draft, bool syncs);

/* As mo_draft_commit, but the file gets another path in the same folder, and the old file stays. */
mo_status_t mo_draft_commit_as(mo_draft_t *draft, const char *path);

/* Frees the draft, and removes its file unless that was committed. NULL is fine. */
void mo_draft_release(mo_draft_t *draft);

#endif
