/** @file
 * Converting a whole model: to another format, types or layouts, into shards, or quantised as other
 * programs load it. This is the tool's `memobj convert`. Link with pkg-config's memobj-weights. */
#ifndef MO_CONVERT_H
#define MO_CONVERT_H

#include <memobj/weights.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A change to some of a model's objects. Set `struct_size` to its sizeof. */
typedef struct {
    size_t struct_size; /**< the size of this struct, which may grow in a later release */
    /** A pattern for names, with *, ? and [] as in a shell. NULL means all floats, or for a block
     * type all matrices of floats. With a scheme, a pattern with no type and no layout chooses the
     * matrices that the scheme takes. */
    const char *match;
    mo_dtype_t type;    /**< 0 for no change. A scaled object is stored as its values. */
    const char *layout; /**< NULL for no change. A scaled object keeps its scales. */
} mo_convert_rule_t;

/** What is to become of one object. */
typedef struct {
    size_t struct_size; /**< the size of this struct, which may grow in a later release */
    const mo_weights_entry_t *input; /**< the object, as the input has it */
    const mo_desc_t *desc; /**< of the new tensor or its codes; NULL if it is copied as it is */
    bool takes_scheme;     /**< whether the scheme quantises it */
    uint64_t size;         /**< its bytes in the output, with any scales */
} mo_convert_step_t;

enum { MO_DRY_RUN = 0x8000000 /**< plan and report, but read no values and write nothing */ };

/** Set `struct_size` to its sizeof, and zero what you do not use. */
typedef struct {
    size_t struct_size; /**< the size of this struct, which may grow in a later release */
    unsigned flags;     /**< MO_DRY_RUN, MO_SAVE_NO_SYNC */
    /** One of mo_weights_scheme_name's, which is written in compressed-tensors' convention. It
     * takes the matrices named *.weight, but no embedding, output head or router of experts. */
    const char *scheme;
    /** One of mo_weights_preset_name's, which chooses each tensor's type as llama-quantize does. */
    const char *preset;
    size_t rule_count;                     /**< of `rules` */
    const mo_convert_rule_t *const *rules; /**< Later rules override earlier ones, and a preset. */
    size_t only_count;                     /**< of `only` */
    const char *const *only; /**< If there are any patterns here, other objects are left out. */
    size_t set_count;        /**< of `set` */
    const mo_metadata_t *const *set; /**< metadata that is added or replaced */
    size_t unset_count;              /**< of `unset` */
    const char *const *unset;        /**< keys that are left out */
    uint64_t max_shard_size;         /**< as in mo_weights_options_t */
    mo_stream_t *stream;             /**< for the conversions; NULL uses the calling thread alone */
    /** Each of these three may be NULL, and is called on the calling thread with `context`. */
    void (*note)(const char *text, void *context); /**< tells of a loss or a surprise */
    void (*step)(const mo_convert_step_t *step, void *context); /**< comes before any writing */
    mo_status_t (*progress)(uint64_t written, uint64_t total, void *context); /**< as in saving */
    void *context; /**< for those three */
    /** Messages put this before the name of an option, so that a command line can give "--". */
    const char *option_prefix;
} mo_convert_options_t;

/** Set `struct_size` to its sizeof. */
typedef struct {
    size_t struct_size;   /**< the size of this struct, which may grow in a later release */
    size_t object_count;  /**< in the output */
    size_t changed_count; /**< of those, the ones that are not copied as they are */
    size_t file_count;    /**< that are written, with any index and small files */
    uint64_t input_size;  /**< the bytes of the input's files, without small ones */
    uint64_t output_size; /**< the same for the output */
} mo_convert_result_t;

/** Writes `input` to `path`, with a few megabytes of memory however large it is.
 *
 * The path's extension gives the format. A path with none of ours is a folder, which also gets the
 * input's config.json and other small files. The output replaces an older one whole or not at all.
 * It may be the input, but then any loss beyond rounding is refused, and otherwise it is noted;
 * only `only` may delete tensors from it. It is never one shard of an existing model. `options` and
 * `result` may be NULL. */
MO_API mo_status_t mo_weights_convert(const char *path, const mo_weights_t *input,
                                      const mo_convert_options_t *options,
                                      mo_convert_result_t *result);

/** Gives the names of the schemes in turn, and NULL past the last. */
MO_API const char *mo_weights_scheme_name(size_t index);

/** Gives the names of the presets in turn, and NULL past the last. */
MO_API const char *mo_weights_preset_name(size_t index);

#ifdef __cplusplus
}
#endif
#endif
