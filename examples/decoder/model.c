#include "model.h"

#include <memobj/weights.h>

#include <stdio.h>
#include <string.h>

enum { NAME_SIZE = 64, MOST_TENSORS = 4 + 2 * LAYER_AFFINES * MOST_LAYERS };

/* Where each tensor of the model goes, and its name in the files. */
typedef struct {
    size_t count;
    memory_t **places[MOST_TENSORS];
    char names[MOST_TENSORS][NAME_SIZE];
} listing_t;

static void list_tensor(listing_t *listing, memory_t **place, const char *name, const char *kind) {
    snprintf(listing->names[listing->count], NAME_SIZE, "%s.%s", name, kind);
    listing->places[listing->count++] = place;
}

static void list_tensors(listing_t *listing, model_t *model) {
    static const char *const parts[LAYER_AFFINES] = {"ln_1", "attn.c_attn", "attn.c_proj",
                                                     "ln_2", "mlp.c_fc",    "mlp.c_proj"};
    listing->count = 0;
    list_tensor(listing, &model->tokens, "wte", "weight");
    list_tensor(listing, &model->positions, "wpe", "weight");
    list_tensor(listing, &model->last_norm.weight, "ln_f", "weight");
    list_tensor(listing, &model->last_norm.bias, "ln_f", "bias");
    for (int layer = 0; layer < model->layer_count; layer++)
        for (int part = 0; part < LAYER_AFFINES; part++) {
            char name[NAME_SIZE / 2];
            snprintf(name, sizeof name, "h.%d.%s", layer, parts[part]);
            list_tensor(listing, &model->layers[layer][part].weight, name, "weight");
            list_tensor(listing, &model->layers[layer][part].bias, name, "bias");
        }
}

/* Some checkpoints put "transformer." before every name. */
static mo_status_t map_tensors(model_t *model, listing_t *listing, const char *path) {
    mo_weights_t *weights = NULL;
    MO_RETURN_ON_ERROR(mo_weights_open(&weights, path, 0));
    const char *prefix = mo_weights_find(weights, "wte.weight") ? "" : "transformer.";
    char name[2 * NAME_SIZE];
    for (model->layer_count = 0; model->layer_count < MOST_LAYERS; model->layer_count++) {
        snprintf(name, sizeof name, "%sh.%d.ln_1.weight", prefix, model->layer_count);
        if (!mo_weights_find(weights, name))
            break;
    }
    list_tensors(listing, model);
    mo_status_t status = MO_OK;
    for (size_t i = 0; i < listing->count && status == MO_OK; i++) {
        snprintf(name, sizeof name, "%s%s", prefix, listing->names[i]);
        status = mo_weights_get_scaled(listing->places[i], weights, name);
    }
    mo_weights_release(weights); /* The tensors keep the mapping. */
    return status;
}

/* Replaces a matrix by its quantised panels, and any other tensor by its values as f32. */
static mo_status_t pack_tensor(memory_t **tensor, bool is_matrix) {
    const mo_scheme_t scheme = {sizeof scheme, .rule = MO_SCALES_ABSMAX, (int64_t[]){GROUP, 1},
                                MO_F32};
    const mo_desc_t *stored = mo_memory_desc(*tensor);
    mo_desc_t *desc = NULL;
    memory_t *packed = NULL;
    MO_RETURN_ON_ERROR(mo_desc_parse_with_dims(&desc, is_matrix ? "s8:Ba16b" : "f32",
                                               mo_desc_rank(stored), mo_desc_dims(stored)));
    MO_RETURN_ON_ERROR(is_matrix ? mo_memory_create_scaled(&packed, desc, &scheme, NULL, 0)
                                 : mo_memory_create(&packed, desc, NULL, 0));
    MO_RETURN_ON_ERROR(mo_reorder(packed, *tensor, NULL, NULL));
    mo_desc_release(desc);
    mo_memory_release(*tensor);
    *tensor = packed;
    return MO_OK;
}

static mo_status_t pack(model_t *model, listing_t *listing, const char *checkpoint_path,
                        const char *packed_path) {
    MO_RETURN_ON_ERROR(map_tensors(model, listing, checkpoint_path));
    memory_t *by_token = model->tokens, *tensors[MOST_TENSORS];
    MO_RETURN_ON_ERROR(mo_memory_permute(&model->tokens, by_token, (int[]){1, 0}));
    mo_memory_release(by_token);
    const char *names[MOST_TENSORS];
    for (size_t i = 0; i < listing->count; i++) {
        memory_t **place = listing->places[i];
        MO_RETURN_ON_ERROR(pack_tensor(place, mo_desc_rank(mo_memory_desc(*place)) == 2 &&
                                                  place != &model->positions));
        tensors[i] = *place;
        names[i] = listing->names[i];
    }
    /* The product reads each column's scales as one run, so their order is kept too. */
    const mo_weights_options_t options = {sizeof options, .flags = MO_SAVE_KEEP_ORDER};
    MO_RETURN_ON_ERROR(mo_weights_save(packed_path, listing->count, names, tensors, &options));
    model_close(model);
    fprintf(stderr, "packed %s into %s\n", checkpoint_path, packed_path);
    return MO_OK;
}

mo_status_t model_open(model_t *model, const char *checkpoint_path, const char *packed_path) {
    static listing_t listing;
    mo_status_t status = map_tensors(model, &listing, packed_path);
    if (status == MO_IO_ERROR &&
        (status = pack(model, &listing, checkpoint_path, packed_path)) == MO_OK)
        status = map_tensors(model, &listing, packed_path);
    MO_RETURN_ON_ERROR(status);
    if (!mo_memory_is_scaled(model->tokens))
        return mo_backend_fail(MO_INVALID_ARGUMENT,
                               "the second file is not a packed model; name a new one");
    model->width = dim_of(model->tokens, 0);
    model->vocabulary = dim_of(model->tokens, 1);
    return MO_OK;
}

void model_close(model_t *model) {
    static listing_t listing;
    list_tensors(&listing, model);
    for (size_t i = 0; i < listing.count; i++)
        mo_memory_release(*listing.places[i]);
    memset(model, 0, sizeof *model);
}
