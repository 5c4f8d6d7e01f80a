#include "config.h"

#include "json.h"

#include <stdlib.h>
#include <string.h>

#ifdef MO_HAVE_YAJL
typedef mo_status_t (*take_t)(void *context, const mo_json_t *member);

/* Python writes Infinity, which is not JSON. A number of the same length takes its place, which
 * Python reads as infinity again. */
static void replace_infinities(char *text, size_t size) {
    static const char word[] = "Infinity";
    bool is_in_string = false;
    for (size_t at = 0; at < size; at++)
        if (is_in_string && text[at] == '\\')
            at++;
        else if (text[at] == '"')
            is_in_string = !is_in_string;
        else if (!is_in_string && size - at >= strlen(word) &&
                 memcmp(text + at, word, strlen(word)) == 0)
            memcpy(text + at, "9e999999", sizeof word - 1);
}

/* The copy is `before`, the text without any byte-order mark, and `after`. */
static mo_status_t read_members(const char *before, const char *text, size_t size,
                                const char *after, take_t take, void *context) {
    if (size > MO_MOST_CONFIG_BYTES)
        return INVALID("it is past the limit of %d bytes", MO_MOST_CONFIG_BYTES);
    if (size == 0)
        return INVALID("it is empty");
    if (size >= 2 && (memchr(text, 0, 2) || (uint8_t)*text >= 0xFE))
        return INVALID("it is UTF-16 or UTF-32 text; save it as UTF-8");
    const size_t mark = size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    mo_bytes_t copy = {0};
    mo_bytes_add_text(&copy, before);
    mo_bytes_add(&copy, text + mark, size - mark);
    mo_bytes_add(&copy, after, strlen(after) + 1);
    if (!copy.failed)
        replace_infinities((char *)copy.bytes, copy.size);
    const mo_status_t status =
        copy.failed ? NO_MEMORY()
                    : mo_json_read_members((char *)copy.bytes, copy.size - 1, take, context);
    free(copy.bytes);
    return status;
}

/* Finds a member of this kind. One that is absent or null gives NULL, and any other is refused. */
static mo_status_t find(const mo_json_t **out, const mo_json_t *object, const char *key,
                        mo_json_kind_t kind) {
    static const char *const kinds[] = {"null",   "true or false", "a whole number",
                                        "a text", "a list",        "an object"};
    *out = NULL;
    for (const mo_json_t *member = object->first_child; member; member = member->next_sibling)
        if (strcmp(member->key, key) == 0 && member->kind != MO_JSON_NULL)
            *out = member;
    return !*out || (*out)->kind == kind ? MO_OK : INVALID("%s must be %s", key, kinds[kind]);
}

/* Each of these three leaves its result alone if the member is absent. */

static mo_status_t read_flag(bool *flag, const mo_json_t *object, const char *key) {
    const mo_json_t *member = NULL;
    TRY(find(&member, object, key, MO_JSON_BOOL));
    *flag = member ? *member->text == 't' : *flag;
    return MO_OK;
}

/* A size of -1 means a whole dim, and gives 0. */
static mo_status_t read_size(int64_t *size, const mo_json_t *object, const char *key) {
    const mo_json_t *member = NULL;
    TRY(find(&member, object, key, MO_JSON_NUMBER));
    if (member && (!mo_json_as_count(member, size) || *size == 0) &&
        strcmp(member->text, "-1") != 0)
        return INVALID("%s is %.40s, and must be a whole number above 0", key, member->text);
    return MO_OK;
}

static mo_status_t read_word(const char **word, mo_store_t *store, const mo_json_t *object,
                             const char *key) {
    const mo_json_t *member = NULL;
    TRY(find(&member, object, key, MO_JSON_STRING));
    if (!member)
        return MO_OK;
    char *lower = mo_store_format(store, "%.100s", member->text);
    for (char *at = lower; at && *at; at++)
        *at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);
    return (*word = lower) ? MO_OK : NO_MEMORY();
}

static bool is(const char *word, const char *other) {
    return word && strcmp(word, other) == 0;
}

static mo_status_t read_bits(mo_grouping_t *grouping, const mo_json_t *object, const char *key,
                             int64_t bits) {
    TRY(read_size(&bits, object, key));
    if (bits < 1 || bits > 32)
        return INVALID("%s must be given, from 1 to 32", key);
    grouping->bits = (int)bits;
    return MO_OK;
}

static mo_status_t read_block(mo_grouping_t *grouping, const mo_json_t *object, const char *key) {
    const mo_json_t *pair = NULL;
    TRY(find(&pair, object, key, MO_JSON_ARRAY));
    if (!pair || pair->size != 2 || !mo_json_as_count(pair->first_child, &grouping->rows) ||
        !mo_json_as_count(pair->first_child->next_sibling, &grouping->columns) || !grouping->rows ||
        !grouping->columns)
        return INVALID("%s must be two whole numbers above 0", key);
    return MO_OK;
}

typedef struct {
    mo_quant_config_t *config;
    mo_store_t *store;
} reading_t;

static mo_status_t set_problem(const reading_t *reading, const char *what, const char *value) {
    reading->config->problem =
        mo_store_format(reading->store, "its %s is \"%.100s\", which is not read", what, value);
    return reading->config->problem ? MO_OK : NO_MEMORY();
}

static mo_status_t add_grouping(mo_quant_config_t *config, mo_grouping_t new) {
    for (const mo_grouping_t *old = config->groupings;
         old < config->groupings + config->grouping_count; old++)
        if (old->rows == new.rows && old->columns == new.columns && old->bits == new.bits &&
            old->is_float == new.is_float && old->is_symmetric == new.is_symmetric)
            return MO_OK;
    if (config->grouping_count == MO_MOST_GROUPINGS)
        return INVALID("it has more than the limit of %d ways to quantise", MO_MOST_GROUPINGS);
    config->groupings[config->grouping_count++] = new;
    return MO_OK;
}

/* Reads the `weights` of one of compressed-tensors' config_groups, with that package's defaults. */
static mo_status_t read_weights(const reading_t *reading, const mo_json_t *weights) {
    mo_grouping_t grouping = {1, .is_symmetric = true};
    const char *type = "int", *strategy = NULL;
    int64_t size = -1;
    TRY(read_bits(&grouping, weights, "num_bits", 8));
    TRY(read_word(&type, reading->store, weights, "type"));
    TRY(read_word(&strategy, reading->store, weights, "strategy"));
    TRY(read_flag(&grouping.is_symmetric, weights, "symmetric"));
    TRY(read_size(&size, weights, "group_size"));
    if (!(grouping.is_float = is(type, "float")) && !is(type, "int"))
        return set_problem(reading, "type of weights", type);
    strategy = strategy ? strategy : size < 0 ? "tensor" : size ? "group" : "channel";
    if (is(strategy, "group") || is(strategy, "tensor_group")) {
        if ((grouping.columns = size) <= 0)
            return INVALID("the strategy \"%s\" needs a group_size above 0", strategy);
    } else if (is(strategy, "block")) {
        TRY(read_block(&grouping, weights, "block_structure"));
    } else if (is(strategy, "tensor")) {
        grouping.rows = 0;
    } else if (!is(strategy, "channel")) {
        return set_problem(reading, "strategy", strategy);
    }
    /* The other orders, "weight" and "static", leave the groups in place. */
    const mo_json_t *order = mo_json_member(weights, "actorder", MO_JSON_STRING);
    reading->config->has_activation_order |=
        order && (is(order->text, "group") || is(order->text, "dynamic"));
    return add_grouping(reading->config, grouping);
}

static mo_status_t read_compressed_tensors(const reading_t *reading, const mo_json_t *object) {
    const mo_json_t *groups = NULL, *weights = NULL, *sparsity = NULL, *transforms = NULL;
    const char *format = "dense";
    TRY(find(&groups, object, "config_groups", MO_JSON_OBJECT));
    TRY(find(&sparsity, object, "sparsity_config", MO_JSON_OBJECT));
    TRY(find(&transforms, object, "transform_config", MO_JSON_OBJECT));
    if (sparsity)
        TRY(read_word(&format, reading->store, sparsity, "format"));
    if (!is(format, "dense"))
        return set_problem(reading, "format of sparsity", format);
    TRY(read_word(&format, reading->store, object, "format"));
    if (strstr(format, "marlin") || strstr(format, "mxfp6"))
        return set_problem(reading, "format", format);
    if (transforms && transforms->size)
        reading->config->problem =
            "it has a transform_config, so the values are not the model's own weights";
    if (!groups)
        return INVALID("config_groups is missing");
    for (const mo_json_t *group = groups->first_child; group; group = group->next_sibling) {
        if (group->kind == MO_JSON_ARRAY)
            return set_problem(reading, "preset", group->key);
        TRY(group->kind == MO_JSON_OBJECT
                ? find(&weights, group, "weights", MO_JSON_OBJECT)
                : INVALID("the group \"%.100s\" must be an object", group->key));
        if (weights)
            TRY(mo_blame(group->key, read_weights(reading, weights)));
    }
    return MO_OK;
}

/* GPTQ and AWQ have the same two numbers, and each has several formats under several keys. */
static mo_status_t read_gptq_or_awq(const reading_t *reading, const mo_json_t *object) {
    mo_quant_config_t *config = reading->config;
    const bool is_gptq = is(config->method, "gptq");
    mo_grouping_t grouping = {1, .columns = -1};
    const char *format = is_gptq ? "gptq" : "gemm";
    bool is_marlin = false, has_zero_points = true;
    TRY(read_bits(&grouping, object, "bits", 0));
    TRY(read_size(&grouping.columns, object, "group_size"));
    TRY(read_word(&format, reading->store, object, "format"));
    TRY(read_word(&format, reading->store, object, is_gptq ? "checkpoint_format" : "version"));
    TRY(read_flag(&is_marlin, object, "is_marlin_format"));
    TRY(read_flag(&has_zero_points, object, "zero_point"));
    TRY(read_flag(&config->has_activation_order, object, "desc_act"));
    if (grouping.columns < 0)
        return INVALID("group_size is missing");
    config->stores_zeros_less_one = is(format, "gptq");
    if (is_marlin || !(is_gptq ? is(format, "gptq") || is(format, "gptq_v2") : is(format, "gemm")))
        return set_problem(reading, "format", is_marlin ? "marlin" : format);
    return has_zero_points || is_gptq ? add_grouping(config, grouping)
                                      : set_problem(reading, "zero_point", "false");
}

static mo_status_t read_method(const reading_t *reading, const mo_json_t *object) {
    mo_quant_config_t *config = reading->config;
    mo_bytes_t text = {0};
    if (mo_json_format(&text, object) == MO_OK)
        config->text = mo_store_text(reading->store, text.bytes, text.size);
    free(text.bytes);
    TRY(config->text ? read_word(&config->method, reading->store, object, "quant_method")
                     : NO_MEMORY());
    const char *method = config->method;
    if (is(method, "compressed-tensors"))
        return read_compressed_tensors(reading, object);
    if (is(method, "gptq") || is(method, "awq"))
        return read_gptq_or_awq(reading, object);
    if (is(method, "fp8")) {
        const mo_json_t *block = NULL;
        mo_grouping_t grouping = {0};
        TRY(find(&block, object, "weight_block_size", MO_JSON_ARRAY));
        TRY(block ? read_block(&grouping, object, "weight_block_size") : MO_OK);
        return block ? add_grouping(config, grouping) : MO_OK;
    }
    if (!method)
        config->problem = "it has no quant_method";
    else if (!is(method, "modelopt") && !is(method, "mxfp4") && !is(method, "fbgemm_fp8"))
        return set_problem(reading, "quant_method", method);
    return MO_OK;
}

/* Older releases of compressed-tensors used the second name. */
static bool is_quant_config(const mo_json_t *member) {
    return is(member->key, MO_CONFIG_KEY) || is(member->key, "compression_config");
}

/* A model with several parts may keep the member with its language model's. */
static bool is_text_config(const mo_json_t *member) {
    return member->kind == MO_JSON_OBJECT && is(member->key, "text_config");
}

static mo_status_t read_member(void *context, const mo_json_t *member) {
    const reading_t *reading = context;
    if (is_text_config(member) && !reading->config->text)
        member = mo_json_member(member, MO_CONFIG_KEY, MO_JSON_OBJECT);
    if (!member || !is_quant_config(member) || member->kind == MO_JSON_NULL)
        return MO_OK;
    *reading->config = (mo_quant_config_t){.origin = reading->config->origin};
    return mo_blame(member->key, member->kind == MO_JSON_OBJECT ? read_method(reading, member)
                                                                : INVALID("it must be an object"));
}

mo_status_t mo_read_config(mo_quant_config_t *config, mo_store_t *store, const char *text,
                           size_t size) {
    return read_members("", text, size, "", read_member, &(reading_t){config, store});
}

static mo_status_t read_as_member(const char *text, take_t take, void *context) {
    return read_members("{\"" MO_CONFIG_KEY "\":", text, strlen(text), "}", take, context);
}

mo_status_t mo_read_quant_config(mo_quant_config_t *config, mo_store_t *store, const char *text) {
    return read_as_member(text, read_member, &(reading_t){config, store});
}

typedef struct {
    const char *text;
    size_t size;
    const char *quant_config, *dtype;
    yajl_gen json;
} rewriting_t;

static mo_status_t copy_member(void *json, const mo_json_t *member) {
    mo_json_add_text(json, member->key);
    mo_json_add_value(json, member);
    return MO_OK;
}

static mo_status_t rewrite_member(void *context, const mo_json_t *member) {
    const rewriting_t *rewriting = context;
    yajl_gen json = rewriting->json;
    if (is_quant_config(member))
        return MO_OK;
    mo_json_add_text(json, member->key);
    if (is_text_config(member)) {
        yajl_gen_map_open(json);
        for (const mo_json_t *child = member->first_child; child; child = child->next_sibling)
            TRY(rewrite_member(context, child));
        yajl_gen_map_close(json);
    } else if (rewriting->dtype && (is(member->key, "dtype") || is(member->key, "torch_dtype"))) {
        mo_json_add_text(json, rewriting->dtype);
    } else {
        mo_json_add_value(json, member);
    }
    return MO_OK;
}

static mo_status_t write_config(yajl_gen json, const void *context) {
    rewriting_t rewriting = *(const rewriting_t *)context;
    mo_json_indent(rewriting.json = json);
    yajl_gen_map_open(json);
    TRY(read_members("", rewriting.text, rewriting.size, "", rewrite_member, &rewriting));
    if (rewriting.quant_config)
        TRY(read_as_member(rewriting.quant_config, copy_member, json));
    return yajl_gen_map_close(json) == yajl_gen_status_ok ? MO_OK
                                                          : INVALID("its JSON is nested too deep");
}

mo_status_t mo_rewrite_config(mo_bytes_t *out, const char *text, size_t size,
                              const char *quant_config, const char *dtype) {
    return mo_json_write(out, write_config, &(rewriting_t){text, size, quant_config, dtype, NULL});
}
#else
mo_status_t mo_read_config(mo_quant_config_t *config, mo_store_t *store, const char *text,
                           size_t size) {
    (void)config, (void)store, (void)text, (void)size;
    return NO_JSON();
}

mo_status_t mo_read_quant_config(mo_quant_config_t *config, mo_store_t *store, const char *text) {
    return mo_read_config(config, store, text, 0);
}

mo_status_t mo_rewrite_config(mo_bytes_t *out, const char *text, size_t size,
                              const char *quant_config, const char *dtype) {
    (void)out, (void)text, (void)size, (void)quant_config, (void)dtype;
    return NO_JSON();
}
#endif
