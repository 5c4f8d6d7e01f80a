/* The value of --set KEY=VALUE. */
#ifndef TOOLS_SETTINGS_H
#define TOOLS_SETTINGS_H

#include <memobj/weights.h>

typedef struct {
    mo_metadata_t value; /* It points into the rest. */
    char *key;           /* The owner frees this. */
    const char *text;
    union {
        uint64_t integer; /* A narrower one is its first bytes. */
        float single;
        double real;
    } number;
} setting_t;

/* A key that the input has keeps its type. A new one is text, unless `infers_type`: then it is a
 * bool, a u32 or a wider integer, or an f32 if it looks like one, as in GGUF. A value in double
 * quotes is always text. If the value is wrong, this complains and returns false. */
bool read_setting(setting_t *setting, const char *argument, const mo_weights_t *input,
                  bool infers_type);

#endif
