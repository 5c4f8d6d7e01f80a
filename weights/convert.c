/* mo_weights_convert: its options, the output's metadata, and running the tasks. */
#include "convert.h"

#include "folder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_SIZE_OF_OPTIONS = SIZE_UP_TO(mo_convert_options_t, option_prefix),
    FIRST_SIZE_OF_RULE = SIZE_UP_TO(mo_convert_rule_t, layout),
    FIRST_SIZE_OF_RESULT = SIZE_UP_TO(mo_convert_result_t, output_size)
};

mo_status_t mo_find_choice(size_t *index, const mo_convert_job_t *job, const char *option,
                           const char *name, const char *(*name_at)(size_t index)) {
    char choices[256] = "";
    int length = 0;
    for (*index = 0; name_at(*index); ++*index) {
        if (strlen(name) == strlen(name_at(*index)) && mo_ends_in_any_case(name, name_at(*index)))
            return MO_OK;
        length +=
            snprintf(choices + length, sizeof choices - (size_t)length, " %s", name_at(*index));
    }
    return INVALID("%s%s \"%.100s\" is unknown; the choices are%s", job->dashes, option, name,
                   choices);
}

static mo_status_t read_rule(mo_convert_job_t *job, size_t index) {
    mo_convert_rule_t *rule = &job->rules[index].given;
    const char *dashes = job->dashes;
    REQUIRE(job->options.rules && job->options.rules[index]);
    TRY(mo_weights_read_sized(rule, sizeof *rule, job->options.rules[index], FIRST_SIZE_OF_RULE));
    if (rule->type && !mo_dtype_block_bytes(rule->type))
        return INVALID("%d is not a data type", (int)rule->type);
    if (!rule->type && !rule->layout && !(rule->match && job->options.scheme))
        return INVALID("%smatch %.200s needs a %stype or a %slayout after it", dashes,
                       rule->match ? rule->match : "NULL", dashes, dashes);
    if (rule->type && !rule->match && job->options.preset)
        return INVALID("%spreset chooses the types, so a %stype needs a %smatch before it", dashes,
                       dashes, dashes);
    return MO_OK;
}

static mo_status_t read_options(mo_convert_job_t *job, const mo_convert_options_t *given) {
    mo_convert_options_t *options = &job->options;
    if (given)
        TRY(mo_weights_read_sized(options, sizeof *options, given, FIRST_SIZE_OF_OPTIONS));
    job->dashes = options->option_prefix ? options->option_prefix : "";
    if (options->flags & ~(unsigned)(MO_DRY_RUN | MO_SAVE_NO_SYNC))
        return INVALID("flags 0x%x do not apply to this call",
                       options->flags & ~(unsigned)(MO_DRY_RUN | MO_SAVE_NO_SYNC));
    if (options->scheme && options->preset)
        return INVALID("give a %sscheme or a %spreset, but not both", job->dashes, job->dashes);
    if (!(job->rules = calloc(options->rule_count + 1, sizeof *job->rules)))
        return NO_MEMORY();
    for (size_t i = 0; i < options->rule_count; i++)
        TRY(read_rule(job, i));
    for (size_t i = 0; i < options->only_count; i++)
        REQUIRE(options->only && options->only[i]);
    for (size_t i = 0; i < options->set_count; i++)
        REQUIRE(options->set && options->set[i] && options->set[i]->key);
    for (size_t i = 0; i < options->unset_count; i++)
        REQUIRE(options->unset && options->unset[i]);
    job->format = mo_format_by_extension(job->path);
    if ((job->is_folder = !job->format))
        job->format = options->preset || (job->input->format == MO_FORMAT_GGUF && !options->scheme)
                          ? MO_FORMAT_GGUF
                          : MO_FORMAT_SAFETENSORS;
    return options->scheme ? mo_find_scheme(job) : options->preset ? mo_find_preset(job) : MO_OK;
}

/* Whether an option from number `first` on sets the key. */
static bool is_set_from(const mo_convert_options_t *options, const char *key, size_t first) {
    for (size_t i = first; i < options->set_count; i++)
        if (strcmp(options->set[i]->key, key) == 0)
            return true;
    return false;
}

static bool is_edited(const mo_convert_options_t *options, const char *key) {
    for (size_t i = 0; i < options->unset_count; i++)
        if (strcmp(options->unset[i], key) == 0)
            return true;
    return is_set_from(options, key, 0);
}

/* These keys sum up the tensors as they were. */
static bool is_outdated(const mo_convert_job_t *job, const char *key) {
    const mo_weights_t *input = job->input;
    if (strcmp(key, "total_size") == 0)
        return input->format == MO_FORMAT_SAFETENSORS && input->files.count > 1;
    if (strcmp(key, MO_CONFIG_KEY) == 0)
        return input->config.text && (job->changes_quant_config ||
                                      (job->is_folder && job->format == MO_FORMAT_SAFETENSORS));
    return strcmp(key, "general.file_type") == 0 && (job->changes_types || job->preset);
}

/* Adds a key, unless it is there already or the options edit it. */
static mo_status_t offer(mo_convert_job_t *job, const mo_metadata_t *value) {
    mo_outline_t *outline = &job->writer->outline;
    return is_edited(&job->options, value->key) || mo_table_find(&outline->metadata, value->key)
               ? MO_OK
               : mo_outline_add_metadata(outline, value);
}

static mo_status_t offer_text(mo_convert_job_t *job, const char *key, const char *text) {
    return offer(job, &(mo_metadata_t){sizeof(mo_metadata_t), key, .count = 1, &text, NULL});
}

static mo_status_t add_metadata(mo_convert_job_t *job) {
    const mo_convert_options_t *options = &job->options;
    const bool has_config_file = job->is_folder && job->format == MO_FORMAT_SAFETENSORS;
    for (size_t i = 0; i < options->unset_count; i++)
        if (!mo_weights_find_metadata(job->input, options->unset[i]))
            mo_note(job, "there is no key %.200s to %sunset", options->unset[i], job->dashes);
    for (size_t i = 0; i < job->input->metadata.count && job->format != MO_FORMAT_NPY; i++)
        if (!is_outdated(job, job->input->metadata.items[i].name))
            TRY(offer(job, job->input->metadata.items[i].item));
    for (size_t i = 0; i < options->set_count; i++)
        if (!is_set_from(options, options->set[i]->key, i + 1))
            TRY(mo_outline_add_metadata(&job->writer->outline, options->set[i]));
    if (job->preset)
        TRY(offer(job,
                  &(mo_metadata_t){sizeof(mo_metadata_t), "general.file_type", MO_U32, .count = 1,
                                   &(uint32_t){mo_file_type_of(job->preset)}, NULL}));
    if (job->quant_config && !has_config_file && job->format != MO_FORMAT_NPY)
        TRY(offer_text(job, MO_CONFIG_KEY, job->quant_config));
    /* Older releases of transformers refuse a file without this. */
    return has_config_file ? offer_text(job, "format", "pt") : MO_OK;
}

/* Calls `action` with each stored tensor of a task that is copied. */
static mo_status_t for_each_stored(mo_convert_job_t *job, const mo_object_task_t *task,
                                   mo_status_t (*action)(mo_convert_job_t *job,
                                                         const mo_weights_entry_t *stored)) {
    if (!mo_is_scaled_entry(task->entry))
        return action(job, task->entry);
    const mo_joined_t *joined = mo_table_find(&job->input->joined, task->entry->name);
    for (int role = 0; role < MO_ROLES; role++)
        if (joined->members[role])
            TRY(action(job, &joined->members[role]->entry));
    return MO_OK;
}

static mo_status_t declare_stored(mo_convert_job_t *job, const mo_weights_entry_t *stored) {
    return mo_weights_writer_declare_like(job->writer, job->input, stored->name);
}

static mo_status_t put_stored(mo_convert_job_t *job, const mo_weights_entry_t *stored) {
    mo_memory_t *tensor = NULL;
    TRY((stored->dtype ? mo_weights_get : mo_weights_get_bytes)(&tensor, job->input, stored->name));
    const mo_status_t status = mo_weights_writer_put(job->writer, stored->name, tensor);
    mo_memory_release(tensor);
    return status;
}

static mo_status_t declare_repacked(mo_convert_job_t *job, const mo_object_task_t *task) {
    mo_memory_t *object = NULL;
    mo_quant_t quant = {.struct_size = sizeof quant};
    TRY(mo_weights_get_scaled(&object, job->input, task->entry->name));
    mo_status_t status = mo_memory_get_quant(object, &quant);
    if (status == MO_OK)
        status = mo_weights_writer_declare_scaled(job->writer, task->entry->name, task->desc,
                                                  &quant, MO_SAVE_KEEP_ORDER);
    mo_memory_release(object);
    return status;
}

static mo_status_t declare(mo_convert_job_t *job, const mo_object_task_t *task) {
    /* Fortran order is only how a .npy file happens to be, unless it was asked for. */
    const bool keeps_order = task->has_layout || job->input->format != MO_FORMAT_NPY;
    switch (task->action) {
    case MO_COPY: return for_each_stored(job, task, declare_stored);
    case MO_CONVERT:
        return mo_weights_writer_declare(job->writer, task->entry->name, task->desc,
                                         keeps_order ? MO_SAVE_KEEP_ORDER : 0);
    case MO_REPACK: return declare_repacked(job, task);
    case MO_QUANTISE: return mo_declare_quantised(job, task);
    default: return MO_OK;
    }
}

static mo_status_t declare_all(mo_convert_job_t *job, mo_convert_result_t *result) {
    const mo_outline_t *outline = &job->writer->outline;
    for (const mo_object_task_t *task = job->tasks; task < job->tasks + job->task_count; task++) {
        const size_t first = outline->tensors.count;
        const uint64_t before = outline->size;
        TRY(declare(job, task));
        for (size_t i = first + 1; i < outline->tensors.count; i++)
            mo_declared_at(outline, i)->continues_object = true;
        result->object_count += task->action != MO_OMIT;
        result->changed_count +=
            task->desc &&
            (task->has_layout || mo_is_scaled_entry(task->entry) || task->action == MO_QUANTISE ||
             mo_desc_dtype(task->desc) != task->entry->dtype);
        if (job->options.step && task->action != MO_OMIT)
            job->options.step(&(mo_convert_step_t){sizeof(mo_convert_step_t), task->entry,
                                                   task->desc, task->action == MO_QUANTISE,
                                                   outline->size - before},
                              job->options.context);
    }
    return MO_OK;
}

static mo_status_t run_task(mo_convert_job_t *job, const mo_object_task_t *task) {
    if (task->action == MO_OMIT)
        return MO_OK;
    if (task->action == MO_COPY)
        return for_each_stored(job, task, put_stored);
    mo_memory_t *object = NULL;
    TRY(mo_weights_get_scaled(&object, job->input, task->entry->name));
    mo_status_t status = task->action == MO_REPACK ? MO_OK : mo_review_values(job, task, object);
    if (status == MO_OK)
        status = task->action == MO_QUANTISE
                     ? mo_put_quantised(job, task, object)
                     : mo_weights_writer_put(job->writer, task->entry->name, object);
    mo_memory_release(object);
    return status;
}

static void measure_files(mo_convert_result_t *result, const mo_convert_job_t *job) {
    for (size_t i = 0; i < job->input->files.count; i++)
        result->input_size += mo_desc_size(
            mo_memory_desc(((const mo_mapped_file_t *)job->input->files.items[i].item)->memory));
    result->file_count = job->writer->output.files.count;
    result->output_size = job->writer->output.total;
    for (size_t i = 0; i < job->writer->small_files.count; i++)
        result->output_size -=
            ((const mo_small_file_t *)job->writer->small_files.items[i].item)->size;
}

static mo_status_t plan(mo_convert_job_t *job, mo_convert_result_t *result) {
    const mo_convert_options_t *options = &job->options;
    const mo_weights_t *input = job->input;
    TRY(mo_judge_output(job));
    /* A shard's scales may be in another shard. */
    if ((options->rule_count || job->scheme) && input->files.count == 1 && !input->is_in_memory)
        TRY(mo_open_model_of_shard(&job->whole_model, input->files.items[0].name));
    if (!mo_survey_model(&job->survey, job->whole_model ? job->whole_model : input))
        return NO_MEMORY();
    TRY(mo_plan_tasks(job));
    TRY(mo_judge_config(job));
    TRY(mo_review_omissions(job));
    TRY(mo_weights_writer_create(
        &job->writer, job->path,
        &(mo_weights_options_t){sizeof(mo_weights_options_t),
                                (options->flags & MO_SAVE_NO_SYNC) |
                                    (job->is_folder ? MO_SAVE_AS_FOLDER : 0),
                                job->format, .stream = options->stream, options->progress,
                                options->context, options->max_shard_size}));
    TRY(mo_blame(job->path, add_metadata(job)));
    if (job->is_folder)
        TRY(mo_add_small_files(job));
    TRY(declare_all(job, result));
    mo_review_outline(job);
    mo_note_the_rest(job);
    TRY(options->flags & MO_DRY_RUN ? mo_blame(job->path, mo_lay_out_files(job->writer))
                                    : mo_start_putting(job->writer));
    measure_files(result, job);
    return MO_OK;
}

static mo_status_t write_model(mo_convert_job_t *job) {
    TRY(mo_choose_tensor_scales(job));
    for (size_t i = 0; i < job->task_count; i++)
        TRY(run_task(job, &job->tasks[i]));
    mo_note_the_rest(job);
    return mo_weights_writer_commit(job->writer);
}

static void release(mo_convert_job_t *job) {
    mo_weights_writer_release(job->writer);
    for (size_t i = 0; i < job->task_count; i++)
        mo_desc_release(job->tasks[i].desc);
    for (size_t i = 0; i < job->small_files.count; i++)
        mo_memory_release(job->small_files.items[i].item);
    mo_table_free(&job->small_files);
    free(job->tasks);
    free(job->rules);
    mo_release_survey(&job->survey);
    mo_weights_release(job->whole_model);
    mo_store_free(&job->store);
}

mo_status_t mo_weights_convert(const char *path, const mo_weights_t *input,
                               const mo_convert_options_t *options, mo_convert_result_t *result) {
    REQUIRE(path);
    REQUIRE(input);
    if (result && result->struct_size < FIRST_SIZE_OF_RESULT)
        return INVALID("the result's struct_size is %zu; set it to the struct's sizeof",
                       result->struct_size);
    mo_convert_job_t job = {.path = path, .input = input};
    mo_convert_result_t found = {.struct_size = result ? result->struct_size : 0};
    mo_status_t status = read_options(&job, options);
    if (status == MO_OK)
        status = plan(&job, &found);
    if (status == MO_OK && !(job.options.flags & MO_DRY_RUN))
        status = write_model(&job);
    release(&job);
    /* A program that was built on an earlier release has a shorter struct. */
    if (status == MO_OK && result)
        memcpy(result, &found, found.struct_size < sizeof found ? found.struct_size : sizeof found);
    return status;
}
