/* memobj convert: a weights file in another format, or with other types or layouts. */
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif
#include "common/arguments.h"
#include "changes.h"
#include "common/commands.h"
#include "listing.h"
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
    "  --type TYPE       such as bf16 or q4_0. Before any --match it changes only floats, and for\n"
    "                    a block type only matrices. It leaves quantised codes and the scales\n"
    "                    beside them and, in GGUF, what llama.cpp needs in f32 unless a --match\n"
    "                    names that in full\n"
    "  --layout LAYOUT   such as BA16a64b2a, which is saved prepacked\n"
    "  --only PATTERN    leave out the tensors whose names match no such pattern\n"
    "\n"
    "A tensor whose dims do not suit the type or layout is passed over, with a note. Any loss\n"
    "beyond rounding gets a note too, or a refusal if OUT is IN. OUT is never an existing shard.\n";

typedef struct {
    const char *paths[2], *only[MOST_RULES];
    int only_count;
    changes_t changes;
    losses_t losses;
    mo_weights_t *weights;
    mo_weights_t *whole_model; /* NULL unless the input is one shard of an index */
    mo_stream_t *stream;
    mo_desc_t **descs; /* NULL for a tensor that stays */
    bool *has_layout;  /* whether a --layout chose the tensor's descriptor */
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

/* Returns NULL if the tensor is left out. */
static const mo_weights_entry_t *entry_at(const request_t *request, size_t index) {
    const char *name = mo_weights_name(request->weights, index);
    bool is_kept = request->only_count == 0;
    for (int i = 0; i < request->only_count && !is_kept; i++)
        is_kept = name_matches(name, request->only[i]);
    return is_kept ? mo_weights_find(request->weights, name) : NULL;
}

static mo_status_t plan_changes(request_t *request) {
    size_t kept = 0, lacking = 0, scaled = 0;
    /* A shard's scales may be in another shard. */
    if (request->changes.count && mo_weights_file_count(request->weights) == 1)
        request->whole_model = open_model_of_shard(request->paths[0]);
    if (!survey_model(&request->changes.survey,
                      request->whole_model ? request->whole_model : request->weights))
        return mo_backend_fail(MO_OUT_OF_MEMORY, "out of memory");
    for (size_t i = 0; i < mo_weights_count(request->weights); i++) {
        const mo_weights_entry_t *entry = entry_at(request, i);
        mo_memory_t *tensor = NULL;
        kept += entry != NULL;
        if (entry && !entry->dtype && request->changes.count && lacking++ == 0)
            complain(EXIT_SUCCESS, "%s stays as it is, like all of a type that we lack (%s)",
                     entry->name, entry->type);
        if (entry && entry->scaled_name && request->changes.count && scaled++ == 0)
            complain(EXIT_SUCCESS, "%s stays as it is, like all scaled objects",
                     entry->scaled_name);
        if (!entry || !entry->dtype || entry->scaled_name || !request->changes.count)
            continue;
        mo_status_t status = mo_weights_get(&tensor, request->weights, entry->name);
        if (status == MO_OK)
            status =
                change_tensor(&request->descs[i], &request->changes, entry, mo_memory_desc(tensor));
        mo_memory_release(tensor);
        if (status != MO_OK)
            return status;
        request->has_layout[i] = request->changes.has_layout;
        if (request->has_layout[i] && mo_desc_block_count(request->descs[i]) &&
            ends_in(request->paths[1], ".npy"))
            return mo_backend_fail(
                MO_UNSUPPORTED, "a .npy file holds no blocked layout; write .safetensors or .gguf");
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

static void note_unused_patterns(const request_t *request) {
    for (int p = 0; p < request->only_count; p++) {
        bool is_used = false;
        for (size_t i = 0; i < mo_weights_count(request->weights) && !is_used; i++)
            is_used = name_matches(mo_weights_name(request->weights, i), request->only[p]);
        if (!is_used)
            complain(EXIT_SUCCESS, "no tensor matches --only %s", request->only[p]);
    }
}

/* Leaving tensors out is what --only is for, but codes mean nothing without their scales. */
static void note_left_out(const request_t *request) {
    size_t left_out = 0;
    const char *parted[2] = {NULL, NULL}; /* codes or scales that are left out, and that are kept */
    for (size_t i = 0; i < mo_weights_count(request->weights); i++) {
        const char *name = mo_weights_name(request->weights, i);
        const bool is_kept = entry_at(request, i) != NULL;
        left_out += !is_kept;
        if (belongs_with_scales(&request->changes.survey, mo_weights_find(request->weights, name)))
            parted[is_kept] = name;
    }
    note_unused_patterns(request);
    if (parted[0] && parted[1])
        complain(EXIT_SUCCESS, "--only keeps %s but not %s; quantised codes need their scales",
                 parted[1], parted[0]);
    if (left_out && request->losses.replaces_input)
        complain(EXIT_SUCCESS, "--only deletes %zu of the input's tensors, as OUT is IN", left_out);
}

/* Looks for what the output would drop, other than values. */
static mo_status_t look_for_omissions(const request_t *request) {
    char text[UNREAD_TEXT_SIZE];
    note_unchecked_sizes(request->weights);
    if (request->only_count)
        note_left_out(request);
    mo_status_t status = describe_unread_bytes(request->weights, text)
                             ? note_or_refuse(&request->losses, text)
                             : MO_OK;
    if (status == MO_OK && ends_in(request->paths[1], ".npy") &&
        mo_weights_metadata_count(request->weights))
        status =
            note_or_refuse(&request->losses, "the metadata is left out, as a .npy file has none");
    return status;
}

static mo_status_t create_writer(request_t *request) {
    const size_t count = mo_weights_metadata_count(request->weights);
    const mo_metadata_t **metadata = calloc(count + 1, sizeof(mo_metadata_t *));
    mo_weights_options_t options = {sizeof options, .metadata = metadata, request->stream};
    if (!metadata)
        return mo_backend_fail(MO_OUT_OF_MEMORY, "out of memory");
    const bool has_room = !ends_in(request->paths[1], ".npy");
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
            /* Fortran order is only how a .npy file happens to be, unless it was asked for. */
            const bool keeps_order =
                request->has_layout[i] || mo_weights_format(request->weights) != MO_FORMAT_NPY;
            total += entry->size;
            status =
                request->descs[i]
                    ? mo_weights_writer_declare(request->writer, entry->name, request->descs[i],
                                                keeps_order ? MO_SAVE_KEEP_ORDER : 0)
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

static bool is_row_major(const mo_desc_t *desc) {
    mo_desc_t *plain = NULL;
    const bool is_same = mo_desc_create(&plain, mo_desc_dtype(desc), mo_desc_rank(desc),
                                        mo_desc_dims(desc), NULL) == MO_OK &&
                         mo_desc_equal(desc, plain);
    mo_desc_release(plain);
    return is_same;
}

static bool is_stored_as(const mo_weights_t *written, const char *name, const mo_desc_t *desc) {
    mo_memory_t *tensor = NULL;
    const bool is_same = mo_weights_get(&tensor, written, name) == MO_OK &&
                         mo_desc_equal(mo_memory_desc(tensor), desc);
    mo_memory_release(tensor);
    return is_same;
}

/* Only a GGUF made from another format is reviewed. One made from a GGUF is of no less use to
 * llama.cpp than its input was. */
static void review_new_gguf(const mo_weights_t *written, const char *path) {
    if (!mo_weights_find_metadata(written, "general.architecture")) {
        complain(EXIT_SUCCESS,
                 "%s has no general.architecture, so llama.cpp cannot use it; a model for "
                 "llama.cpp must start as a GGUF",
                 path);
        return;
    }
    for (size_t i = 0; i < mo_weights_count(written); i++) {
        const mo_weights_entry_t *entry = mo_weights_find(written, mo_weights_name(written, i));
        if (entry->rank == 1 && is_float(entry->dtype) && entry->dtype != MO_F32) {
            complain(EXIT_SUCCESS,
                     "%s is %s, but llama.cpp needs vectors in f32; --type f32 widens them",
                     entry->name, mo_dtype_name(entry->dtype));
            return;
        }
    }
}

/* Opens the output, and notes where its format has fallen short of what the user would expect. A
 * tensor that is prepacked is no surprise if it was so before, or if its layout was asked for. */
static void review_output(const request_t *request) {
    mo_weights_t *written = NULL;
    size_t as_bytes = 0;
    if (mo_weights_open(&written, request->paths[1], MO_TRUST_PADDING) != MO_OK)
        return;
    const bool is_npy = mo_weights_format(written) == MO_FORMAT_NPY;
    for (size_t i = 0; i < mo_weights_count(request->weights); i++) {
        const mo_weights_entry_t *old = entry_at(request, i);
        if (!old)
            continue;
        const mo_weights_entry_t *saved =
            mo_weights_find(written, is_npy ? mo_weights_name(written, 0) : old->name);
        const bool is_laid_out = request->has_layout[i] && !is_row_major(request->descs[i]);
        if (saved && saved->is_prepacked && !old->is_prepacked && !is_laid_out && as_bytes++ == 0)
            complain(EXIT_SUCCESS,
                     "%s is saved prepacked, as the format lacks its type or shape, so other "
                     "readers see only its bytes",
                     old->name);
        if (saved && is_laid_out && !is_stored_as(written, saved->name, request->descs[i]))
            complain(EXIT_SUCCESS,
                     "%s is saved row-major, as a .npy file has only that order and its reverse",
                     old->name);
    }
    if (as_bytes > 1)
        complain(EXIT_SUCCESS, "%zu more are saved as bytes likewise", as_bytes - 1);
    if (mo_weights_format(written) == MO_FORMAT_GGUF &&
        mo_weights_format(request->weights) != MO_FORMAT_GGUF)
        review_new_gguf(written, request->paths[1]);
    mo_weights_release(written);
}

static int convert(request_t *request) {
    if (mo_weights_open(&request->weights, request->paths[0], MO_TRUST_PADDING) != MO_OK ||
        mo_stream_create_threads(&request->stream, 0) != MO_OK)
        return complain(EXIT_FAILURE, "%s", mo_last_error());
    const output_kind_t output = judge_output(request->paths[1], request->weights);
    if (output == OUTPUT_IS_REFUSED)
        return EXIT_FAILURE;
    request->losses.replaces_input = output == OUTPUT_IS_INPUT;
    request->descs = calloc(mo_weights_count(request->weights) + 1, sizeof(mo_desc_t *));
    request->has_layout = calloc(mo_weights_count(request->weights) + 1, sizeof(bool));
    request->changes.writes_gguf = ends_in(request->paths[1], ".gguf");
    if (!request->descs || !request->has_layout)
        return complain(EXIT_FAILURE, "out of memory");
    if (plan_changes(request) != MO_OK)
        return complain(EXIT_FAILURE, "%s", mo_last_error());
    if (!report_changes(&request->changes))
        return EXIT_FAILURE;
    if (look_for_omissions(request) != MO_OK || create_writer(request) != MO_OK ||
        write_tensors(request) != MO_OK)
        return complain(EXIT_FAILURE, "%s", mo_last_error());
    report_losses(&request->losses);
    review_output(request);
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
    free(request.has_layout);
    release_survey(&request.changes.survey);
    mo_stream_release(request.stream);
    mo_weights_release(request.whole_model);
    mo_weights_release(request.weights);
    return status;
}
