#include "writer.h"

#include "folder.h"
#include "lookup.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_SIZE_OF_OPTIONS = SIZE_UP_TO(mo_weights_options_t, stream),
    FIRST_SIZE_OF_QUANT = SIZE_UP_TO(mo_quant_t, zero_points)
};

static mo_status_t choose_format(mo_weights_format_t *format, const char *path,
                                 const mo_weights_options_t *options) {
    const bool is_folder = options->flags & MO_SAVE_AS_FOLDER;
    *format = options->format ? options->format
              : is_folder     ? MO_FORMAT_SAFETENSORS
                              : mo_format_by_extension(path);
    if (!*format)
        return INVALID("its extension must be .safetensors, .gguf or .npy");
    if (*format < MO_FORMAT_SAFETENSORS || *format > MO_FORMAT_NPY)
        return INVALID("%d is not a format", (int)*format);
    if (*format == MO_FORMAT_NPY && (is_folder || options->max_shard_size))
        return INVALID("a .npy file has one tensor, so it has no shards and no folder");
    return MO_OK;
}

static mo_status_t check_flags(unsigned flags, unsigned known) {
    return flags & ~known ? INVALID("flags 0x%x do not apply to this call", flags & ~known) : MO_OK;
}

static mo_status_t choose_paths(mo_weights_writer_t *writer, const char *path) {
    mo_store_t *store = &writer->outline.store;
    if (!(writer->flags & MO_SAVE_AS_FOLDER))
        return (writer->path = mo_store_format(store, "%s", path)) ? MO_OK : NO_MEMORY();
    mo_path_facts_t facts;
    TRY(*path ? mo_examine_path(&facts, path) : INVALID("the path is empty"));
    if (facts.exists && !facts.is_folder)
        return FAIL(MO_IO_ERROR, "it is there already, and is not a folder; a file's extension "
                                 "must be .safetensors, .gguf or .npy");
    if ((writer->folder = mo_as_folder(store, path)))
        writer->path = mo_store_format(store, "%smodel%s", writer->folder,
                                       mo_extension_of(writer->outline.format));
    return writer->path ? MO_OK : NO_MEMORY();
}

static mo_status_t start(mo_weights_writer_t *writer, const char *path,
                         const mo_weights_options_t *given) {
    mo_weights_options_t options = {0};
    if (given)
        TRY(mo_weights_read_sized(&options, sizeof options, given, FIRST_SIZE_OF_OPTIONS));
    TRY(check_flags(writer->flags = options.flags,
                    MO_SAVE_KEEP_ORDER | MO_SAVE_NO_SYNC | MO_SAVE_AS_FOLDER));
    TRY(choose_format(&writer->outline.format, path, &options));
    TRY(choose_paths(writer, path));
    writer->stream = mo_stream_retain(options.stream);
    writer->max_shard_size = options.max_shard_size;
    for (size_t i = 0; i < options.metadata_count; i++) {
        REQUIRE(options.metadata);
        TRY(mo_outline_add_metadata(&writer->outline, options.metadata[i]));
    }
    writer->output =
        (mo_output_t){writer->folder || options.max_shard_size, !(options.flags & MO_SAVE_NO_SYNC),
                      options.progress, .progress_context = options.progress_context};
    if (writer->output.is_set)
        return MO_OK;
    /* A path that cannot be written is refused now, before any work. */
    mo_new_file_t *file = NULL;
    TRY(mo_output_add(&file, &writer->output, path));
    return mo_draft_create(&file->draft, path);
}

mo_status_t mo_weights_writer_create(mo_weights_writer_t **out, const char *path,
                                     const mo_weights_options_t *options) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(path);
    mo_weights_writer_t *writer = calloc(1, sizeof *writer);
    if (!writer)
        return NO_MEMORY();
    const mo_status_t status = mo_blame(path, start(writer, path, options));
    if (status == MO_OK)
        *out = writer;
    else
        mo_weights_writer_release(writer);
    return status;
}

mo_status_t mo_require_stage(const mo_weights_writer_t *writer, mo_stage_t latest) {
    REQUIRE(writer);
    if (writer->stage > latest)
        return INVALID(writer->stage == MO_COMMITTED
                           ? "the file is committed already"
                           : "every tensor must be declared before the first is put");
    return MO_OK;
}

mo_status_t mo_weights_writer_declare(mo_weights_writer_t *writer, const char *name,
                                      const mo_desc_t *desc, unsigned flags) {
    TRY(mo_require_stage(writer, MO_DECLARING));
    REQUIRE(name);
    REQUIRE(desc);
    TRY(check_flags(flags, MO_SAVE_KEEP_ORDER));
    return mo_blame(name, mo_outline_declare(&writer->outline, name, desc,
                                             (flags | writer->flags) & MO_SAVE_KEEP_ORDER));
}

/* A plan makes the checks that mo_memory_with_scales will make when the file is read. */
static mo_status_t check_scheme(const mo_desc_t *desc, mo_quant_t quant) {
    mo_quant_plan_t *plan = NULL;
    quant.flags = (quant.flags & ~(unsigned)MO_QUANTIZE) | MO_DEQUANTIZE;
    mo_desc_t *values = NULL;
    TRY(mo_desc_create(&values, MO_F32, mo_desc_rank(desc), mo_desc_dims(desc), NULL));
    const mo_status_t status = mo_quant_plan_create(&plan, values, desc, &quant);
    mo_quant_plan_release(plan);
    mo_desc_release(values);
    return status;
}

mo_status_t mo_weights_writer_declare_scaled(mo_weights_writer_t *writer, const char *name,
                                             const mo_desc_t *desc, const mo_quant_t *quant,
                                             unsigned flags) {
    TRY(mo_require_stage(writer, MO_DECLARING));
    REQUIRE(name);
    REQUIRE(desc);
    REQUIRE(quant);
    TRY(check_flags(flags, MO_SAVE_KEEP_ORDER));
    mo_quant_t ours;
    TRY(mo_weights_read_sized(&ours, sizeof ours, quant, FIRST_SIZE_OF_QUANT));
    TRY(mo_blame(name, check_scheme(desc, ours)));
    return mo_blame(name, mo_outline_declare_scaled(&writer->outline, name, desc, &ours,
                                                    (flags | writer->flags) & MO_SAVE_KEEP_ORDER));
}

mo_status_t mo_weights_writer_declare_like(mo_weights_writer_t *writer, const mo_weights_t *weights,
                                           const char *name) {
    const mo_stored_t *tensor = NULL;
    TRY(mo_require_stage(writer, MO_DECLARING));
    TRY(mo_find_stored(&tensor, weights, name));
    return mo_blame(name, mo_outline_declare_like(&writer->outline, tensor, weights->format));
}

mo_status_t mo_add_small_file(mo_weights_writer_t *writer, const char *name, mo_small_file_t file) {
    mo_store_t *store = &writer->outline.store;
    if (!writer->folder)
        return INVALID("only a folder has room for other files; save with MO_SAVE_AS_FOLDER");
    if (!*name || mo_file_name_in(name) != name || strcmp(name, ".") == 0 ||
        strcmp(name, "..") == 0)
        return INVALID("\"%.200s\" is not the name of a file in the folder", name);
    mo_small_file_t *kept = mo_store_take(store, 1, sizeof *kept);
    if (!kept || !(name = mo_store_format(store, "%s", name)))
        return NO_MEMORY();
    *kept = file;
    return mo_table_add(&writer->small_files, name, kept, "file name");
}

mo_status_t mo_weights_writer_add_file(mo_weights_writer_t *writer, const char *name,
                                       const void *bytes, size_t size) {
    TRY(mo_require_stage(writer, MO_DECLARING));
    REQUIRE(name);
    REQUIRE(bytes);
    const char *copy = mo_store_text(&writer->outline.store, bytes, size);
    return copy ? mo_add_small_file(writer, name, (mo_small_file_t){copy, size}) : NO_MEMORY();
}

static mo_status_t make_folder(mo_weights_writer_t *writer) {
    mo_path_facts_t facts;
    TRY(mo_examine_path(&facts, writer->folder));
    if (facts.exists)
        return MO_OK;
    TRY(mo_make_folder(writer->folder));
    writer->has_made_folder = true;
    return MO_OK;
}

mo_status_t mo_start_putting(mo_weights_writer_t *writer) {
    if (writer->stage != MO_DECLARING)
        return MO_OK;
    TRY(mo_blame(writer->path, mo_lay_out_files(writer)));
    if (writer->folder)
        TRY(mo_blame(writer->folder, make_folder(writer)));
    writer->stage = MO_PUTTING;
    return MO_OK;
}

void mo_start_again(mo_weights_writer_t *writer) {
    for (size_t i = 0; i < writer->outline.tensors.count; i++) {
        mo_declared_at(&writer->outline, i)->is_put = false;
        mo_declared_at(&writer->outline, i)->parts_end = 0;
    }
    writer->stage = MO_DECLARING;
}

mo_status_t mo_weights_writer_commit(mo_weights_writer_t *writer) {
    TRY(mo_require_stage(writer, MO_PUTTING));
    for (size_t i = 0; i < writer->outline.tensors.count; i++)
        if (!mo_declared_at(&writer->outline, i)->is_put)
            return INVALID("\"%.400s\" was declared, but has not been put whole",
                           writer->outline.tensors.items[i].name);
    TRY(mo_start_putting(writer));
    const mo_status_t status = mo_output_commit(&writer->output);
    if (status == MO_OK)
        writer->stage = MO_COMMITTED;
    else
        mo_start_again(writer);
    return mo_blame(writer->path, status);
}

void mo_weights_writer_release(mo_weights_writer_t *writer) {
    if (!writer)
        return;
    mo_output_clear(&writer->output);
    if (writer->has_made_folder && writer->stage != MO_COMMITTED)
        mo_remove_empty_folder(writer->folder);
    mo_table_free(&writer->small_files);
    mo_store_free(&writer->heads);
    mo_outline_free(&writer->outline);
    mo_stream_release(writer->stream);
    free(writer);
}

static mo_status_t declare_object(mo_weights_writer_t *writer, const char *name,
                                  const mo_memory_t *tensor) {
    const mo_desc_t *desc = mo_memory_desc(tensor);
    if (!mo_memory_is_scaled(tensor))
        return mo_weights_writer_declare(writer, name, desc, 0);
    if (writer->outline.format != MO_FORMAT_NPY) {
        mo_quant_t quant = {.struct_size = sizeof quant};
        TRY(mo_memory_get_quant(tensor, &quant));
        return mo_weights_writer_declare_scaled(writer, name, desc, &quant, 0);
    }
    mo_desc_t *values = NULL;
    TRY(mo_desc_create(&values, MO_F32, mo_desc_rank(desc), mo_desc_dims(desc), NULL));
    const mo_status_t status = mo_weights_writer_declare(writer, name, values, 0);
    mo_desc_release(values);
    return status;
}

static mo_status_t write_all(mo_weights_writer_t *writer, size_t count, const char *const *names,
                             mo_memory_t *const *tensors) {
    for (size_t i = 0; i < count; i++) {
        REQUIRE(names);
        REQUIRE(tensors);
        REQUIRE(tensors[i]);
        TRY(declare_object(writer, names[i], tensors[i]));
    }
    for (size_t i = 0; i < count; i++)
        TRY(mo_weights_writer_put(writer, names[i], tensors[i]));
    return mo_weights_writer_commit(writer);
}

mo_status_t mo_weights_save(const char *path, size_t count, const char *const *names,
                            mo_memory_t *const *tensors, const mo_weights_options_t *options) {
    mo_weights_writer_t *writer = NULL;
    TRY(mo_weights_writer_create(&writer, path, options));
    const mo_status_t status = write_all(writer, count, names, tensors);
    mo_weights_writer_release(writer);
    return status;
}
