/* Continues several texts with a model of the GPT-2 family, always by the likeliest token.
 *
 * A failure ends the program at once, so no function releases what it holds on that path. */
#include "kernels.h"
#include "step.h"

#include <memobj/weights.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "Usage: decoder [--logits FILE] CHECKPOINT PACKED LENGTH PREFIX ENDING...\n\n"
    "CHECKPOINT is the model's safetensors file. PACKED, which ends in .gguf, is made\n"
    "from it on the first run. Each of up to 16 texts is PREFIX and then an ENDING,\n"
    "which are token ids with commas between them. Each is continued to LENGTH\n"
    "tokens, at most 1024, and printed. FILE gets the logits of the last tokens.\n";

typedef struct {
    const char *logits_path, *checkpoint_path, *packed_path;
    int64_t length, prefix_length, count, given[MOST_SEQUENCES];
    int32_t texts[MOST_SEQUENCES][MOST_POSITIONS];
} request_t;

/* Appends a list of ids to a text of `*length` tokens. The text must stay shorter than `most`. */
static bool read_ids(int32_t *text, int64_t *length, int64_t most, const char *list) {
    for (char *end = NULL; *length < most - 1; list = end + 1) {
        const long long id = strtoll(list, &end, 10);
        if (end == list || id < 0 || id > INT32_MAX || (*end && *end != ','))
            return false;
        text[(*length)++] = (int32_t)id;
        if (!*end)
            return true;
    }
    return false;
}

static bool read_request(request_t *request, int argc, char **argv) {
    if (argc > 2 && strcmp(argv[1], "--logits") == 0) {
        request->logits_path = argv[2];
        argc -= 2;
        argv += 2;
    }
    request->count = argc - 5;
    if (request->count < 1 || request->count > MOST_SEQUENCES)
        return false;
    request->checkpoint_path = argv[1];
    request->packed_path = argv[2];
    char *end = NULL;
    request->length = strtoll(argv[3], &end, 10);
    bool is_right = !*end && request->length > 0 && request->length <= MOST_POSITIONS;
    for (int64_t i = 0; i < request->count && is_right; i++) {
        is_right = read_ids(request->texts[i], &request->given[i], request->length, argv[4]);
        request->prefix_length = request->given[i];
        is_right = is_right &&
                   read_ids(request->texts[i], &request->given[i], request->length, argv[5 + i]);
    }
    return is_right;
}

static int32_t find_likeliest(const memory_t *logits, int64_t row) {
    const int64_t count = dim_of(logits, 1);
    const float *values = floats_of(logits) + row * count;
    int32_t best = 0;
    for (int32_t token = 1; token < count; token++)
        best = values[token] > values[best] ? token : best;
    return best;
}

/* The prefix is run once, as the first sequence, and the others then fork from that. */
static mo_status_t generate(decoder_t *decoder, request_t *request) {
    static sequence_t sequences[MOST_SEQUENCES];
    for (int64_t at = 0; at + 1 < request->length; at++) {
        const int64_t count = at < request->prefix_length ? 1 : request->count;
        int32_t tokens[MOST_SEQUENCES];
        for (int64_t i = 0; i < count; i++) {
            if (i > 0 && at == request->prefix_length)
                MO_RETURN_ON_ERROR(cache_fork(&decoder->cache, &sequences[i], &sequences[0]));
            tokens[i] = request->texts[i][at];
        }
        memory_t *logits = NULL;
        MO_RETURN_ON_ERROR(run_step(&logits, decoder, sequences, tokens, count));
        for (int64_t i = 0; i < count; i++)
            if (at + 1 >= request->given[i])
                request->texts[i][at + 1] = find_likeliest(logits, i);
        if (request->logits_path && at + 2 == request->length)
            MO_RETURN_ON_ERROR(mo_weights_save(request->logits_path, 1, (const char *[]){"logits"},
                                               &logits, NULL));
        mo_memory_release(logits);
    }
    return MO_OK;
}

static mo_status_t run(request_t *request) {
    static decoder_t decoder;
    MO_RETURN_ON_ERROR(model_open(&decoder.model, request->checkpoint_path, request->packed_path));
    MO_RETURN_ON_ERROR(cache_create(&decoder.cache, &decoder.model,
                                    request->count * (request->length / PAGE + 1)));
    MO_RETURN_ON_ERROR(plan_activations(&decoder, request->count, request->length));
    MO_RETURN_ON_ERROR(generate(&decoder, request));
    for (int64_t i = 0; i < request->count; i++)
        for (int64_t at = 0; at < request->length; at++)
            printf("%d%c", (int)request->texts[i][at], at + 1 < request->length ? ',' : '\n');
    mo_arena_release(decoder.arena);
    cache_release(&decoder.cache);
    model_close(&decoder.model);
    return MO_OK;
}

int main(int argc, char **argv) {
    static request_t request;
    if (!read_request(&request, argc, argv)) {
        fputs(usage, stderr);
        return 2;
    }
    if (run(&request) == MO_OK)
        return EXIT_SUCCESS;
    fprintf(stderr, "decoder: %s\n", mo_last_error());
    return EXIT_FAILURE;
}
