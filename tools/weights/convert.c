/* memobj convert: the options and the reports around mo_weights_convert. */
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif
#include "common/arguments.h"
#include "common/commands.h"
#include "common/terminal.h"
#include "listing.h"
#include "progress.h"
#include "settings.h"

#include <memobj/convert.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char convert_help[] =
    "Usage: memobj convert IN OUT [OPTION]...\n"
    "\n"
    "Writes the model IN, a file or a folder, as OUT, which may be IN itself. OUT's extension is\n"
    ".safetensors, .gguf or .npy. Any other OUT is a folder, and gets IN's small files too.\n"
    "Metadata and the tensors that no option changes are kept as they are.\n"
    "\n"
    "  --scheme NAME     quantise as transformers loads it: int4-g128, int8-channel, fp8-channel,\n"
    "                    fp8-block, mxfp4 or nvfp4. It takes the matrices named *.weight but for\n"
    "                    embeddings and the head, or those of each --match with no option after "
    "it\n"
    "  --preset NAME     quantise a GGUF for llama.cpp: q4_k_m, q5_k_m, q6_k, q4_0 or q8_0\n"
    "  --match PATTERN   the next --type and --layout are for the names that match, as in\n"
    "                    '*.ffn_*.weight'; later patterns override earlier ones\n"
    "  --type TYPE       such as bf16 or q4_0; it applies a quantised tensor's scales. Before any\n"
    "                    --match it changes only floats, and for a block type only matrices. In "
    "GGUF\n"
    "                    it leaves what llama.cpp needs in f32, unless a --match names that in "
    "full\n"
    "  --layout LAYOUT   such as BA16a64b2a, which is saved prepacked\n"
    "  --only PATTERN    leave out the tensors whose names match no such pattern\n"
    "  --max-shard-size SIZE\n"
    "                    write shards of at most this size, such as 5GB or 500MiB\n"
    "  --set KEY=VALUE   add or change metadata; an old key keeps its type\n"
    "  --unset KEY       leave out metadata\n"
    "  --threads N       use N threads (default: one for each core)\n"
    "  --dry-run         show what would change, and write nothing\n"
    "\n"
    "A tensor whose dims do not suit the type or layout is passed over, with a note. Any loss\n"
    "beyond rounding gets a note too, or a refusal if OUT is IN. OUT is never an existing shard.\n"
    "After a failure or Ctrl-C, the old files are as they were.\n";

enum { MOST_OF_AN_OPTION = 64 };

typedef struct {
    const char *paths[2];
    mo_convert_options_t options;
    mo_convert_rule_t rules[MOST_OF_AN_OPTION];
    const char *only[MOST_OF_AN_OPTION], *set[MOST_OF_AN_OPTION], *unset[MOST_OF_AN_OPTION];
    setting_t settings[MOST_OF_AN_OPTION];
    int threads;
    mo_weights_t *weights;
} request_t;

static bool has_room(size_t count) {
    return count < MOST_OF_AN_OPTION ||
           !complain(EXIT_USAGE, "there are more than %d patterns or keys", MOST_OF_AN_OPTION);
}

static bool add_text(const char **texts, size_t *count, const char *text) {
    if (!has_room(*count))
        return false;
    texts[(*count)++] = text;
    return true;
}

static bool take_rule(request_t *request, int option, const char *value) {
    size_t *count = &request->options.rule_count;
    if (option == 'm' && !has_room(*count))
        return false;
    *count += option == 'm' || *count == 0;
    mo_convert_rule_t *rule = &request->rules[*count - 1];
    rule->struct_size = sizeof *rule;
    if (option != 't') {
        *(option == 'm' ? &rule->match : &rule->layout) = value;
        return true;
    }
    if (strchr(value, ':'))
        return !complain(EXIT_USAGE, "--type: give the type alone");
    /* Unlike mo_dtype_from_name, the parser lists the types when it refuses a name. */
    mo_desc_t *empty = NULL;
    if (mo_desc_parse_with_dims(&empty, value, 1, (int64_t[]){0}) != MO_OK)
        return !complain(EXIT_USAGE, "--type: %s", mo_last_error());
    rule->type = mo_desc_dtype(empty);
    mo_desc_release(empty);
    return true;
}

/* As in transformers, GB is a power of ten and GiB a power of two. */
static bool take_size(uint64_t *size, const char *value) {
    static const char letters[] = "kKmMgGtT";
    char *unit = NULL;
    double bytes = strtod(value, &unit);
    unit += *unit == ' ';
    const char *letter = *unit ? strchr(letters, *unit) : NULL, *rest = unit + (letter != NULL);
    const bool is_binary = letter && strcasecmp(rest, "iB") == 0;
    for (ptrdiff_t power = letter ? (letter - letters) / 2 + 1 : 0; power > 0; power--)
        bytes *= is_binary ? 1024 : 1000;
    if (!(bytes >= 1 && bytes < 0x1p63) || (*rest && !is_binary && strcasecmp(rest, "B") != 0))
        return !complain(EXIT_USAGE,
                         "--max-shard-size \"%s\" must be a size such as 5GB, 500MiB or 1000000",
                         value);
    *size = (uint64_t)bytes;
    return true;
}

static bool take_choice(const char **choice, const char *option, const char *value,
                        const char *(*name_at)(size_t index)) {
    char choices[256] = "";
    for (size_t i = 0, length = 0; name_at(i); i++) {
        if (strcasecmp(value, *choice = name_at(i)) == 0)
            return true;
        length += (size_t)snprintf(choices + length, sizeof choices - length, " %s", name_at(i));
    }
    return !complain(EXIT_USAGE, "%s \"%s\" is unknown; the choices are%s", option, value, choices);
}

static bool take_option(int option, const char *value, void *context) {
    request_t *request = context;
    mo_convert_options_t *options = &request->options;
    switch (option) {
    case 'o': return add_text(request->only, &options->only_count, value);
    case 's': return add_text(request->set, &options->set_count, value);
    case 'u': return add_text(request->unset, &options->unset_count, value);
    case 'S': return take_choice(&options->scheme, "--scheme", value, mo_weights_scheme_name);
    case 'P': return take_choice(&options->preset, "--preset", value, mo_weights_preset_name);
    case 'M': return take_size(&options->max_shard_size, value);
    case 'T': return take_thread_count(&request->threads, value);
    case 'n': options->flags |= MO_DRY_RUN; return true;
    default: return take_rule(request, option, value);
    }
}

static void print_note(const char *text, void *context) {
    (void)context;
    clear_progress();
    complain(EXIT_SUCCESS, "%s", text);
}

static void print_step(const mo_convert_step_t *step, void *context) {
    const request_t *request = context;
    char old[MO_DESC_TEXT_SIZE], new[MO_DESC_TEXT_SIZE] = "unchanged";
    describe_tensor(request->weights, step->input, old);
    if (step->desc)
        mo_desc_format(step->desc, new, sizeof new);
    write_name(stdout, step->input->name);
    fputs(": ", stdout);
    write_name(stdout, old);
    printf("%s -> %s%s%s, %" PRIu64 " bytes\n", step->input->group ? " with scales" : "", new,
           step->takes_scheme ? " in " : "", step->takes_scheme ? request->options.scheme : "",
           step->size);
}

static void print_result(const request_t *request, const mo_convert_result_t *result) {
    char sizes[2][NUMBER_TEXT_SIZE];
    fputs(request->options.flags & MO_DRY_RUN ? "would write " : "wrote ", stdout);
    write_name(stdout, request->paths[1]);
    printf(": %s -> %s (%.0f%%), %zu of %zu tensors changed, %zu file%s\n",
           size_text(result->input_size, sizes[0]), size_text(result->output_size, sizes[1]),
           100 * (double)result->output_size / (double)result->input_size, result->changed_count,
           result->object_count, result->file_count, result->file_count == 1 ? "" : "s");
}

/* A new key gets a type where the output is likely to be a GGUF, whose readers need one. */
static bool has_typed_metadata(const request_t *request) {
    const char *extension = strrchr(request->paths[1], '.');
    return mo_weights_format(request->weights) == MO_FORMAT_GGUF ||
           (extension && strcasecmp(extension, ".gguf") == 0);
}

static int convert(request_t *request) {
    mo_convert_options_t *options = &request->options;
    const mo_convert_rule_t *rules[MOST_OF_AN_OPTION];
    const mo_metadata_t *set[MOST_OF_AN_OPTION];
    if (mo_weights_open(&request->weights, request->paths[0], MO_TRUST_PADDING) != MO_OK ||
        mo_stream_create_threads(&options->stream, request->threads) != MO_OK)
        return complain(EXIT_FAILURE, "%s", mo_last_error());
    for (size_t i = 0; i < MOST_OF_AN_OPTION; i++) {
        rules[i] = &request->rules[i];
        set[i] = &request->settings[i].value;
        if (i < options->set_count && !read_setting(&request->settings[i], request->set[i],
                                                    request->weights, has_typed_metadata(request)))
            return EXIT_USAGE;
    }
    mo_convert_options_t all = *options;
    all.rules = rules;
    all.set = set;
    all.step = all.flags & MO_DRY_RUN ? print_step : NULL;
    mo_convert_result_t result = {.struct_size = sizeof result};
    start_progress();
    const mo_status_t status =
        mo_weights_convert(request->paths[1], request->weights, &all, &result);
    clear_progress();
    if (status != MO_OK) {
        stop_if_interrupted();
        return complain(EXIT_FAILURE, "%s", mo_last_error());
    }
    print_result(request, &result);
    return EXIT_SUCCESS;
}

int convert_command(int argc, char **argv) {
    /* getopt_long takes abbreviations, and --m and --t must keep the meanings that they have had.
     */
    static const struct option options[] = {{"match", required_argument, NULL, 'm'},
                                            {"m", required_argument, NULL, 'm'},
                                            {"ma", required_argument, NULL, 'm'},
                                            {"type", required_argument, NULL, 't'},
                                            {"t", required_argument, NULL, 't'},
                                            {"layout", required_argument, NULL, 'l'},
                                            {"only", required_argument, NULL, 'o'},
                                            {"scheme", required_argument, NULL, 'S'},
                                            {"preset", required_argument, NULL, 'P'},
                                            {"max-shard-size", required_argument, NULL, 'M'},
                                            {"set", required_argument, NULL, 's'},
                                            {"unset", required_argument, NULL, 'u'},
                                            {"threads", required_argument, NULL, 'T'},
                                            {"dry-run", no_argument, NULL, 'n'},
                                            {0}};
    request_t request = {.options = {sizeof request.options, .only = request.only,
                                     .unset = request.unset, .note = print_note,
                                     .progress = show_progress, .context = &request,
                                     .option_prefix = "--"}};
    if (!read_arguments(&(syntax_t){"convert", "IN and OUT", options, take_option, &request, 2, 2},
                        argc, argv, request.paths))
        return EXIT_USAGE;
    const int status = convert(&request);
    for (size_t i = 0; i < request.options.set_count; i++)
        free(request.settings[i].key);
    mo_stream_release(request.options.stream);
    mo_weights_release(request.weights);
    return status;
}
