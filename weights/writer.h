/* What a writer holds. writer.c has the calls that declare and commit, put.c those that put, and
 * shards.c decides which files there are. */
#ifndef MO_WEIGHTS_WRITER_H
#define MO_WEIGHTS_WRITER_H

#include "outline.h"
#include "output.h"

typedef enum { MO_DECLARING, MO_PUTTING, MO_COMMITTED } mo_stage_t;

/* A file that goes beside the model, such as config.json. Without bytes, it is to be removed. */
typedef struct {
    const void *bytes;
    size_t size;
} mo_small_file_t;

struct mo_weights_writer {
    const char *path;   /* of the model as one file, even if it turns out to have shards */
    const char *folder; /* NULL unless the model is saved as a folder */
    bool has_made_folder;
    unsigned flags;
    uint64_t max_shard_size;
    mo_stream_t *stream; /* The writer holds a reference to the stream. */
    mo_outline_t outline;
    mo_table_t small_files; /* The items are mo_small_file_t. */
    mo_output_t output;
    size_t first_shard; /* its index among the output's files, which the other shards follow */
    mo_store_t heads;   /* holds the files' headers */
    mo_stage_t stage;
};

mo_status_t mo_require_stage(const mo_weights_writer_t *writer, mo_stage_t latest);

/* As mo_weights_writer_add_file, but the bytes must last as long as the writer. */
mo_status_t mo_add_small_file(mo_weights_writer_t *writer, const char *name, mo_small_file_t file);

/* Gives the output its files, with their heads and sizes, and each tensor its shard and offset. It
 * writes nothing. */
mo_status_t mo_lay_out_files(mo_weights_writer_t *writer);

/* Ends the declarations, unless that has been done. */
mo_status_t mo_start_putting(mo_weights_writer_t *writer);

/* Forgets all that was put. A sync that has failed may have lost data, and would not say so again.
 */
void mo_start_again(mo_weights_writer_t *writer);

#endif
