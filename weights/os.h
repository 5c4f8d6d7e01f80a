/* This library's whole boundary to the operating system. */
#ifndef MO_WEIGHTS_OS_H
#define MO_WEIGHTS_OS_H

#include <memobj/file.h>

/* Returns the part of `path` after its last separator. */
const char *mo_file_name_in(const char *path);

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

/* Starts sending what has been written to the disk, after waiting for what the previous call sent.
 * That leaves little for mo_draft_sync, which also reports any failure. Only Linux can do this. */
void mo_draft_write_back(mo_draft_t *draft);

/* Waits until the data is on the disk. */
mo_status_t mo_draft_sync(mo_draft_t *draft);

/* Puts the file in place. If `syncs`, it also waits until the new name is on the disk. */
mo_status_t mo_draft_commit(mo_draft_t *draft, bool syncs);

/* Frees the draft, and removes its file unless that was committed. NULL is fine. */
void mo_draft_release(mo_draft_t *draft);

#endif
