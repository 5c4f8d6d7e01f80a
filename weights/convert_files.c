/* The files around a conversion's model: those that the output would replace, and the small ones
 * that go along. Files are told apart by their identity, so a link or another spelling of a path
 * changes nothing. */
#include "convert.h"
#include "folder.h"

#include <stdlib.h>
#include <string.h>

/* The largest tokenizers take about 30 MB. */
enum { MOST_SMALL_BYTES = 64 << 20 };

static bool are_same(const mo_path_facts_t *a, const mo_path_facts_t *b) {
    return a->exists && b->exists && a->volume == b->volume && a->number == b->number;
}

static mo_status_t has_file(bool *found, const mo_weights_t *weights, const char *path) {
    mo_path_facts_t sought, own;
    *found = false;
    TRY(mo_examine_path(&sought, path));
    for (size_t i = 0;
         i < weights->files.count && sought.exists && !weights->is_in_memory && !*found; i++) {
        TRY(mo_examine_path(&own, weights->files.items[i].name));
        *found = are_same(&sought, &own);
    }
    return MO_OK;
}

/* An index that does not open is passed over. */
static mo_status_t try_index(mo_weights_t **out, const char *index, const char *shard) {
    bool found = false;
    mo_status_t status = index ? mo_weights_open(out, index, MO_TRUST_PADDING) : NO_MEMORY();
    if (status != MO_OK)
        return status == MO_OUT_OF_MEMORY ? status : MO_OK;
    status = has_file(&found, *out, shard);
    if (!found || (*out)->files.count == 1) {
        mo_weights_release(*out);
        *out = NULL;
    }
    return status;
}

mo_status_t mo_open_model_of_shard(mo_weights_t **out, const char *path) {
    mo_store_t store = {0};
    mo_table_t names = {0};
    const char *folder = mo_folder_of(&store, path);
    mo_status_t status = folder ? mo_list_folder(&names, &store, folder) : NO_MEMORY();
    *out = NULL;
    status = status == MO_IO_ERROR ? MO_OK : status; /* A folder need not allow listing. */
    for (size_t i = 0; i < names.count && status == MO_OK && !*out; i++)
        if (mo_name_matches(names.items[i].name, "*index*.json"))
            status =
                try_index(out, mo_store_format(&store, "%s%s", folder, names.items[i].name), path);
    mo_table_free(&names);
    mo_store_free(&store);
    return status;
}

/* A shard whose index is missing or elsewhere is known only by a name such as
 * net-00002-of-00003.safetensors. */
static bool is_named_as_shard(const char *path) {
    const char *digits = "0123456789";
    for (const char *of = strstr(path, "-of-"); of; of = strstr(of + 1, "-of-")) {
        const char *count = of + strlen("-of-"), *rest = count + strspn(count, digits);
        if (of > path && strchr(digits, of[-1]) && *rest == '.' && !strpbrk(rest, "/\\") &&
            strtoul(count, NULL, 10) > 1)
            return true;
    }
    return false;
}

static mo_status_t refuse_shard(const char *path, const mo_weights_t *model) {
    return INVALID("%.400s is one of the %zu files of %.400s, and replacing it would ruin that "
                   "model; write another file",
                   path, model->files.count, model->files.items[0].name);
}

static mo_status_t judge_file(mo_convert_job_t *job) {
    mo_path_facts_t facts;
    mo_weights_t *model = NULL;
    TRY(mo_examine_path(&facts, job->path));
    if (!facts.is_file)
        return MO_OK;
    TRY(has_file(&job->replaces_input, job->input, job->path));
    if (job->replaces_input && job->input->files.count > 1)
        return refuse_shard(job->path, job->input);
    TRY(mo_open_model_of_shard(&model, job->path));
    const mo_status_t status = model ? refuse_shard(job->path, model) : MO_OK;
    mo_weights_release(model);
    if (status == MO_OK && is_named_as_shard(job->path))
        return INVALID("%.400s is named as a shard, and replacing one ruins its model; write "
                       "another file, or delete that one first",
                       job->path);
    return status;
}

/* Gives a text that is the same for every path to one file. */
static mo_status_t identify(char **identity, mo_store_t *store, const char *path) {
    mo_path_facts_t facts;
    TRY(mo_examine_path(&facts, path));
    *identity =
        mo_store_format(store, "%d %" PRIu64 " %" PRIu64, facts.exists, facts.volume, facts.number);
    return *identity ? MO_OK : NO_MEMORY();
}

/* A set replaces a whole model. If the input is in that, it must be all of it. */
static mo_status_t judge_set(mo_convert_job_t *job, mo_table_t *old, mo_table_t *inputs) {
    const char *model = job->path, *other = NULL;
    if (job->is_folder && (model = mo_as_folder(&job->store, job->path)))
        model = mo_store_format(&job->store, "%smodel%s", model, mo_extension_of(job->format));
    TRY(model ? mo_blame(job->path, mo_list_model_files(old, &job->store, model, job->format))
              : NO_MEMORY());
    char *identity = NULL;
    for (size_t i = 0; i < job->input->files.count && old->count && !job->input->is_in_memory;
         i++) {
        TRY(identify(&identity, &job->store, job->input->files.items[i].name));
        if (!mo_table_find(inputs, identity))
            TRY(mo_table_add(inputs, identity, identity, "file"));
    }
    for (size_t i = 0; i < old->count; i++) {
        TRY(identify(&identity, &job->store, old->items[i].name));
        const bool is_input = mo_table_find(inputs, identity);
        job->replaces_input |= is_input;
        other = is_input ? other : old->items[i].name;
    }
    if (job->replaces_input && other)
        return INVALID("the output would replace the input, but also %.400s, which is no part of "
                       "it; write it elsewhere",
                       other);
    return MO_OK;
}

mo_status_t mo_judge_output(mo_convert_job_t *job) {
    mo_path_facts_t facts;
    TRY(job->is_folder ? mo_examine_path(&facts, job->path) : judge_file(job));
    if (job->is_folder ? !facts.is_folder : !job->options.max_shard_size)
        return MO_OK;
    mo_table_t old = {0}, inputs = {0};
    const mo_status_t status = judge_set(job, &old, &inputs);
    mo_table_free(&old);
    mo_table_free(&inputs);
    return status;
}

mo_status_t mo_judge_config(mo_convert_job_t *job) {
    const mo_quant_config_t *config = &job->input->config;
    if (!job->changes_quant_config || (!job->quant_config && !config->text))
        return MO_OK;
    const char *folder = job->is_folder ? mo_as_folder(&job->store, job->path)
                                        : mo_folder_of(&job->store, job->path),
               *path = folder ? mo_store_format(&job->store, "%s" MO_CONFIG_NAME, folder) : NULL;
    mo_path_facts_t beside_output, of_input = {0};
    TRY(path ? mo_examine_path(&beside_output, path) : NO_MEMORY());
    TRY(config->text ? mo_examine_path(&of_input, config->origin) : MO_OK);
    if (!job->is_folder && beside_output.exists &&
        strcmp(mo_file_name_in(job->path), "model.safetensors") == 0)
        return INVALID("%.400s would no longer describe the model; give its folder as the output",
                       path);
    if (job->is_folder && !job->replaces_input && are_same(&beside_output, &of_input))
        return INVALID("the input would stay, but lose its %.400s; write another folder", path);
    return MO_OK;
}

/* Gives the folder that the input stands for, or NULL if it is only a file among others. */
static mo_status_t find_input_folder(const char **folder, mo_convert_job_t *job) {
    const char *first = job->input->files.items[0].name, *name = mo_file_name_in(first);
    const bool stands_for_folder = job->input->is_folder || job->input->config.origin ||
                                   strcmp(name, "model.safetensors") == 0 ||
                                   strcmp(name, "model.safetensors" MO_INDEX_ENDING) == 0;
    *folder = NULL;
    if (!stands_for_folder || job->input->is_in_memory ||
        (job->input->config.origin == first && !job->input->is_folder))
        return MO_OK;
    return (*folder = mo_folder_of(&job->store, first)) ? MO_OK : NO_MEMORY();
}

/* The mapping lasts as long as the job. */
static mo_status_t map_small_file(mo_small_file_t *out, mo_convert_job_t *job, const char *path) {
    mo_memory_t *file = NULL;
    TRY(mo_blame(path, mo_map_whole_file(&file, path, MO_FILE_READ_ONLY)));
    const mo_status_t status = mo_table_add(&job->small_files, path, file, "file");
    if (status != MO_OK) {
        mo_memory_release(file);
        return status;
    }
    const size_t size = mo_desc_size(mo_memory_desc(file));
    *out = (mo_small_file_t){size ? mo_memory_get_data_handle(file) : "", size};
    return MO_OK;
}

/* Some programs keep their own copy of the quantization_config in these. */
static const char *const old_configs[] = {"quantize_config.json", "quant_config.json",
                                          "hf_quant_config.json", NULL};

static mo_status_t copy_small_files(mo_convert_job_t *job, const char *folder, mo_table_t *names) {
    static const char *const
        not_wanted[] = {".*", "*.index.json", "*.memobj-new", "*.memobj-old", NULL},
        *const weights[] = {"*.safetensors", "*.gguf",   "*model*.bin", "*.pt",   "*.pth",
                            "*.ckpt",        "*.h5",     "*.msgpack",   "*.onnx", "*.onnx_data",
                            "*.ot",          "*.tflite", NULL};
    const char *first_left = NULL;
    size_t left = 0;
    TRY(mo_blame(folder, mo_list_folder(names, &job->store, folder)));
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i].name,
                   *path = mo_store_format(&job->store, "%s%s", folder, name);
        mo_path_facts_t facts;
        mo_small_file_t file;
        TRY(path ? mo_examine_path(&facts, path) : NO_MEMORY());
        if (mo_matches_any(name, not_wanted) || mo_table_find(&job->input->files, path) ||
            mo_table_find(&job->writer->small_files, name))
            continue;
        if (!facts.is_file || facts.size > MOST_SMALL_BYTES || mo_matches_any(name, weights)) {
            first_left = left++ ? first_left : name;
            continue;
        }
        TRY(map_small_file(&file, job, path));
        TRY(mo_add_small_file(job->writer, name, file));
    }
    if (left)
        mo_note(job,
                "%zu of the input's other files, such as %.200s, are not copied, as they are "
                "folders, other weights or over 64 MiB",
                left, first_left);
    return MO_OK;
}

/* Gives transformers' name for the type that a rule has given the whole model, or NULL. */
static const char *name_model_type(const mo_convert_job_t *job) {
    mo_dtype_t dtype = (mo_dtype_t)0;
    for (const mo_rule_state_t *rule = job->rules; rule < job->rules + job->options.rule_count;
         rule++)
        if (rule->given.type && (!rule->given.match || strcmp(rule->given.match, "*") == 0))
            dtype = rule->given.type;
    return dtype == MO_F32    ? "float32"
           : dtype == MO_F16  ? "float16"
           : dtype == MO_BF16 ? "bfloat16"
                              : NULL;
}

/* The new config starts from the input's or, without one, from any that the output's folder has. */
static mo_status_t add_config(mo_convert_job_t *job, const char *input_folder) {
    const char *const folders[] = {input_folder, job->writer->folder},
                      *dtype = name_model_type(job), *path = NULL;
    mo_small_file_t old = {"{}", 2};
    mo_path_facts_t facts = {0};
    size_t tried = !input_folder;
    for (; tried < COUNT(folders) && !facts.exists; tried++) {
        path = mo_store_format(&job->store, "%s" MO_CONFIG_NAME, folders[tried]);
        TRY(path ? mo_examine_path(&facts, path) : NO_MEMORY());
    }
    if (facts.exists)
        TRY(map_small_file(&old, job, path));
    else if (!job->quant_config)
        return MO_OK;
    const bool is_the_inputs =
        facts.exists && tried == 1 && job->input->config.origin != job->input->files.items[0].name;
    if (is_the_inputs && !job->changes_quant_config && !dtype)
        return mo_add_small_file(job->writer, MO_CONFIG_NAME, old);
    /* An input that was opened as a file may not have read its config, or may have failed to. */
    mo_quant_config_t own = {.origin = path};
    if (is_the_inputs && !job->changes_quant_config && !job->quant_config)
        TRY(mo_blame(path, mo_read_config(&own, &job->store, old.bytes, old.size)));
    if (own.problem)
        return FAIL(MO_UNSUPPORTED, "%.400s: %s", path, own.problem);
    mo_bytes_t text = {0};
    mo_status_t status =
        mo_blame(path, mo_rewrite_config(&text, old.bytes, old.size,
                                         own.text ? own.text : job->quant_config, dtype));
    if (status == MO_OK)
        status = mo_weights_writer_add_file(job->writer, MO_CONFIG_NAME, text.bytes, text.size);
    free(text.bytes);
    return status;
}

mo_status_t mo_add_small_files(mo_convert_job_t *job) {
    const char *folder = NULL;
    mo_path_facts_t from = {0}, to;
    TRY(find_input_folder(&folder, job));
    TRY(folder ? mo_examine_path(&from, *folder ? folder : ".") : MO_OK);
    TRY(mo_examine_path(&to, job->path));
    if (job->format == MO_FORMAT_SAFETENSORS)
        TRY(add_config(job, folder));
    for (const char *const *name = old_configs; *name && job->changes_quant_config; name++)
        TRY(mo_add_small_file(job->writer, *name, (mo_small_file_t){NULL, 0}));
    mo_table_t names = {0};
    const mo_status_t status =
        folder && !are_same(&from, &to) ? copy_small_files(job, folder, &names) : MO_OK;
    mo_table_free(&names);
    return status;
}
