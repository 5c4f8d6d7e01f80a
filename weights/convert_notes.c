/* What a conversion costs beyond rounding or does unexpectedly, and telling the caller so. */
#include "convert.h"

#include <memobj/inspect.h>

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { TEXT_SIZE = 1536 };

static void send(const mo_convert_job_t *job, char *text) {
    mo_make_printable(text);
    if (job->options.note)
        job->options.note(text, job->options.context);
}

void mo_note(const mo_convert_job_t *job, const char *format, ...) {
    char text[TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    send(job, text);
}

void mo_note_first(mo_convert_job_t *job, mo_note_kind_t kind, const char *format, ...) {
    if (job->note_counts[kind]++)
        return;
    char text[TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    send(job, text);
}

void mo_note_the_rest(mo_convert_job_t *job) {
    static const char *const texts[MO_NOTE_KINDS] = {
        [MO_LACKS_TYPE] = "of types that we lack stay likewise",
        [MO_IS_UNREADABLE] = "stay likewise, as they cannot be read as values",
        [MO_SPARED_FOR_SCALES] = "codes and scales stay likewise",
        [MO_SPARED_FOR_LLAMA] = "stay for llama.cpp likewise",
        [MO_UNFIT_FOR_SCHEME] = "do not suit the scheme likewise",
        [MO_LEAVES_SCHEME] = "are widened likewise",
        [MO_FALLS_BACK] = "fall back to wider types likewise",
        [MO_NARROWS_EMBEDDING] = "embeddings or heads are narrowed likewise",
        [MO_REQUANTISES] = "are quantised again likewise",
        [MO_HAS_NO_SCALE] = "were rounded with no scale",
        [MO_LOSES_VALUES] = "have values that their new type cannot hold",
        [MO_BECOMES_BYTES] = "are saved as bytes likewise"};
    for (int kind = 0; kind < MO_NOTE_KINDS; kind++)
        if (job->note_counts[kind] > 1)
            mo_note(job, "%zu more %s", job->note_counts[kind] - 1, texts[kind]);
    memset(job->note_counts, 0, sizeof job->note_counts);
}

mo_status_t mo_note_or_refuse(const mo_convert_job_t *job, mo_status_t loss) {
    if (job->replaces_input)
        return FAIL(loss, "%s; the output is the input, so nothing is changed: write another file",
                    mo_last_error());
    mo_note(job, "%s", mo_last_error());
    return MO_OK;
}

/* The bits that a value takes, with its share of a block's scales, rounded down. */
static int bits_for_each(mo_dtype_t dtype) {
    return 8 * mo_dtype_block_bytes(dtype) / mo_dtype_block_elements(dtype);
}

void mo_review_task(mo_convert_job_t *job, const mo_object_task_t *task) {
    const mo_weights_entry_t *entry = task->entry;
    if (task->action != MO_CONVERT && task->action != MO_QUANTISE)
        return;
    const mo_dtype_t dtype = mo_desc_dtype(task->desc);
    const bool was_quantised =
                   mo_is_scaled_entry(entry) || mo_dtype_class(entry->dtype) == MO_CLASS_BLOCK,
               has_four_bits = bits_for_each(dtype) == 4 || dtype == MO_Q4_1;
    if (dtype == entry->dtype && !mo_is_scaled_entry(entry))
        return;
    if (was_quantised && bits_for_each(dtype) <= 8)
        mo_note_first(job, MO_REQUANTISES,
                      "%.400s is quantised already, so requantising it adds a second error; start "
                      "from the original weights if you can",
                      entry->name);
    if (has_four_bits && !job->preset &&
        (mo_is_embedding(entry->name) || mo_is_output_head(entry->name)))
        mo_note_first(job, MO_NARROWS_EMBEDDING,
                      "%.400s is an embedding or the output head, and 4 bits there can ruin a "
                      "model; %smatch can keep it wider, and for llama.cpp %spreset does",
                      entry->name, job->dashes, job->dashes);
    if (task->action == MO_CONVERT && (was_quantised || mo_holds_floats(entry->dtype)) &&
        !mo_holds_floats(dtype) && mo_dtype_class(dtype) != MO_CLASS_COMPLEX)
        mo_note_first(job, MO_HAS_NO_SCALE,
                      "%.400s is rounded to whole numbers, with no scale; q8_0 and q4_0 scale",
                      entry->name);
    if (mo_is_scaled_entry(entry) && mo_ends_in(entry->name, "experts.down_proj") &&
        !mo_weights_find(job->input, entry->name))
        job->unpacks_experts = true;
}

/* Leaving tensors out is what the patterns are for, but codes mean nothing without their scales. */
static void review_left_out(const mo_convert_job_t *job) {
    size_t left_out = 0;
    const char *names[2] = {NULL, NULL}; /* codes or scales that are left out, and that are kept */
    for (const mo_object_task_t *task = job->tasks; task < job->tasks + job->task_count; task++) {
        left_out += task->action == MO_OMIT;
        if (!mo_is_scaled_entry(task->entry) && mo_belongs_with_scales(&job->survey, task->entry))
            names[task->action != MO_OMIT] = task->entry->name;
    }
    if (names[0] && names[1])
        mo_note(job, "%sonly keeps %.400s but not %.400s; quantised codes need their scales",
                job->dashes, names[1], names[0]);
    if (left_out && job->replaces_input)
        mo_note(job, "%sonly deletes %zu of the input's tensors, as the output is the input",
                job->dashes, left_out);
}

mo_status_t mo_review_omissions(mo_convert_job_t *job) {
    const mo_weights_t *input = job->input;
    for (size_t i = 0; i < input->tensors.count; i++) {
        const mo_weights_entry_t *entry = input->tensors.items[i].item;
        if (!entry->size_is_unchecked)
            continue;
        mo_note(job,
                "the size of %.400s cannot be checked, as its type (%s) is unknown; if %.400s was "
                "cut short, such tensors are incomplete",
                entry->name, entry->type, entry->path);
        break;
    }
    if (job->options.only_count)
        review_left_out(job);
    if (job->unpacks_experts)
        mo_note(job, "the experts' matrices keep their dims, outputs by inputs, but transformers "
                     "expects unquantised ones transposed");
    for (size_t i = 0; i < mo_weights_file_count(input); i++) {
        const mo_weights_file_t *file = mo_weights_file(input, i);
        if (file->unread_size)
            TRY(mo_note_or_refuse(
                job,
                INVALID("%.400s has %" PRIu64
                        " bytes that are left out, as they are in none of its tensors%s",
                        file->path, file->unread_size,
                        input->format == MO_FORMAT_NPY ? " (only a .npy file's first array is read)"
                                                       : "")));
    }
    if (job->format == MO_FORMAT_NPY && input->metadata.count)
        return mo_note_or_refuse(job, INVALID("the metadata is left out, as a .npy file has none"));
    return MO_OK;
}

static bool is_row_major(const mo_desc_t *desc) {
    int64_t stride = 1;
    for (int d = mo_desc_rank(desc) - 1; d >= 0; stride *= mo_desc_dims(desc)[d--])
        if (mo_desc_dims(desc)[d] > 1 && mo_desc_strides(desc)[d] != stride)
            return false;
    return mo_desc_block_count(desc) == 0;
}

/* Only a GGUF made from another format is reviewed. One made from a GGUF is of no less use to
 * llama.cpp than its input was. */
static void review_new_gguf(const mo_convert_job_t *job) {
    const mo_outline_t *outline = &job->writer->outline;
    if (!mo_table_find(&outline->metadata, "general.architecture")) {
        mo_note(job,
                "%.400s has no general.architecture, so llama.cpp cannot use it; a model for "
                "llama.cpp must start as a GGUF",
                job->path);
        return;
    }
    for (size_t i = 0; i < outline->tensors.count; i++) {
        const mo_declared_t *tensor = mo_declared_at(outline, i);
        const mo_dtype_t dtype = mo_desc_dtype(tensor->desc);
        if (mo_desc_rank(tensor->desc) == 1 && mo_holds_floats(dtype) && dtype != MO_F32) {
            mo_note(job, "%.400s is %s, but llama.cpp needs vectors in f32; %stype f32 widens them",
                    tensor->stored.entry.name, mo_dtype_name(dtype), job->dashes);
            return;
        }
    }
}

/* A tensor that is prepacked is no surprise if it was so before, or if its layout was asked for. */
void mo_review_outline(mo_convert_job_t *job) {
    for (const mo_object_task_t *task = job->tasks; task < job->tasks + job->task_count; task++) {
        const char *name = task->entry->name;
        const mo_declared_t *saved = mo_table_find(&job->writer->outline.tensors, name);
        const bool is_laid_out = task->has_layout && !is_row_major(task->desc);
        if (saved && saved->stored.desc_text && !task->entry->is_prepacked && !is_laid_out)
            mo_note_first(job, MO_BECOMES_BYTES,
                          "%.400s is saved prepacked, as the format lacks its type or shape, so "
                          "other readers see only its bytes",
                          name);
        if (saved && is_laid_out && job->format == MO_FORMAT_NPY &&
            !saved->stored.entry.is_fortran && mo_desc_size(task->desc))
            mo_note(job,
                    "%.400s is saved row-major, as a .npy file has only that order and its reverse",
                    name);
    }
    if (job->format == MO_FORMAT_GGUF && job->input->format != MO_FORMAT_GGUF)
        review_new_gguf(job);
}

static mo_status_t describe_losses(const mo_convert_job_t *job, const mo_losses_t *found,
                                   const char *name, const char *type) {
    const struct {
        int64_t count;
        const char *what;
    } kinds[] = {{found->out_of_range, "out of range"},
                 {found->infinities, "infinite"},
                 {found->nans, "NaN"},
                 {found->underflowed, "so small that only zeros are left"}};
    char counts[256] = "";
    for (size_t i = 0, length = 0; i < COUNT(kinds); i++)
        if (kinds[i].count)
            length += (size_t)snprintf(counts + length, sizeof counts - length, "%s%" PRId64 " %s",
                                       length ? ", " : "", kinds[i].count, kinds[i].what);
    return INVALID(
        "%.400s has values which %s cannot all hold (%s); %smatch can give it a wider type", name,
        type, counts, job->dashes);
}

static bool loses_any(const mo_losses_t *losses) {
    return losses->out_of_range || losses->infinities || losses->nans || losses->underflowed;
}

/* Counting writes nothing, so a large tensor is counted in bands of rows, between which the caller
 * can stop. Underflow is a matter of all the values. So the whole tensor is counted after all if a
 * band loses something, or if the tensor cannot be sliced there. */
static mo_status_t count_losses(const mo_convert_job_t *job, const mo_memory_t *values,
                                mo_dtype_t dtype, mo_losses_t *found) {
    enum { BAND_BYTES = 64 << 20 };
    const mo_desc_t *desc = mo_memory_desc(values);
    const int64_t bands = (int64_t)(mo_desc_size(desc) / BAND_BYTES);
    if (bands < 2)
        return mo_memory_count_losses(values, dtype, found, job->options.stream);
    int64_t start[MO_MAX_RANK] = {0}, dims[MO_MAX_RANK] = {0};
    memcpy(dims, mo_desc_dims(desc), (size_t)mo_desc_rank(desc) * sizeof *dims);
    const int64_t rows = dims[0];
    /* A power of two cuts none of the usual blocks and groups. */
    int64_t step = 1;
    while (2 * step <= rows / bands)
        step *= 2;
    for (; start[0] < rows; start[0] += step) {
        TRY(mo_output_report(&job->writer->output));
        dims[0] = rows - start[0] < step ? rows - start[0] : step;
        mo_memory_t *band = NULL;
        const bool is_clear =
            mo_memory_slice(&band, values, start, dims) == MO_OK &&
            mo_memory_count_losses(band, dtype, found, job->options.stream) == MO_OK &&
            !loses_any(found);
        mo_memory_release(band);
        if (!is_clear)
            return mo_memory_count_losses(values, dtype, found, job->options.stream);
    }
    return MO_OK;
}

mo_status_t mo_review_values(mo_convert_job_t *job, const mo_object_task_t *task,
                             const mo_memory_t *values) {
    /* A scheme's scales reach any reasonable number, as s64 does. Neither holds NaN or infinity. */
    const bool has_scales = task->action == MO_QUANTISE;
    const mo_dtype_t dtype = has_scales ? MO_S64 : mo_desc_dtype(task->desc);
    mo_losses_t found = {.struct_size = sizeof found};
    TRY(mo_blame(task->entry->name, count_losses(job, values, dtype, &found)));
    found.underflowed *= !has_scales;
    if (!loses_any(&found) || job->note_counts[MO_LOSES_VALUES]++)
        return MO_OK;
    return mo_note_or_refuse(
        job, describe_losses(job, &found, task->entry->name,
                             has_scales ? job->options.scheme : mo_dtype_name(dtype)));
}
