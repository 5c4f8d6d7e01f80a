#include "settings.h"

#include "common/commands.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool read_integer(setting_t *setting, mo_dtype_t dtype) {
    const char *text = setting->text;
    const bool is_negative = *text == '-', is_signed = mo_dtype_class(dtype) == MO_CLASS_SIGNED;
    char *end = NULL;
    errno = 0;
    const uint64_t size = strtoull(text + is_negative, &end, 10),
                   greatest = UINT64_MAX >> (64 - mo_dtype_bits(dtype) + is_signed);
    setting->number.integer = is_negative ? -size : size;
    return text[is_negative] >= '0' && text[is_negative] <= '9' && !*end && !errno &&
           (is_negative ? is_signed && size <= greatest + 1 : size <= greatest);
}

static bool read_as(setting_t *setting, mo_dtype_t dtype) {
    const char *text = setting->text;
    char *end = NULL;
    if (dtype == MO_BOOL)
        return (setting->number.integer = strcmp(text, "true") == 0) || strcmp(text, "false") == 0;
    if (mo_dtype_class(dtype) != MO_CLASS_FLOAT)
        return read_integer(setting, dtype);
    const bool is_finite = dtype == MO_F32 ? isfinite(setting->number.single = strtof(text, &end))
                                           : isfinite(setting->number.real = strtod(text, &end));
    return is_finite && end != text && !*end && !strpbrk(text, "xX");
}

/* GGUF's keys under general. are names and descriptions, but for these. */
static bool may_be_a_number(const char *key) {
    return strncmp(key, "general.", strlen("general.")) != 0 || strstr(key, "count") ||
           strstr(key, ".sampling.") || strcmp(key, "general.alignment") == 0 ||
           strcmp(key, "general.file_type") == 0 ||
           strcmp(key, "general.quantization_version") == 0;
}

bool read_setting(setting_t *setting, const char *argument, const mo_weights_t *input,
                  bool infers_type) {
    static const mo_dtype_t usual[] = {MO_BOOL, MO_U32, MO_S32, MO_U64, MO_S64, MO_F32};
    const size_t length = strlen(argument), key_length = strcspn(argument, "=");
    if (key_length == 0 || key_length == length)
        return !complain(EXIT_USAGE, "--set takes KEY=VALUE, not \"%s\"", argument);
    if (!(setting->key = malloc(length + 1)))
        return !complain(EXIT_FAILURE, "out of memory");
    char *key = memcpy(setting->key, argument, length + 1), *text = key + key_length + 1;
    key[key_length] = '\0';
    setting->text = text;
    setting->value = (mo_metadata_t){sizeof setting->value, key, .count = 1, &setting->text, NULL};
    if (strlen(text) >= 2 && *text == '"' && key[length - 1] == '"') {
        key[length - 1] = '\0';
        setting->text++;
        return true;
    }
    const mo_metadata_t *old = mo_weights_find_metadata(input, key);
    if (old && old->is_array)
        return !complain(EXIT_USAGE, "--set: %s is an array, and only single values can be set",
                         key);
    mo_dtype_t dtype = old ? old->dtype : (mo_dtype_t)0;
    if (dtype && !read_as(setting, dtype))
        return !complain(EXIT_USAGE, "--set: %s is of type %s, and \"%s\" is not", key,
                         mo_dtype_name(dtype), text);
    for (size_t i = 0;
         i < sizeof usual / sizeof *usual && !old && !dtype && infers_type && may_be_a_number(key);
         i++)
        dtype = read_as(setting, usual[i]) ? usual[i] : dtype;
    setting->value.dtype = dtype;
    setting->value.values = dtype ? (const void *)&setting->number : &setting->text;
    return true;
}
