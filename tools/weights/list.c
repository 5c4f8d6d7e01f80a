/* memobj list: the tensors and the metadata of a weights file. */
#include "common/arguments.h"
#include "common/commands.h"
#include "listing.h"
#include "common/terminal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char list_help[] =
    "Usage: memobj list [--json] FILE\n"
    "\n"
    "Lists each tensor's name, descriptor and size in bytes, and then the metadata. FILE is\n"
    "safetensors, the index of several, GGUF or .npy. Long values are shortened.\n"
    "\n"
    "  --json   write one JSON object instead, with every value whole\n";

enum { WIDEST_NAME = 60, WIDEST_DESC = 24, SHOWN_VALUES = 6, SHOWN_BYTES = 100 };

static void write_padded(const char *name, int width) {
    const int written = write_name(stdout, name);
    printf("%*s", written < width ? width - written + 2 : 2, "");
}

static int widen(int width, const char *name) {
    return strlen(name) > (size_t)width && strlen(name) <= WIDEST_NAME ? (int)strlen(name) : width;
}

static void list_tensors(const mo_weights_t *weights) {
    int width = 0;
    uint64_t total = 0;
    for (size_t i = 0; i < mo_weights_count(weights); i++)
        width = widen(width, mo_weights_name(weights, i));
    for (size_t i = 0; i < mo_weights_count(weights); i++) {
        const mo_weights_entry_t *entry = mo_weights_find(weights, mo_weights_name(weights, i));
        char desc[MO_DESC_TEXT_SIZE];
        describe_tensor(weights, entry->name, desc);
        write_padded(entry->name, width);
        write_padded(desc, WIDEST_DESC);
        printf("%11" PRIu64 "%s\n", entry->size, entry->dtype ? "" : "  only as bytes");
        total += entry->size;
    }
    printf("%s, %zu tensor%s, %" PRIu64 " bytes\n", format_text(weights), mo_weights_count(weights),
           mo_weights_count(weights) == 1 ? "" : "s", total);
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

static bool take_json(int option, const char *value, void *as_json) {
    (void)option, (void)value;
    return *(bool *)as_json = true;
}

int list_command(int argc, char **argv) {
    static const struct option options[] = {{"json", no_argument, NULL, 'j'}, {0}};
    const char *path = NULL;
    bool as_json = false;
    mo_weights_t *weights = NULL;
    if (!read_arguments(&(syntax_t){"list", "one FILE", options, take_json, &as_json, 1, 1}, argc,
                        argv, &path))
        return EXIT_USAGE;
    if (mo_weights_open(&weights, path, MO_TRUST_PADDING) != MO_OK)
        return complain(EXIT_FAILURE, "%s", mo_last_error());
    const int status = as_json ? list_as_json(weights) : EXIT_SUCCESS;
    if (!as_json) {
        list_tensors(weights);
        list_metadata(weights);
    }
    note_doubts(weights);
    mo_weights_release(weights);
    return status;
}
