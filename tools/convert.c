/* memobj convert: a weights file in another format, or with other types or layouts. */
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif
#include "arguments.h"
#include "changes.h"
#include "commands.h"
#include "losses.h"
#include "overwrite.h"

#include <memobj/backend.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char convert_help[] =
    "Usage: memobj convert IN OUT [[--match PATTERN] [--type TYPE] [--layout LAYOUT]]...\n"
    "\n"
    "Writes IN as OUT, whose extension is .safetensors, .gguf or .npy, and which may be IN "
    "itself.\n"
    "Metadata and the tensors that no option changes are kept as they are.\n"
    "\n"
    "  --match PATTERN   the next options are for the names that match, as in '*.ffn_*.weight';\n"
    "                    later patterns override earlier ones\n"
    "  --type TYPE       such as bf16 or q4_0. Before any --match it changes only floats and, for\n"
    "                    GGUF or a block type, leaves vectors such as norms, and for GGUF\n"
    "                    the matrices that llama.cpp needs in f32\n"
    "  --layout LAYOUT   such as BA16a64b2a, which is saved prepacked\n"
    "  --only PATTERN    leave out the tensors whose names match no such pattern\n"
    "\n"
    "A tensor whose dims do not suit the type or layout is passed over, with a note. Values past\n"
    "the new type's range get a note too, or a refusal if OUT is IN.\n";

typedef struct {
    const char *paths[2], *only[MOST_RULES];
    int only_count;
    changes_t changes;
    losses_t losses;
    mo_weights_t *weights;
    mo_stream_t *stream;
    mo_desc_t **descs; /* NULL for a tensor that stays */
    unsigned *flags;
    mo_weights_writer_t *writer;
} request_t;

static bool take_option(int option, const char *value, void *context) {
    request_t *request = context;
    if (option != 'o')
        return take_change(option, value, &request->changes);
    if (request->only_count == MOST_RULES)
        return !complain(EXIT_USAGE, "there are more than %d patterns", MOST_RULES);
    request->only[request->only_count++] = value;
    return true;
}

static bool ends_in(const char *path, const char *ending) {
    return strlen(path) >= strlen(ending) &&
           strcasecmp(path + strlen(path) - strlen(ending), ending) == 0;
}

/* NULL if the tensor is left out. */
static const mo_weights_entry_t *entry_at(const request_t *request, size_t index) {
    const char *name = mo_weights_name(request->weights, index);
    bool is_kept = request->only_count == 0;
    for (int i = 0; i < request->only_count && !is_kept; i++)
        is_kept = name_matches(name, request->only[i]);
    return is_kept ? mo_weights_find(request->weights, name) : NULL;
}

static mo_status_t plan_changes(request_t *request) {
    size_t kept = 0, lacking = 0;
    if (request->changes.count && !survey_model(&request->changes.survey, request->weights))
        return mo_backend_fail(MO_OUT_OF_MEMORY, "out of memory");
    for (size_t i = 0; i < mo_weights_count(request->weights); i++) {
        const mo_weights_entry_t *entry = entry_at(request, i);
        mo_memory_t *tensor = NULL;
        kept += entry != NULL;
        if (entry && !entry->dtype && request->changes.count && lacking++ == 0)
            complain(EXIT_SUCCESS, "%s stays as it is, like all of a type that we lack (%s)",
                     entry->name, entry->type);
        if (!entry || !entry->dtype || !request->changes.count)
            continue;
        mo_status_t status = mo_weights_get(&tensor, request->weights, entry->name);
        if (status == MO_OK)
            status =
                change_tensor(&request->descs[i], &request->changes, entry, mo_memory_desc(tensor));
        mo_memory_release(tensor);
        if (status != MO_OK)
            return status;
        if (request->changes.has_layout && mo_desc_block_count(request->descs[i]) &&
            ends_in(request->paths[1], ".npy"))
            return mo_backend_fail(
                MO_UNSUPPORTED, "a .npy file holds no blocked layout; write .safetensors or .gguf");
        /* Fortran order is only how a .npy file happens to be. */
        if (request->changes.has_layout || mo_weights_format(request->weights) != MO_FORMAT_NPY)
            request->flags[i] = MO_SAVE_KEEP_ORDER;
    }
    return request->only_count && !kept
               ? mo_backend_fail(MO_INVALID_ARGUMENT, "no tensor matches --only")
               : MO_OK;
}

/* These two keys sum up the tensors as they were. */
static bool is_outdated(const request_t *request, const char *key) {
    const mo_weights_entry_t *first =
        mo_weights_find(request->weights, mo_weights_name(request->weights, 0));
    const bool is_index = first && strcmp(first->path, request->paths[0]) != 0;
    return (is_index && strcmp(key, "total_size") == 0) ||
           (request->changes.changes_types && strcmp(key, "general.file_type") == 0);
}

static mo_status_t create_writer(request_t *request) {
    const size_t count = mo_weights_metadata_count(request->weights);
    const mo_metadata_t **metadata = calloc(count + 1, sizeof(mo_metadata_t *));
    mo_weights_options_t options = {sizeof options, .metadata = metadata, request->stream};
    if (!metadata)
        return mo_backend_fail(MO_OUT_OF_MEMORY, "out of memory");
    const bool has_room = !ends_in(request->paths[1], ".npy");
    if (count && !has_room)
        complain(EXIT_SUCCESS, "the metadata is left out, as a .npy file has none");
    for (size_t i = 0; i < count && has_room; i++)
        if (!is_outdated(request, mo_weights_metadata(request->weights, i)->key))
            metadata[options.metadata_count++] = mo_weights_metadata(request->weights, i);
    const mo_status_t status =
        mo_weights_writer_create(&request->writer, request->paths[1], &options);
    free(metadata);
    return status;
}

static mo_status_t put(request_t *request, const mo_weights_entry_t *entry, const mo_desc_t *desc) {
    mo_memory_t *tensor = NULL;
    mo_status_t status = (entry->dtype ? mo_weights_get : mo_weights_get_bytes)(
        &tensor, request->weights, entry->name);
    if (status == MO_OK && desc)
        status = look_for_losses(&request->losses, entry->name, tensor, mo_desc_dtype(desc));
    if (status == MO_OK)
        status = mo_weights_writer_put(request->writer, entry->name, tensor);
    mo_memory_release(tensor);
    return status;
}

static mo_status_t write_tensors(request_t *request) {
    const size_t count = mo_weights_count(request->weights);
    const bool shows_progress = errors_go_to_a_terminal();
    const mo_weights_entry_t *entry = NULL;
    mo_status_t status = MO_OK;
    uint64_t total = 1, done = 0;
    for (size_t i = 0; i < count && status == MO_OK; i++)
        if ((entry = entry_at(request, i))) {
            total += entry->size;
            status = request->descs[i]
                         ? mo_weights_writer_declare(request->writer, entry->name,
                                                     request->descs[i], request->flags[i])
                         : mo_weights_writer_declare_like(request->writer, request->weights,
                                                          entry->name);
        }
    for (size_t i = 0, shown = SIZE_MAX; i < count && status == MO_OK; i++) {
        const size_t percent = (size_t)(100 * done / total);
        if (shows_progress && percent != shown)
            fprintf(stderr, "converting: %2zu%%, tensor %zu of %zu\033[K\r", shown = percent, i + 1,
                    count);
        if ((entry = entry_at(request, i))) {
            status = put(request, entry, request->descs[i]);
            done += entry->size;
        }
    }
    if (status == MO_OK) {
        fputs(shows_progress ? "\rwaiting for the disk\033[K" : "", stderr);
        status = mo_weights_writer_commit(request->writer);
    }
    fputs(shows_progress ? "\r\033[K" : "", stderr);
    return status;
}

/* A layout is prepacked because it was asked for, but a type only because the format lacks it. */
static void note_lacking_type(const request_t *request) {
    mo_weights_t *written = NULL;
    if (!request->changes.changes_types ||
        mo_weights_open(&written, request->paths[1], MO_TRUST_PADDING) != MO_OK)
        return;
    for (size_t i = 0; i < mo_weights_count(request->weights); i++) {
        const mo_weights_entry_t *entry =
            mo_weights_find(written, mo_weights_name(request->weights, i));
        if (entry && request->descs[i] && !mo_desc_block_count(request->descs[i]) &&
            entry->dtype != MO_S8 && entry->dtype != MO_U8 && name_matches(entry->type, "[IU]8")) {
            complain(EXIT_SUCCESS, "%s is saved prepacked, so other readers see only its bytes",
                     entry->name);
            break;
        }
    }
    mo_weights_release(written);
}

static int convert(request_t *request) {
    if (mo_weights_open(&request->weights, request->paths[0], MO_TRUST_PADDING) != MO_OK ||
        create_stream_on_all_cores(&request->stream) != MO_OK)
        return complain(EXIT_FAILURE, "%s", mo_last_error());
    const output_kind_t output = judge_output(request->paths[1], request->weights);
    if (output == OUTPUT_IS_REFUSED)
        return EXIT_FAILURE;
    request->losses.replaces_input = output == OUTPUT_IS_INPUT;
    request->descs = calloc(mo_weights_count(request->weights) + 1, sizeof(mo_desc_t *));
    request->flags = calloc(mo_weights_count(request->weights) + 1, sizeof *request->flags);
    request->changes.writes_gguf = ends_in(request->paths[1], ".gguf");
    if (!request->descs || !request->flags)
        return complain(EXIT_FAILURE, "out of memory");
    if (plan_changes(request) != MO_OK)
        return complain(EXIT_FAILURE, "%s", mo_last_error());
    if (!report_changes(&request->changes))
        return EXIT_FAILURE;
    if (create_writer(request) != MO_OK || write_tensors(request) != MO_OK)
        return complain(EXIT_FAILURE, "%s", mo_last_error());
    report_losses(&request->losses);
    note_lacking_type(request);
    return EXIT_SUCCESS;
}

int convert_command(int argc, char **argv) {
    static const struct option options[] = {{"match", required_argument, NULL, 'm'},
                                            {"type", required_argument, NULL, 't'},
                                            {"layout", required_argument, NULL, 'l'},
                                            {"only", required_argument, NULL, 'o'},
                                            {0}};
    request_t request = {0};
    if (!read_arguments(&(syntax_t){"convert", "IN and OUT", options, take_option, &request, 2, 2},
                        argc, argv, request.paths))
        return EXIT_USAGE;
    const int status = convert(&request);
    mo_weights_writer_release(request.writer);
    for (size_t i = 0; request.descs && i < mo_weights_count(request.weights); i++)
        mo_desc_release(request.descs[i]);
    free(request.descs);
    free(request.flags);
    release_survey(&request.changes.survey);
    mo_stream_release(request.stream);
    mo_weights_release(request.weights);
    return status;
}
