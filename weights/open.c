/* Finding and mapping the files of a model. */
#include "conventions.h"
#include "folder.h"
#include "notes.h"
#include "objects.h"
#include "os.h"
#include "readers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* `path` must be in the store. */
static mo_status_t map_file(mo_source_t *source, mo_weights_t *weights, const char *path) {
    mo_memory_t *file = NULL;
    TRY(mo_map_whole_file(&file, path,
                          weights->flags & MO_FILE_COPY_ON_WRITE ? MO_FILE_COPY_ON_WRITE
                                                                 : MO_FILE_READ_ONLY));
    return mo_add_file(source, weights, path, file);
}

/* Maps one of several files, which must have the model's own format. */
static mo_status_t map_part(mo_source_t *source, mo_weights_t *weights, const char *path) {
    mo_weights_format_t format;
    bool is_index = false;
    TRY(map_file(source, weights, path));
    TRY(mo_recognize(source, &format, &is_index));
    if (is_index || format != weights->format)
        return INVALID("it is not a %s file", mo_format_name(weights->format));
    return MO_OK;
}

static mo_status_t read_part(mo_weights_t *weights, const char *path, mo_split_t *split) {
    mo_source_t source;
    TRY(map_part(&source, weights, path));
    return mo_read_gguf(&source, split);
}

static mo_status_t read_shard(mo_weights_t *weights, const char *path, const mo_table_t *shard_of,
                              const char *name) {
    mo_source_t source;
    TRY(map_part(&source, weights, path));
    source.shard_of = shard_of;
    source.shard = name;
    return mo_read_safetensors(&source);
}

/* Only the name is judged, because a Hugging Face cache links each file to a folder elsewhere. */
static bool leaves_folder(const char *name) {
    if (!*name || *name == '/' || strpbrk(name, "\\:"))
        return true;
    for (const char *part = name; part; part = strchr(part, '/'), part += !!part)
        if (strncmp(part, "..", 2) == 0 && (part[2] == '/' || part[2] == '\0'))
            return true;
    return false;
}

static mo_status_t find_shard(const mo_mapped_file_t **file, const mo_source_t *index,
                              const mo_table_t *shard_of, const char *name, mo_bytes_t *path) {
    mo_weights_t *weights = index->weights;
    if (leaves_folder(name))
        return INVALID("the shard \"%.200s\" is outside the model's folder", name);
    path->size = 0;
    mo_bytes_add(path, index->path, (size_t)(mo_file_name_in(index->path) - index->path));
    mo_bytes_add(path, name, strlen(name) + 1);
    if (path->failed)
        return NO_MEMORY();
    if ((*file = mo_table_find(&weights->files, (char *)path->bytes)))
        return MO_OK;
    const char *kept = mo_store_text(&weights->store, path->bytes, path->size - 1);
    TRY(kept ? mo_blame(name, read_shard(weights, kept, shard_of, name)) : NO_MEMORY());
    *file = mo_table_find(&weights->files, kept);
    return MO_OK;
}

static mo_status_t read_shards(const mo_source_t *index) {
    mo_table_t shard_of = {0};
    mo_bytes_t path = {0};
    mo_status_t status = mo_read_index(index, &shard_of);
    for (size_t i = 0; i < shard_of.count && status == MO_OK; i++) {
        const mo_named_t listed = shard_of.items[i];
        const mo_mapped_file_t *file = NULL;
        status = find_shard(&file, index, &shard_of, listed.item, &path);
        const mo_stored_t *tensor = mo_table_find(&index->weights->tensors, listed.name);
        if (status == MO_OK && (!tensor || tensor->file != file))
            status =
                INVALID("\"%.200s\" is not in its shard, %.200s", listed.name, (char *)listed.item);
    }
    free(path.bytes);
    mo_table_free(&shard_of);
    return status;
}

static mo_memory_t *mapping_at(const mo_weights_t *weights, size_t index) {
    return ((const mo_mapped_file_t *)weights->files.items[index].item)->memory;
}

static void empty(mo_weights_t *weights) {
    for (size_t i = 0; i < weights->files.count; i++)
        mo_memory_release(mapping_at(weights, i));
    mo_table_free(&weights->files);
    mo_table_free(&weights->tensors);
    mo_table_free(&weights->metadata);
    mo_table_free(&weights->notes);
    mo_table_free(&weights->joined);
    mo_table_free(&weights->objects);
}

/* Opening any part of a split GGUF opens all of its parts, from the first on. */
static mo_status_t read_other_parts(mo_weights_t *weights, const char *path, mo_split_t own) {
    char ending[64];
    const size_t length = strlen(path),
                 size = (size_t)snprintf(ending, sizeof ending, MO_SHARD_NUMBERS ".gguf",
                                         own.number + 1, own.count);
    if (own.count > UINT16_MAX || own.number >= own.count || size > length ||
        strcmp(path + length - size, ending) != 0)
        return INVALID("it is part %" PRIu64 " of %" PRIu64
                       ", but its name does not end in %s, so the others cannot be found",
                       own.number + 1, own.count, ending);
    if (own.number)
        empty(weights);
    for (uint64_t number = !own.number; number < own.count; number++) {
        char *other = mo_store_text(&weights->store, path, length);
        mo_split_t split = {0};
        if (!other)
            return NO_MEMORY();
        snprintf(other + length - size, size + 1, MO_SHARD_NUMBERS ".gguf", number + 1, own.count);
        TRY(mo_blame(other, read_part(weights, other, &split)));
        if (split.number != number || split.count != own.count)
            return INVALID("%.400s says that it is part %" PRIu64 " of %" PRIu64, other,
                           split.number + 1, split.count);
    }
    if (own.tensors && own.tensors != weights->tensors.count)
        return INVALID("its parts hold %zu tensors, and should hold %" PRIu64,
                       weights->tensors.count, own.tensors);
    return MO_OK;
}

static mo_status_t read_files(const mo_source_t *first) {
    mo_weights_t *weights = first->weights;
    mo_split_t split = {0};
    bool is_index = false;
    TRY(mo_recognize(first, &weights->format, &is_index));
    if (!is_index)
        TRY(weights->format == MO_FORMAT_GGUF  ? mo_read_gguf(first, &split)
            : weights->format == MO_FORMAT_NPY ? mo_read_npy(first)
                                               : mo_read_safetensors(first));
    if (weights->is_in_memory && (is_index || split.count > 1))
        return FAIL(MO_UNSUPPORTED, "it is %s, whose other files can be found only by a path",
                    is_index ? "an index of shards" : "a part of a split GGUF");
    if (is_index)
        TRY(read_shards(first));
    if (split.count > 1)
        TRY(read_other_parts(weights, first->path, split));
    return mo_apply_notes(weights);
}

static mo_status_t read_config_file(mo_weights_t *weights, const char *folder) {
    const char *path =
        folder ? mo_store_format(&weights->store, "%s" MO_CONFIG_NAME, folder) : NULL;
    mo_path_facts_t facts;
    mo_memory_t *file = NULL;
    TRY(path ? mo_examine_path(&facts, path) : NO_MEMORY());
    if (!facts.exists)
        return MO_OK;
    weights->config.origin = path;
    TRY(mo_map_whole_file(&file, path, MO_FILE_READ_ONLY));
    const mo_status_t status =
        mo_read_config(&weights->config, &weights->store, mo_memory_get_data_handle(file),
                       mo_desc_size(mo_memory_desc(file)));
    mo_memory_release(file);
    if (status == MO_OK && !weights->config.text)
        weights->config.origin = NULL;
    return status;
}

/* A file that is opened by its own name may have nothing to do with the config beside it. So that
 * is read only if it is needed, and a mistake in it only keeps quantised tensors from being read.
 */
static mo_status_t read_config(mo_weights_t *weights) {
    const char *first = weights->files.items[0].name;
    const mo_metadata_t *own = mo_table_find(&weights->metadata, MO_CONFIG_KEY);
    mo_quant_config_t *config = &weights->config;
    mo_status_t status = MO_OK;
    if (own && !own->dtype && !own->is_array) {
        config->origin = first;
        status = mo_read_quant_config(config, &weights->store, mo_metadata_text(own, 0));
    } else if (weights->format == MO_FORMAT_SAFETENSORS && !weights->is_in_memory &&
               (weights->is_folder || mo_may_have_conventions(weights))) {
        status = read_config_file(weights, mo_folder_of(&weights->store, first));
    }
    if (status == MO_OK || status == MO_OUT_OF_MEMORY || !config->origin)
        return status;
    if (weights->is_folder)
        return mo_blame(config->origin, status);
    *config = (mo_quant_config_t){
        config->origin, .problem = mo_store_format(&weights->store, "%s", mo_last_error())};
    return config->problem ? MO_OK : NO_MEMORY();
}

/* A folder is opened as a whole checkpoint, so its tensors must agree with each other and with its
 * config. */
static mo_status_t find_objects(mo_weights_t *weights) {
    TRY(read_config(weights));
    TRY(mo_apply_conventions(weights));
    for (size_t i = 0; i < weights->joined.count && weights->is_folder; i++) {
        const mo_joined_t *joined = weights->joined.items[i].item;
        if (joined->problem_status == MO_INVALID_ARGUMENT)
            return INVALID("%s", joined->entry.problem);
    }
    return mo_list_objects(weights);
}

static mo_status_t read_path(mo_weights_t *weights, const char *path) {
    mo_path_facts_t facts;
    TRY(mo_blame(path, mo_examine_path(&facts, path)));
    weights->is_folder = facts.is_folder;
    const char *file = facts.is_folder ? mo_as_folder(&weights->store, path)
                                       : mo_store_format(&weights->store, "%s", path);
    if (!file)
        return NO_MEMORY();
    if (facts.is_folder)
        TRY(mo_blame(path, mo_find_model(&file, &weights->store, file)));
    mo_source_t source;
    TRY(mo_blame(file, map_file(&source, weights, file)));
    TRY(mo_blame(file, read_files(&source)));
    TRY(find_objects(weights));
    for (size_t i = 0; i < weights->files.count; i++)
        mo_forget_pages(mapping_at(weights, i));
    return MO_OK;
}

static mo_status_t read_memory(mo_weights_t *weights, const mo_memory_t *bytes) {
    const mo_desc_t *desc = mo_memory_desc(bytes);
    mo_device_t *cpu = NULL;
    TRY(mo_device_open(&cpu, "cpu"));
    const bool is_on_host = mo_memory_device(bytes) == cpu;
    mo_device_release(cpu);
    if (!is_on_host || mo_desc_dtype(desc) != MO_U8 || mo_desc_rank(desc) != 1 ||
        mo_desc_size(desc) != (uint64_t)mo_desc_element_count(desc) ||
        (mo_desc_size(desc) > 1 && mo_desc_strides(desc)[0] < 1))
        return INVALID("the bytes of a weights file must be a dense vector of u8 in host memory");
    const char *label = mo_memory_get_label(bytes),
               *name = mo_store_format(&weights->store, "%s", label && *label ? label : "memory");
    mo_memory_t *view = NULL;
    mo_source_t source;
    weights->is_in_memory = true;
    TRY(name ? mo_memory_view(&view, bytes, desc, 0, 0) : NO_MEMORY());
    TRY(mo_add_file(&source, weights, name, view));
    TRY(mo_blame(name, read_files(&source)));
    return find_objects(weights);
}

/* Either `path` or `bytes` is NULL. */
static mo_status_t open_weights(mo_weights_t **out, const char *path, const mo_memory_t *bytes,
                                unsigned flags) {
    const unsigned modes = MO_FILE_READ_ONLY | MO_FILE_COPY_ON_WRITE,
                   unknown = flags & ~(MO_TRUST_PADDING | (path ? modes : 0));
    if (unknown || (flags & modes) == modes)
        return INVALID("flags 0x%x do not apply to this call", unknown ? unknown : flags);
    mo_weights_t *weights = calloc(1, sizeof *weights);
    if (!weights)
        return NO_MEMORY();
    weights->flags = flags;
    const mo_status_t status = path ? read_path(weights, path) : read_memory(weights, bytes);
    if (status == MO_OK)
        *out = weights;
    else
        mo_weights_release(weights);
    return status;
}

mo_status_t mo_weights_open(mo_weights_t **out, const char *path, unsigned flags) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(path);
    return open_weights(out, path, NULL, flags);
}

mo_status_t mo_weights_open_memory(mo_weights_t **out, const mo_memory_t *bytes, unsigned flags) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(bytes);
    return open_weights(out, NULL, bytes, flags);
}

void mo_weights_release(mo_weights_t *weights) {
    if (!weights)
        return;
    empty(weights);
    mo_store_free(&weights->store);
    free(weights);
}
