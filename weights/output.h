/* The files that are being saved, and the reports of their progress to the caller.
 *
 * One file replaces another by a single rename. A set of files cannot, so it takes four steps:
 *
 * 1. Each new file is finished and named NAME.memobj-new.
 * 2. Each old file is renamed NAME.memobj-old, starting with the one by which the model is opened.
 * 3. Each new file gets its name, ending with the one by which the model is opened.
 * 4. The old files are removed.
 *
 * A failure undoes these steps. A kill in steps 2 and 3 leaves a model that does not open, and all
 * the files of both, but never a model that mixes the two. */
#ifndef MO_WEIGHTS_OUTPUT_H
#define MO_WEIGHTS_OUTPUT_H

#include "os.h"

typedef struct {
    const char *path, *waiting_path;
    const void
        *head; /* The bytes that the file starts with, which are written when it is opened. */
    size_t head_size;
    uint64_t size;
    size_t unput;      /* how many of its tensors have not been put */
    mo_draft_t *draft; /* NULL before the file is opened, and once it waits */
    bool is_started;   /* The draft has its size and its head. */
    bool is_waiting;   /* The file is finished, and lies at `waiting_path`. */
} mo_new_file_t;

/* It starts as all zeros, but for the first four fields. */
typedef struct {
    bool is_set; /* Otherwise there is just one file. */
    bool syncs;
    mo_status_t (*progress)(uint64_t written, uint64_t total, void *context); /* may be NULL */
    void *progress_context;
    /* The items are mo_new_file_t. They are put in place from the last to the first. */
    mo_table_t files;
    /* The paths of the files that a set replaces or outdates, in the order of step 2. Each item is
     * the path that the file is moved to. */
    mo_table_t old_files;
    mo_store_t store;
    uint64_t total;      /* the size of the finished files */
    uint64_t written;    /* stays below `total`, even if tensors are put twice */
    uint64_t unreported; /* the bytes written since the last report */
} mo_output_t;

static inline mo_new_file_t *mo_new_file_at(const mo_output_t *output, size_t index) {
    return output->files.items[index].item;
}

/* The first adds a new file, and the second marks an old one for removal at the commit. Both copy
 * `path`, and take NULL to mean that making it ran out of memory. */
mo_status_t mo_output_add(mo_new_file_t **out, mo_output_t *output, const char *path);
mo_status_t mo_output_outdate(mo_output_t *output, const char *path);

/* Call this once every file has its head and its size. */
void mo_output_start(mo_output_t *output);

/* Lets the caller stop long work that writes nothing. */
mo_status_t mo_output_report(const mo_output_t *output);

mo_status_t mo_output_open(mo_output_t *output, mo_new_file_t *file);

/* Both of these need a file that is open. */
mo_status_t mo_output_write(mo_output_t *output, mo_new_file_t *file, uint64_t offset,
                            const void *bytes, size_t size);
mo_status_t mo_output_read(mo_new_file_t *file, uint64_t offset, void *bytes, size_t size);

/* Does step 1 for one file of a set, which closes it. */
mo_status_t mo_output_finish(mo_output_t *output, mo_new_file_t *file);

/* Syncs the files, reports for the last time, and puts them in place. */
mo_status_t mo_output_commit(mo_output_t *output);

/* Forgets every file, and removes those that were not committed. */
void mo_output_clear(mo_output_t *output);

#endif
