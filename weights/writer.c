/* The calls that save. */
#include "lookup.h"
#include "outline.h"
#include "scaled.h"
#include "write_tensor.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_SIZE_OF_OPTIONS = SIZE_UP_TO(mo_weights_options_t, stream),
    FIRST_SIZE_OF_QUANT = SIZE_UP_TO(mo_quant_t, zero_points)
};

typedef enum { DECLARING, PUTTING, COMMITTED } stage_t;

struct mo_weights_writer {
    const char *path;
    unsigned flags;
    mo_stream_t *stream; /* The writer holds a reference to the stream. */
    mo_outline_t outline;
    mo_output_t output;
    stage_t stage;
    uint64_t data; /* The offset of the tensors' data, once the header is written. */
};

static mo_status_t choose_format(mo_weights_format_t *format, const char *path,
                                 mo_weights_format_t given) {
    static const char *const endings[] = {
        [MO_FORMAT_SAFETENSORS] = ".safetensors", ".gguf", ".npy"};
    for (*format = MO_FORMAT_SAFETENSORS; *format <= MO_FORMAT_NPY; ++*format)
        if (given ? given == *format : mo_ends_in_any_case(path, endings[*format]))
            return MO_OK;
    return given ? INVALID("%d is not a format", (int)given)
                 : INVALID("its extension must be .safetensors, .gguf or .npy");
}

static mo_status_t check_flags(unsigned flags, unsigned known) {
    return flags & ~known ? INVALID("flags 0x%x do not apply to this call", flags & ~known) : MO_OK;
}

static mo_status_t start(mo_weights_writer_t *writer, const char *path,
                         const mo_weights_options_t *given) {
    mo_weights_options_t options = {0};
    if (given)
        TRY(mo_weights_read_sized(&options, sizeof options, given, FIRST_SIZE_OF_OPTIONS));
    TRY(check_flags(writer->flags = options.flags, MO_SAVE_KEEP_ORDER | MO_SAVE_NO_SYNC));
    TRY(choose_format(&writer->outline.format, path, options.format));
    writer->stream = mo_stream_retain(options.stream);
    if (!(writer->path = mo_store_text(&writer->outline.store, path, strlen(path))))
        return NO_MEMORY();
    for (size_t i = 0; i < options.metadata_count; i++) {
        REQUIRE(options.metadata);
        TRY(mo_outline_add_metadata(&writer->outline, options.metadata[i]));
    }
    writer->output = (mo_output_t){.syncs = !(options.flags & MO_SAVE_NO_SYNC),
                                   .progress = options.progress,
                                   .progress_context = options.progress_context};
    return mo_draft_create(&writer->output.draft, path);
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

static mo_status_t require_stage(const mo_weights_writer_t *writer, stage_t latest) {
    REQUIRE(writer);
    if (writer->stage > latest)
        return INVALID(writer->stage == COMMITTED
                           ? "the file is committed already"
                           : "every tensor must be declared before the first is put");
    return MO_OK;
}

mo_status_t mo_weights_writer_declare(mo_weights_writer_t *writer, const char *name,
                                      const mo_desc_t *desc, unsigned flags) {
    TRY(require_stage(writer, DECLARING));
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
    TRY(require_stage(writer, DECLARING));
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
    TRY(require_stage(writer, DECLARING));
    TRY(mo_find_stored(&tensor, weights, name));
    return mo_blame(name, mo_outline_declare_like(&writer->outline, tensor, weights->format));
}

static mo_status_t write_header(mo_weights_writer_t *writer) {
    const mo_outline_t *outline = &writer->outline;
    mo_bytes_t header = {0};
    uint64_t data_size = 0;
    mo_status_t status =
        outline->format == MO_FORMAT_GGUF  ? mo_lay_out_gguf(outline, &header, &data_size)
        : outline->format == MO_FORMAT_NPY ? mo_lay_out_npy(outline, &header, &data_size)
                                           : mo_lay_out_safetensors(outline, &header, &data_size);
    if (status == MO_OK)
        status =
            header.failed ? NO_MEMORY() : mo_output_start(&writer->output, header.size + data_size);
    if (status == MO_OK)
        status = mo_output_write(&writer->output, 0, header.bytes, header.size);
    free(header.bytes);
    writer->data = header.size;
    writer->stage = status == MO_OK ? PUTTING : DECLARING;
    return mo_blame(writer->path, status);
}

static mo_status_t check_dims(const mo_desc_t *declared, const mo_desc_t *given) {
    const int rank = mo_desc_rank(declared);
    if (rank == mo_desc_rank(given) &&
        memcmp(mo_desc_dims(declared), mo_desc_dims(given), (size_t)rank * sizeof(int64_t)) == 0)
        return MO_OK;
    char texts[2][MO_DESC_TEXT_SIZE];
    mo_desc_format(declared, texts[0], sizeof texts[0]);
    mo_desc_format(given, texts[1], sizeof texts[1]);
    return INVALID("it was declared as %s, so its dims are not those of %s", texts[0], texts[1]);
}

static mo_status_t find_declared(mo_declared_t **out, const mo_weights_writer_t *writer,
                                 const char *name) {
    *out = mo_table_find(&writer->outline.tensors, name);
    return *out ? MO_OK : INVALID("\"%.400s\" was not declared", name);
}

static mo_status_t put(mo_weights_writer_t *writer, mo_declared_t *declared,
                       const mo_memory_t *tensor) {
    const char *name = declared->stored.entry.name;
    const mo_desc_t *given = mo_memory_desc(tensor);
    const bool is_bytes =
        declared->bytes && mo_desc_dtype(given) == MO_U8 && mo_desc_rank(given) == 1;
    const mo_desc_t *target = is_bytes ? declared->bytes : declared->desc;
    TRY(mo_blame(name, check_dims(target, given)));
    if (writer->stage == DECLARING)
        TRY(write_header(writer));
    const mo_status_t status =
        mo_write_tensor(&writer->output, writer->data + declared->stored.entry.offset, target,
                        tensor, writer->stream);
    declared->is_put = status == MO_OK;
    return mo_blame(status == MO_IO_ERROR ? writer->path : name, status);
}

/* Finds where each component of a scaled object goes, and checks that it goes there unchanged. */
static mo_status_t match_components(mo_declared_t *targets[MO_COMPONENTS],
                                    const mo_weights_writer_t *writer, const mo_memory_t *tensor,
                                    const mo_quant_t *quant) {
    const mo_declared_t *codes = targets[MO_CODES];
    const mo_desc_t *desc = mo_memory_desc(tensor);
    mo_scaled_note_t note;
    TRY(mo_parse_scaled_note(&note, codes->stored.scaled_text));
    TRY(check_dims(codes->desc, desc));
    bool agree = mo_desc_dtype(desc) == mo_desc_dtype(codes->desc);
    for (int d = 0; d < note.rank && d < mo_desc_rank(desc); d++)
        agree &= note.group[d] == quant->group[d] || (note.group[d] >= mo_desc_dims(desc)[d] &&
                                                      quant->group[d] >= mo_desc_dims(desc)[d]);
    for (int k = MO_SCALES; k < MO_COMPONENTS && agree; k++) {
        const mo_memory_t *component = mo_component_of(quant, k);
        agree = note.has[k] == (component != NULL);
        if (!agree || !component)
            continue;
        char *name = mo_name_component(codes->stored.entry.name, k);
        const mo_status_t status = name ? find_declared(&targets[k], writer, name) : NO_MEMORY();
        free(name);
        TRY(status);
        agree = mo_desc_dtype(mo_memory_desc(component)) == mo_desc_dtype(targets[k]->desc);
    }
    return agree ? MO_OK
                 : INVALID("it was declared with other types or groups; mo_reorder requantises it "
                           "into an object that has those");
}

static mo_status_t put_scaled(mo_weights_writer_t *writer, mo_declared_t *codes,
                              const mo_memory_t *tensor) {
    mo_declared_t *targets[MO_COMPONENTS] = {codes};
    mo_quant_t quant = {.struct_size = sizeof quant};
    TRY(mo_memory_get_quant(tensor, &quant));
    TRY(mo_blame(codes->stored.entry.name, match_components(targets, writer, tensor, &quant)));
    mo_memory_t *view = NULL;
    TRY(mo_memory_view_codes(&view, tensor));
    mo_status_t status = MO_OK;
    for (int k = 0; k < MO_COMPONENTS && status == MO_OK; k++)
        if (targets[k])
            status = put(writer, targets[k], k == MO_CODES ? view : mo_component_of(&quant, k));
    mo_memory_release(view);
    codes->is_put = status == MO_OK;
    return status;
}

mo_status_t mo_weights_writer_put(mo_weights_writer_t *writer, const char *name,
                                  const mo_memory_t *tensor) {
    TRY(require_stage(writer, PUTTING));
    REQUIRE(name);
    REQUIRE(tensor);
    mo_declared_t *declared = NULL;
    TRY(find_declared(&declared, writer, name));
    const bool is_scaled = mo_memory_is_scaled(tensor),
               has_type_of_codes =
                   mo_desc_dtype(mo_memory_desc(tensor)) == mo_desc_dtype(declared->desc);
    if (declared->stored.scaled_text && is_scaled)
        return put_scaled(writer, declared, tensor);
    if (declared->stored.scaled_text && !has_type_of_codes && !declared->bytes)
        return INVALID("\"%.400s\" was declared as scaled, so it takes a scaled object or its "
                       "codes; mo_reorder quantises into one",
                       name);
    if (is_scaled && has_type_of_codes && mo_desc_dtype(declared->desc) != MO_F32)
        return INVALID("\"%.400s\" is scaled, and its values would be rounded to the type of its "
                       "codes; declare it with mo_weights_writer_declare_scaled, or as f32",
                       name);
    return put(writer, declared, tensor);
}

mo_status_t mo_weights_writer_commit(mo_weights_writer_t *writer) {
    TRY(require_stage(writer, PUTTING));
    for (size_t i = 0; i < writer->outline.tensors.count; i++)
        if (!mo_declared_at(&writer->outline, i)->is_put)
            return INVALID("\"%.400s\" was declared, but has not been put",
                           writer->outline.tensors.items[i].name);
    if (writer->stage == DECLARING)
        TRY(write_header(writer));
    const mo_status_t status = mo_output_commit(&writer->output);
    /* A sync that has failed may have lost data, and would not say so again. */
    for (size_t i = 0; i < writer->outline.tensors.count && status != MO_OK; i++)
        mo_declared_at(&writer->outline, i)->is_put = false;
    writer->stage = status == MO_OK ? COMMITTED : DECLARING;
    return mo_blame(writer->path, status);
}

void mo_weights_writer_release(mo_weights_writer_t *writer) {
    if (!writer)
        return;
    mo_draft_release(writer->output.draft);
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
