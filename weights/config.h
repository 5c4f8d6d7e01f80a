/* A checkpoint's config.json. Only its member quantization_config concerns us: it says by which
 * method the weights were quantised, and what their shapes cannot show. */
#ifndef MO_WEIGHTS_CONFIG_H
#define MO_WEIGHTS_CONFIG_H

#include "store.h"

#define MO_CONFIG_NAME "config.json"

/* A file that is in no folder of its own keeps the member under this key of its metadata. */
#define MO_CONFIG_KEY "quantization_config"

enum { MO_MOST_CONFIG_BYTES = 16 << 20, MO_MOST_GROUPINGS = 32 };

/* One way in which the checkpoint's matrices may be quantised. */
typedef struct {
    int64_t rows, columns;       /* The elements that share a scale. 0 means the whole dim. */
    int bits;                    /* 0 if the config does not say */
    bool is_float, is_symmetric; /* These two count only if `bits` is known. */
} mo_grouping_t;

/* It is all zeros if the checkpoint has no quantization_config. */
typedef struct {
    const char *origin; /* the file that it came from, for messages */
    const char *text;   /* the member, as compact JSON */
    const char *method; /* quant_method, in lower case */
    /* Why no quantised tensor of the checkpoint can be read as values, or NULL. */
    const char *problem;
    bool stores_zeros_less_one; /* as GPTQ's first format does */
    bool has_activation_order;
    int grouping_count; /* It is 0 for a method whose tensors' shapes are enough. */
    mo_grouping_t groupings[MO_MOST_GROUPINGS];
} mo_quant_config_t;

/* Reads a whole config.json. Its texts go to the store. */
mo_status_t mo_read_config(mo_quant_config_t *config, mo_store_t *store, const char *text,
                           size_t size);

/* Reads a quantization_config alone. */
mo_status_t mo_read_quant_config(mo_quant_config_t *config, mo_store_t *store, const char *text);

/* Appends a config.json that is like `text`, but has this quantization_config, or none for NULL.
 * Unless `dtype` is NULL, it replaces the name of the model's type. */
mo_status_t mo_rewrite_config(mo_bytes_t *out, const char *text, size_t size,
                              const char *quant_config, const char *dtype);

#endif
