/* The file that is being saved, and the reports of its progress to the caller. */
#ifndef MO_WEIGHTS_OUTPUT_H
#define MO_WEIGHTS_OUTPUT_H

#include "os.h"

typedef struct {
    mo_draft_t *draft;
    bool syncs;
    mo_status_t (*progress)(uint64_t written, uint64_t total, void *context); /* may be NULL */
    void *progress_context;
    uint64_t total;      /* the size of the finished file */
    uint64_t written;    /* stays below `total`, even if tensors are put twice */
    uint64_t unreported; /* the bytes written since the last report */
} mo_output_t;

mo_status_t mo_output_start(mo_output_t *output, uint64_t total);
mo_status_t mo_output_write(mo_output_t *output, uint64_t offset, const void *bytes, size_t size);

/* Syncs the file, reports for the last time, and puts the file in place. */
mo_status_t mo_output_commit(mo_output_t *output);

#endif
