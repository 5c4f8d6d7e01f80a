/* The calls that put a tensor, or a part of one, into a writer. */
#include "scaled.h"
#include "write_tensor.h"
#include "writer.h"

#include <stdlib.h>
#include <string.h>

/* Up to this many files stay open until the commit, so that on Linux a kill leaves nothing behind.
 * More could pass the process's limit, so each of those is closed once it is complete. */
enum { MOST_OPEN_FILES = 64 };

/* Where a tensor goes within the declared one. */
typedef struct {
    int dim; /* It is -1 for the whole tensor. */
    int64_t start;
} position_t;

/* The dims must be equal, but for `free_dim`. */
static mo_status_t check_dims(const mo_desc_t *declared, const mo_desc_t *given, int free_dim) {
    bool agree = mo_desc_rank(declared) == mo_desc_rank(given);
    for (int d = 0; agree && d < mo_desc_rank(declared); d++)
        agree = d == free_dim || mo_desc_dims(declared)[d] == mo_desc_dims(given)[d];
    if (agree)
        return MO_OK;
    char texts[2][MO_DESC_TEXT_SIZE];
    mo_desc_format(declared, texts[0], sizeof texts[0]);
    mo_desc_format(given, texts[1], sizeof texts[1]);
    return INVALID("it was declared as %s, so its %sdims are not those of %s", texts[0],
                   free_dim < 0 ? "" : "other ", texts[1]);
}

static mo_status_t find_declared(mo_declared_t **out, const mo_weights_writer_t *writer,
                                 const char *name) {
    *out = mo_table_find(&writer->outline.tensors, name);
    return *out ? MO_OK : INVALID("\"%.400s\" was not declared", name);
}

static mo_new_file_t *file_of(const mo_weights_writer_t *writer, const mo_declared_t *declared) {
    return mo_new_file_at(&writer->output, writer->first_shard + declared->shard);
}

static void mark(const mo_weights_writer_t *writer, mo_declared_t *declared, bool is_put) {
    mo_new_file_t *file = file_of(writer, declared);
    file->unput = file->unput + declared->is_put - is_put;
    declared->is_put = is_put;
}

static bool has_halo(const mo_desc_t *desc) {
    for (int d = 0; d < mo_desc_rank(desc); d++)
        if (mo_desc_halo_before(desc)[d] || mo_desc_halo_after(desc)[d])
            return true;
    return false;
}

/* Writes one stored tensor or a part of it. It does not count as put until the caller says so. */
static mo_status_t write_stored(mo_weights_writer_t *writer, mo_declared_t *declared,
                                position_t position, const mo_memory_t *tensor) {
    const mo_desc_t *given = mo_memory_desc(tensor);
    const bool is_bytes = declared->bytes && mo_desc_dtype(given) == MO_U8 &&
                          mo_desc_rank(given) == 1 && position.dim < 0;
    const mo_desc_t *desc = is_bytes ? declared->bytes : declared->desc;
    const char *name = declared->stored.entry.name;
    TRY(mo_blame(name, check_dims(desc, given, position.dim)));
    if (position.dim >= 0 && has_halo(desc))
        return FAIL(MO_UNSUPPORTED, "\"%.400s\" has a halo, so it must be put whole", name);
    TRY(mo_start_putting(writer));
    mo_new_file_t *file = file_of(writer, declared);
    const mo_target_t target = {&writer->output, file,
                                file->head_size + declared->stored.entry.offset, desc,
                                writer->stream};
    TRY(mo_blame(file->is_waiting ? name : file->path, mo_output_open(&writer->output, file)));
    mark(writer, declared, false);
    const mo_status_t status = position.dim < 0
                                   ? mo_write_tensor(target, tensor)
                                   : mo_write_part(target, position.dim, position.start, tensor);
    return mo_blame(status == MO_IO_ERROR ? file->path : name, status);
}

/* Finds where each component of a scaled object goes, and checks that it goes there unchanged. */
static mo_status_t match_components(mo_declared_t *targets[MO_COMPONENTS],
                                    const mo_weights_writer_t *writer, const mo_scaled_note_t *note,
                                    const mo_memory_t *tensor, const mo_quant_t *quant) {
    const mo_declared_t *codes = targets[MO_CODES];
    const mo_desc_t *desc = mo_memory_desc(tensor);
    bool agree = mo_desc_dtype(desc) == mo_desc_dtype(codes->desc);
    for (int d = 0; d < note->rank && d < mo_desc_rank(desc); d++)
        agree &= note->group[d] == quant->group[d] || (note->group[d] >= mo_desc_dims(desc)[d] &&
                                                       quant->group[d] >= mo_desc_dims(desc)[d]);
    for (int k = MO_SCALES; k < MO_COMPONENTS && agree; k++) {
        const mo_memory_t *component = mo_component_of(quant, k);
        agree = note->has[k] == (component != NULL);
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

/* Parts share no scale, but must have the same tensor scale. */
static mo_status_t check_scaled_part(mo_declared_t *codes, const mo_scaled_note_t *note,
                                     position_t position, const mo_memory_t *part,
                                     const mo_quant_t *quant) {
    const int64_t end = position.start + mo_desc_dims(mo_memory_desc(part))[position.dim],
                  group = note->group[position.dim];
    if (end % group && end != mo_desc_dims(codes->desc)[position.dim])
        return INVALID("the part ends at %" PRId64 ", inside a group of %" PRId64
                       " that has one scale",
                       end, group);
    uint32_t bits = 0;
    if (quant->tensor_scale)
        TRY(mo_memory_get_element(quant->tensor_scale, (int64_t[MO_MAX_RANK]){0}, MO_F32, &bits));
    if (position.start && bits != codes->tensor_scale)
        return INVALID(
            "its parts have different tensor scales; quantise them with MO_GIVEN_TENSOR_SCALE");
    codes->tensor_scale = bits;
    return MO_OK;
}

static mo_status_t write_scaled(mo_weights_writer_t *writer, mo_declared_t *targets[MO_COMPONENTS],
                                position_t position, const mo_memory_t *tensor) {
    mo_declared_t *codes = targets[MO_CODES];
    const char *name = codes->stored.entry.name;
    mo_quant_t quant = {.struct_size = sizeof quant};
    mo_scaled_note_t note;
    TRY(mo_memory_get_quant(tensor, &quant));
    TRY(mo_parse_scaled_note(&note, codes->stored.scaled_text));
    if (note.rank != mo_desc_rank(codes->desc))
        return INVALID("\"%.400s\" was declared with a group of another rank", name);
    TRY(mo_blame(name, check_dims(codes->desc, mo_memory_desc(tensor), position.dim)));
    TRY(mo_blame(name, match_components(targets, writer, &note, tensor, &quant)));
    TRY(mo_stream_wait(writer->stream));
    if (position.dim >= 0)
        TRY(mo_blame(name, check_scaled_part(codes, &note, position, tensor, &quant)));
    mo_memory_t *view = NULL;
    TRY(mo_memory_view_codes(&view, tensor));
    const mo_status_t status = write_stored(writer, codes, position, view);
    mo_memory_release(view);
    TRY(status);
    position.start = position.start ? position.start / note.group[position.dim] : 0;
    for (int k = MO_SCALES; k < MO_COMPONENTS; k++)
        if (targets[k])
            TRY(write_stored(writer, targets[k],
                             k == MO_TENSOR_SCALE ? (position_t){-1, 0} : position,
                             mo_component_of(&quant, k)));
    return MO_OK;
}

static mo_status_t check_kind(const mo_declared_t *declared, const mo_memory_t *tensor) {
    const char *name = declared->stored.entry.name;
    const bool has_type_of_codes =
        mo_desc_dtype(mo_memory_desc(tensor)) == mo_desc_dtype(declared->desc);
    if (declared->stored.scaled_text && !has_type_of_codes && !declared->bytes)
        return INVALID("\"%.400s\" was declared as scaled, so it takes a scaled object or its "
                       "codes; mo_reorder quantises into one",
                       name);
    if (mo_memory_is_scaled(tensor) && has_type_of_codes && mo_desc_dtype(declared->desc) != MO_F32)
        return INVALID("\"%.400s\" is scaled, and its values would be rounded to the type of its "
                       "codes; declare it with mo_weights_writer_declare_scaled, or as f32",
                       name);
    return MO_OK;
}

static mo_status_t put(mo_weights_writer_t *writer, mo_declared_t *declared, position_t position,
                       const mo_memory_t *tensor) {
    mo_declared_t *targets[MO_COMPONENTS] = {declared};
    if (declared->stored.scaled_text && mo_memory_is_scaled(tensor)) {
        TRY(write_scaled(writer, targets, position, tensor));
    } else {
        TRY(check_kind(declared, tensor));
        TRY(write_stored(writer, declared, position, tensor));
    }
    declared->parts_dim = position.dim;
    declared->parts_end =
        position.dim < 0 ? 0 : position.start + mo_desc_dims(mo_memory_desc(tensor))[position.dim];
    if (position.dim >= 0 && declared->parts_end < mo_desc_dims(declared->desc)[position.dim])
        return MO_OK;
    for (int k = 0; k < MO_COMPONENTS; k++)
        if (targets[k])
            mark(writer, targets[k], true);
    mo_new_file_t *file = file_of(writer, declared);
    const mo_status_t status = writer->output.files.count > MOST_OPEN_FILES && !file->unput
                                   ? mo_output_finish(&writer->output, file)
                                   : MO_OK;
    if (status != MO_OK)
        mo_start_again(writer);
    return mo_blame(file->path, status);
}

mo_status_t mo_weights_writer_put(mo_weights_writer_t *writer, const char *name,
                                  const mo_memory_t *tensor) {
    TRY(mo_require_stage(writer, MO_PUTTING));
    REQUIRE(name);
    REQUIRE(tensor);
    mo_declared_t *declared = NULL;
    TRY(find_declared(&declared, writer, name));
    return put(writer, declared, (position_t){-1, 0}, tensor);
}

mo_status_t mo_weights_writer_put_part(mo_weights_writer_t *writer, const char *name, int dim,
                                       const mo_memory_t *part) {
    TRY(mo_require_stage(writer, MO_PUTTING));
    REQUIRE(name);
    REQUIRE(part);
    mo_declared_t *declared = NULL;
    TRY(find_declared(&declared, writer, name));
    const int64_t start = declared->parts_end;
    if (dim < 0 || dim >= mo_desc_rank(declared->desc))
        return INVALID("\"%.400s\" has %d dims, and so no dim %d", name,
                       mo_desc_rank(declared->desc), dim);
    if (start && dim != declared->parts_dim)
        return INVALID("the parts of \"%.400s\" so far lie along dim %d, not %d", name,
                       declared->parts_dim, dim);
    TRY(mo_blame(name, check_dims(declared->desc, mo_memory_desc(part), dim)));
    const int64_t left = mo_desc_dims(declared->desc)[dim] - start,
                  count = mo_desc_dims(mo_memory_desc(part))[dim];
    if (count > left)
        return INVALID("\"%.400s\" has room for %" PRId64
                       " more on dim %d, and the part has %" PRId64,
                       name, left, dim, count);
    return put(writer, declared, (position_t){dim, start}, part);
}
