#include "folder.h"

#include "os.h"

#include <string.h>

const char *mo_extension_of(mo_weights_format_t format) {
    return format == MO_FORMAT_GGUF ? ".gguf" : format == MO_FORMAT_NPY ? ".npy" : ".safetensors";
}

mo_weights_format_t mo_format_by_extension(const char *path) {
    for (mo_weights_format_t format = MO_FORMAT_SAFETENSORS; format <= MO_FORMAT_NPY; format++)
        if (mo_ends_in_any_case(path, mo_extension_of(format)))
            return format;
    return (mo_weights_format_t)0;
}

const char *mo_as_folder(mo_store_t *store, const char *path) {
    return mo_store_format(store, "%s%s", path, *mo_file_name_in(path) ? "/" : "");
}

const char *mo_folder_of(mo_store_t *store, const char *file) {
    return mo_store_text(store, file, (size_t)(mo_file_name_in(file) - file));
}

/* Gives what follows numbers such as -00001-of-00003 at the start of `text`, or NULL. */
static const char *skip_shard_numbers(const char *text) {
    const char *digits = "0123456789";
    const size_t number = *text == '-' ? strspn(text + 1, digits) : 0;
    if (!number || strncmp(text + 1 + number, "-of-", strlen("-of-")) != 0)
        return NULL;
    const char *count = text + 1 + number + strlen("-of-");
    return strspn(count, digits) ? count + strspn(count, digits) : NULL;
}

/* A shard is opened by way of its index, or of a GGUF's first part. */
static bool opens_a_model(const char *name) {
    return *name != '.' &&
           (mo_name_matches(name, "*[0-9]-of-[0-9]*")
                ? mo_name_matches(name, "*-00001-of-*.gguf")
                : mo_ends_in(name, ".safetensors" MO_INDEX_ENDING) ||
                      mo_ends_in(name, ".safetensors") || mo_ends_in(name, ".gguf"));
}

/* transformers looks for the usual names in this order too. */
static mo_status_t choose_model(const char **chosen, const mo_table_t *names) {
    if ((*chosen = mo_table_find(names, "model.safetensors")) ||
        (*chosen = mo_table_find(names, "model.safetensors" MO_INDEX_ENDING)))
        return MO_OK;
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i].name;
        if (opens_a_model(name) && *chosen)
            return INVALID("the folder has several models, such as %.200s and %.200s; name one",
                           *chosen, name);
        *chosen = opens_a_model(name) ? name : *chosen;
    }
    return *chosen
               ? MO_OK
               : FAIL(MO_IO_ERROR,
                      "the folder has no model.safetensors, no index of shards and no GGUF file%s",
                      mo_table_find(names, "pytorch_model.bin")
                          ? "; pytorch_model.bin is a pickle, which is never run here"
                          : "");
}

mo_status_t mo_find_model(const char **path, mo_store_t *store, const char *folder) {
    mo_table_t names = {0};
    const char *name = NULL;
    mo_status_t status = mo_list_folder(&names, store, folder);
    if (status == MO_OK)
        status = choose_model(&name, &names);
    mo_table_free(&names);
    TRY(status);
    return (*path = mo_store_format(store, "%s%s", folder, name)) ? MO_OK : NO_MEMORY();
}

/* Whether `name` is that of the model's file, its index or one of its shards. */
static bool belongs_to(const char *name, const char *model, mo_weights_format_t format) {
    const char *extension = mo_extension_of(format);
    const size_t length = strlen(model),
                 stem = length - (mo_ends_in_any_case(model, extension) ? strlen(extension) : 0);
    if (strncmp(name, model, length) == 0 &&
        (!name[length] || strcmp(name + length, MO_INDEX_ENDING) == 0))
        return true;
    const char *rest = strncmp(name, model, stem) == 0 ? skip_shard_numbers(name + stem) : NULL;
    return rest && strcmp(rest, extension) == 0;
}

mo_status_t mo_list_model_files(mo_table_t *paths, mo_store_t *store, const char *path,
                                mo_weights_format_t format) {
    const char *folder = mo_folder_of(store, path);
    mo_path_facts_t facts = {0};
    mo_table_t names = {0};
    TRY(folder ? mo_examine_path(&facts, *folder ? folder : ".") : NO_MEMORY());
    mo_status_t status = facts.exists ? mo_list_folder(&names, store, folder) : MO_OK;
    for (int opens = 1; opens >= 0; opens--)
        for (size_t i = 0; i < names.count && status == MO_OK; i++) {
            const char *name = names.items[i].name;
            if (opens_a_model(name) != opens || !belongs_to(name, mo_file_name_in(path), format))
                continue;
            char *whole = mo_store_format(store, "%s%s", folder, name);
            status = whole ? mo_table_add(paths, whole, whole, "file name") : NO_MEMORY();
        }
    mo_table_free(&names);
    return status;
}
