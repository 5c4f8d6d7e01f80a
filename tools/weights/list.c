/* memobj list: the tensors and the metadata of a weights file. */
#include "as_json.h"
#include "common/arguments.h"
#include "common/commands.h"
#include "listing.h"
#include "common/terminal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char list_help[] =
    "Usage: memobj list [OPTION]... FILE\n"
    "\n"
    "Lists each tensor's name, descriptor and size in bytes, and then the metadata. FILE is\n"
    "safetensors, the index of several, GGUF, .npy or a model's folder. Quantised codes and their\n"
    "scales are listed as one tensor. Long values are shortened.\n"
    "\n"
    "  --stored   list codes and scales apart, as they are stored\n"
    "  --json     write one JSON object instead, with both lists and every value whole\n";

enum { WIDEST_NAME = 60, WIDEST_DESC = 24, SHOWN_VALUES = 6, SHOWN_BYTES = 100 };

static void write_padded(const char *name, int width) {
    const int written = write_name(stdout, name);
    printf("%*s", written < width ? width - written + 2 : 2, "");
}

static int widen(int width, const char *name) {
    return strlen(name) > (size_t)width && strlen(name) <= WIDEST_NAME ? (int)strlen(name) : width;
}

static const mo_weights_entry_t *entry_at(const mo_weights_t *weights, size_t index,
                                          bool as_stored) {
    return as_stored ? mo_weights_find(weights, mo_weights_name(weights, index))
                     : mo_weights_object(weights, index);
}

static void list_tensors(const mo_weights_t *weights, bool as_stored) {
    const size_t count = as_stored ? mo_weights_count(weights) : mo_weights_object_count(weights);
    int width = 0;
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        width = widen(width, entry_at(weights, i, as_stored)->name);
    for (size_t i = 0; i < count; i++) {
        const mo_weights_entry_t *entry = entry_at(weights, i, as_stored);
        char desc[MO_DESC_TEXT_SIZE];
        describe_tensor(weights, entry, desc);
        write_padded(entry->name, width);
        write_padded(desc, WIDEST_DESC);
        printf("%11" PRIu64 "%s", entry->size, entry->dtype ? "" : "  only as bytes");
        print_scaling(entry);
        putchar('\n');
        total += entry->size;
    }
    printf("%s, %zu tensor%s, %" PRIu64 " bytes\n", format_text(weights), count,
           count == 1 ? "" : "s", total);
}

static void write_element(const mo_metadata_t *value, size_t index) {
    if (value->dtype) {
        fputs(number_text(value, index, (char[NUMBER_TEXT_SIZE]){0}), stdout);
        return;
    }
    const char *text = ((const char *const *)value->values)[index];
    size_t shown = value->lengths[index] < SHOWN_BYTES ? value->lengths[index] : SHOWN_BYTES;
    while (shown > 0 && (text[shown] & 0xC0) == 0x80)
        shown--;
    putchar('"');
    write_escaped(stdout, text, shown);
    printf("\"%s", shown < value->lengths[index] ? "..." : "");
}

static void list_metadata(const mo_weights_t *weights) {
    int width = 0;
    for (size_t i = 0; i < mo_weights_metadata_count(weights); i++)
        width = widen(width, mo_weights_metadata(weights, i)->key);
    for (size_t i = 0; i < mo_weights_metadata_count(weights); i++) {
        const mo_metadata_t *value = mo_weights_metadata(weights, i);
        fputs(i ? "" : "\n", stdout);
        write_padded(value->key, width);
        fputs(value->is_array ? "[" : "", stdout);
        for (size_t j = 0; j < value->count && j < SHOWN_VALUES; j++) {
            fputs(j ? ", " : "", stdout);
            write_element(value, j);
        }
        if (value->count > SHOWN_VALUES)
            printf(", and %zu more", value->count - SHOWN_VALUES);
        puts(value->is_array ? "]" : "");
    }
}

typedef struct {
    bool as_json, as_stored;
} request_t;

static bool take_flag(int option, const char *value, void *context) {
    request_t *request = context;
    (void)value;
    return *(option == 'j' ? &request->as_json : &request->as_stored) = true;
}

int list_command(int argc, char **argv) {
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'}, {"stored", no_argument, NULL, 's'}, {0}};
    const char *path = NULL;
    request_t request = {false, false};
    mo_weights_t *weights = NULL;
    if (!read_arguments(&(syntax_t){"list", "one FILE", options, take_flag, &request, 1, 1}, argc,
                        argv, &path))
        return EXIT_USAGE;
    if (mo_weights_open(&weights, path, MO_TRUST_PADDING) != MO_OK)
        return complain(EXIT_FAILURE, "%s", mo_last_error());
    const int status = request.as_json ? list_as_json(weights) : EXIT_SUCCESS;
    if (!request.as_json) {
        list_tensors(weights, request.as_stored);
        list_metadata(weights);
    }
    note_doubts(weights);
    mo_weights_release(weights);
    return status;
}
