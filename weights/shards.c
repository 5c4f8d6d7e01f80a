/* Sharing a model's tensors among files, and naming those as transformers and llama.cpp do. */
#include "folder.h"
#include "json.h"
#include "writer.h"

#include <stdlib.h>
#include <string.h>

/* A GGUF counts its parts in 16 bits. */
enum { MOST_SHARDS = UINT16_MAX };

/* Objects fill the shards in their order. One that is past the limit has a shard to itself. */
static size_t assign_shards(const mo_outline_t *outline, uint64_t most) {
    const size_t count = outline->tensors.count;
    size_t shard = 0;
    uint64_t used = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint64_t size = 0;
        do
            size += mo_declared_at(outline, end++)->stored.entry.size;
        while (end < count && mo_declared_at(outline, end)->continues_object);
        if (most && used && size && used + size > most) {
            shard++;
            used = 0;
        }
        used += size;
        for (size_t i = first; i < end; i++)
            mo_declared_at(outline, i)->shard = shard;
    }
    return shard + 1;
}

/* Gives the file a copy of `head`, and frees that. */
static mo_status_t set_head(mo_weights_writer_t *writer, mo_new_file_t *file, mo_bytes_t head,
                            mo_status_t status) {
    file->head = status == MO_OK && !head.failed
                     ? mo_store_text(&writer->heads, head.bytes, head.size)
                     : NULL;
    file->size = file->head_size = head.size;
    free(head.bytes);
    return status != MO_OK || file->head ? status : NO_MEMORY();
}

static mo_status_t lay_out_shard(mo_weights_writer_t *writer, mo_new_file_t *file,
                                 const mo_outline_t *outline) {
    mo_bytes_t header = {0};
    uint64_t data_size = 0;
    const mo_status_t status =
        outline->format == MO_FORMAT_GGUF  ? mo_lay_out_gguf(outline, &header, &data_size)
        : outline->format == MO_FORMAT_NPY ? mo_lay_out_npy(outline, &header, &data_size)
                                           : mo_lay_out_safetensors(outline, &header, &data_size);
    TRY(set_head(writer, file, header, status));
    file->size += data_size;
    file->unput = outline->tensors.count;
    return MO_OK;
}

static mo_status_t add_shards(mo_weights_writer_t *writer, size_t count) {
    const mo_outline_t *whole = &writer->outline;
    const char *extension = mo_extension_of(whole->format);
    const size_t stem = strlen(writer->path) -
                        (mo_ends_in_any_case(writer->path, extension) ? strlen(extension) : 0);
    for (size_t number = 0, next = 0; number < count; number++) {
        mo_new_file_t *file = NULL;
        TRY(mo_output_add(&file, &writer->output,
                          mo_store_format(&writer->heads, "%.*s" MO_SHARD_NUMBERS "%s", (int)stem,
                                          writer->path, (uint64_t)number + 1, (uint64_t)count,
                                          extension)));
        /* Laying out needs no search by name, so a shard's table is only a run of the items. */
        mo_outline_t shard = {whole->format,   {.items = whole->tensors.items + next},
                              whole->metadata, .shard = number,
                              count,           whole};
        for (; next < whole->tensors.count && mo_declared_at(whole, next)->shard == number; next++)
            shard.tensors.count++;
        TRY(lay_out_shard(writer, file, &shard));
    }
    return MO_OK;
}

#ifdef MO_HAVE_YAJL
static mo_status_t write_index(yajl_gen json, const void *context) {
    const mo_weights_writer_t *writer = context;
    mo_json_indent(json);
    yajl_gen_map_open(json);
    mo_json_add_text(json, "metadata");
    yajl_gen_map_open(json);
    mo_json_add_text(json, "total_size");
    yajl_gen_integer(json, (long long)writer->outline.size);
    yajl_gen_map_close(json);
    mo_json_add_text(json, "weight_map");
    yajl_gen_map_open(json);
    for (size_t i = 0; i < writer->outline.tensors.count; i++) {
        const mo_declared_t *tensor = mo_declared_at(&writer->outline, i);
        mo_json_add_text(json, tensor->stored.entry.name);
        mo_json_add_text(
            json, mo_file_name_in(
                      mo_new_file_at(&writer->output, writer->first_shard + tensor->shard)->path));
    }
    yajl_gen_map_close(json);
    yajl_gen_map_close(json);
    return MO_OK;
}
#endif

static mo_status_t lay_out_index(mo_weights_writer_t *writer, mo_new_file_t *file) {
    const char *name = mo_file_name_in(writer->path);
    if (!mo_is_utf8(name, strlen(name)) || strpbrk(name, "\\:"))
        return INVALID("an index names its shards in UTF-8, and without \\ or :");
    mo_bytes_t index = {0};
#ifdef MO_HAVE_YAJL
    mo_status_t status = mo_json_write(&index, write_index, writer);
#else
    mo_status_t status = NO_JSON();
#endif
    if (status == MO_OK && index.size > MO_MOST_JSON_BYTES)
        status = INVALID("the index would be past the limit of %d bytes", MO_MOST_JSON_BYTES);
    return set_head(writer, file, index, status);
}

/* The file by which the model is opened is added first, so that it is put in place last. */
static mo_status_t add_model(mo_weights_writer_t *writer) {
    const size_t count = assign_shards(&writer->outline, writer->max_shard_size);
    const bool has_index = count > 1 && writer->outline.format == MO_FORMAT_SAFETENSORS;
    mo_new_file_t *first = NULL;
    if (count > MOST_SHARDS)
        return INVALID("it would have %zu shards, and the limit is %d; allow larger ones", count,
                       MOST_SHARDS);
    writer->first_shard = has_index;
    if (count == 1) {
        TRY(mo_output_add(&first, &writer->output, writer->path));
        return lay_out_shard(writer, first, &writer->outline);
    }
    if (has_index)
        TRY(mo_output_add(&first, &writer->output,
                          mo_store_format(&writer->heads, "%s" MO_INDEX_ENDING, writer->path)));
    TRY(add_shards(writer, count));
    return has_index ? lay_out_index(writer, first) : MO_OK;
}

/* Files of the old model that the new one does not replace would be taken for a part of it. */
static mo_status_t outdate_old_model(mo_weights_writer_t *writer) {
    mo_table_t old = {0};
    mo_status_t status =
        mo_list_model_files(&old, &writer->heads, writer->path, writer->outline.format);
    for (size_t i = 0; i < old.count && status == MO_OK; i++)
        status = mo_output_outdate(&writer->output, old.items[i].name);
    mo_table_free(&old);
    return status;
}

static mo_status_t lay_out_set(mo_weights_writer_t *writer) {
    mo_output_clear(&writer->output);
    TRY(add_model(writer));
    TRY(outdate_old_model(writer));
    for (size_t i = 0; i < writer->small_files.count; i++) {
        const mo_small_file_t *small = writer->small_files.items[i].item;
        const char *path = mo_store_format(&writer->heads, "%s%s", writer->folder,
                                           writer->small_files.items[i].name);
        mo_new_file_t *file = NULL;
        TRY(mo_output_outdate(&writer->output, path));
        if (!small->bytes)
            continue;
        TRY(mo_output_add(&file, &writer->output, path));
        file->head = small->bytes;
        file->size = file->head_size = small->size;
    }
    return MO_OK;
}

mo_status_t mo_lay_out_files(mo_weights_writer_t *writer) {
    mo_store_free(&writer->heads);
    TRY(writer->output.is_set
            ? lay_out_set(writer)
            : lay_out_shard(writer, mo_new_file_at(&writer->output, 0), &writer->outline));
    mo_output_start(&writer->output);
    return MO_OK;
}
