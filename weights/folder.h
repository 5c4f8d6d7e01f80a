/* The files of a model, as they are named in a folder. */
#ifndef MO_WEIGHTS_FOLDER_H
#define MO_WEIGHTS_FOLDER_H

#include "contents.h"

#define MO_INDEX_ENDING ".index.json"

/* A shard's name is the stem of the model's, this with its number from 1 and the count, and the
 * extension. */
#define MO_SHARD_NUMBERS "-%05" PRIu64 "-of-%05" PRIu64

/* Gives ".safetensors", ".gguf" or ".npy". */
const char *mo_extension_of(mo_weights_format_t format);

/* Gives 0 if the path has none of our extensions. */
mo_weights_format_t mo_format_by_extension(const char *path);

/* Each of these gives a folder's path that a name can follow, or NULL if memory runs out. */
const char *mo_as_folder(mo_store_t *store, const char *path);
const char *mo_folder_of(mo_store_t *store, const char *file);

/* Gives the path of the file by which the model in a folder is opened. */
mo_status_t mo_find_model(const char **path, mo_store_t *store, const char *folder);

/* Adds the paths of all the files that exist of the model at `path`, however it is sharded: the
 * file itself, its index, and its shards. A file by which the model is opened comes before the
 * others. Each item is its own path. */
mo_status_t mo_list_model_files(mo_table_t *paths, mo_store_t *store, const char *path,
                                mo_weights_format_t format);

#endif
