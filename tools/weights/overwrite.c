/* A model of several files is ruined by replacing any one of them. Files are told apart by their
 * identity, so a link or another spelling of a path changes nothing. */
#include "overwrite.h"

#include "common/commands.h"
#include "common/system.h"

#include <stdlib.h>
#include <string.h>

static bool has_file(const mo_weights_t *weights, const char *path) {
    bool found = false;
    for (size_t i = 0; i < mo_weights_file_count(weights) && !found; i++) {
        FILE *file = open_to_read(mo_weights_file(weights, i)->path);
        found = file && is_same_file(path, file);
        if (file)
            fclose(file);
    }
    return found;
}

static void refuse(const char *output, const mo_weights_t *model) {
    complain(EXIT_FAILURE,
             "%s is one of the %zu files of %s, and replacing it would ruin that model; "
             "write another file",
             output, mo_weights_file_count(model), mo_weights_file(model, 0)->path);
}

typedef struct {
    const char *shard;
    mo_weights_t *model;
} search_t;

static bool opens_with_shard(const char *index, void *context) {
    search_t *search = context;
    if (mo_weights_open(&search->model, index, MO_TRUST_PADDING) == MO_OK &&
        mo_weights_file_count(search->model) > 1 && has_file(search->model, search->shard))
        return true;
    mo_weights_release(search->model);
    search->model = NULL;
    return false;
}

mo_weights_t *open_model_of_shard(const char *path) {
    search_t search = {path, NULL};
    find_file_beside(path, "*index*.json", opens_with_shard, &search);
    return search.model;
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

output_kind_t judge_output(const char *path, const mo_weights_t *input) {
    if (!is_regular_file(path))
        return OUTPUT_IS_APART;
    const bool is_input = has_file(input, path);
    if (is_input && mo_weights_file_count(input) > 1) {
        refuse(path, input);
        return OUTPUT_IS_REFUSED;
    }
    mo_weights_t *model = open_model_of_shard(path);
    if (model) {
        refuse(path, model);
        mo_weights_release(model);
        return OUTPUT_IS_REFUSED;
    }
    if (is_named_as_shard(path)) {
        complain(
            EXIT_FAILURE,
            "%s is named as a shard, and replacing one ruins its model; write another file, or "
            "delete that one first",
            path);
        return OUTPUT_IS_REFUSED;
    }
    return is_input ? OUTPUT_IS_INPUT : OUTPUT_IS_APART;
}
