/** @file
 * Weights files: safetensors, GGUF and .npy. Link with pkg-config's memobj-weights.
 *
 * Dims are outermost first in every format, and names are UTF-8. Open weights are immutable, so any
 * thread may use them, and what their queries return lasts until they are released. */
#ifndef MO_WEIGHTS_H
#define MO_WEIGHTS_H

#include <memobj/file.h>
#include <memobj/scaled.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A model's open files. */
typedef struct mo_weights mo_weights_t;

/** A weights file's format. */
typedef enum {
    MO_FORMAT_SAFETENSORS = 1, /**< as transformers reads */
    MO_FORMAT_GGUF = 2,        /**< as llama.cpp reads */
    MO_FORMAT_NPY = 3          /**< one NumPy array */
} mo_weights_format_t;

/** What a file says of a tensor. */
typedef struct {
    size_t struct_size;  /**< the size of this struct, which may grow in a later release */
    const char *name;    /**< in UTF-8 */
    mo_dtype_t dtype;    /**< 0 if we lack its type, or its rank is past MO_MAX_RANK */
    const char *type;    /**< as the format names what is stored: "BF16", "IQ2_XXS", "<f4" */
    int rank;            /**< the number of dims */
    const int64_t *dims; /**< outermost first */
    uint64_t size;       /**< in bytes */
    /** Where its bytes start, for mapping only a part with mo_memory_from_file. */
    const char *path;
    uint64_t offset; /**< in bytes from the start of that file */
    /** True for a GGUF tensor of an unknown type. `size` is then all the room up to the next tensor
     * or the end of the file, padding included, so a file that was cut short cannot be noticed. */
    bool size_is_unchecked;
    bool is_prepacked; /**< other readers see a vector of bytes, and only we know its descriptor */
    bool is_fortran;   /**< its first dim is the fastest, which only a .npy file can say */
    /** If the tensor is a component of a scaled object, the name of that object. Otherwise NULL. */
    const char *scaled_name;
    /** For a scaled object and its components, whose way of storing them it is, such as "GPTQ".
     * Otherwise NULL. */
    const char *convention;
    /** Only in the entry of a scaled object itself: on each dim, how many indices share a scale.
     * `dtype` is then the type of the unpacked codes, and `size` that of all the components. */
    const int64_t *group;
    /** If the tensor belongs to a quantised one that cannot be read as values, why not. */
    const char *problem;
} mo_weights_entry_t;

/** One of the files that were opened together. */
typedef struct {
    size_t struct_size; /**< the size of this struct, which may grow in a later release */
    const char *path;   /**< as it was opened */
    /** The bytes that a copy would drop, because they are no part of a header, of a listed tensor
     * or of the format's padding. A second array in a .npy file is an example. */
    uint64_t unread_size;
} mo_weights_file_t;

/** A key and its value. Set `struct_size` to its sizeof in one of your own. */
typedef struct {
    size_t struct_size; /**< the size of this struct, which may grow in a later release */
    const char *key;    /**< in UTF-8 */
    mo_dtype_t dtype;   /**< 0 for text; else bool, f32, f64 or an integer type of 8 bits or more */
    bool is_array;      /**< An array of one differs from a single value. */
    size_t count;       /**< 1 unless it is an array */
    const void *values; /**< so many of `dtype`, or for text of `const char *` */
    const size_t *lengths; /**< of each text, which may hold any bytes; NULL means strlen */
} mo_metadata_t;

/** Maps a file, or all the files of a safetensors index or a split GGUF, and checks the headers.
 *
 * A folder stands for the model in it: model.safetensors, or its index, or else the only model
 * there. The format is told by content. The one tensor of a .npy file is named after the file.
 * Flags: MO_FILE_COPY_ON_WRITE, without which tensors are read-only, and MO_TRUST_PADDING. */
MO_API mo_status_t mo_weights_open(mo_weights_t **out, const char *path, unsigned flags);

/** Opens the bytes of one whole file, which are a vector of u8 in host memory, and copies nothing.
 *
 * Tensors are views of `bytes`, and can be written if it can. Its label stands for the file's
 * path. Flags: MO_TRUST_PADDING. */
MO_API mo_status_t mo_weights_open_memory(mo_weights_t **out, const mo_memory_t *bytes,
                                          unsigned flags);

/** Closes the weights. Tensors that were taken from them stay valid. NULL is fine. */
MO_API void mo_weights_release(mo_weights_t *weights);

/** The format that the files were found to have. */
MO_API mo_weights_format_t mo_weights_format(const mo_weights_t *weights);

/** The number of stored tensors, in all of the files. */
MO_API size_t mo_weights_count(const mo_weights_t *weights);

/** The files are an index and its shards, all the parts of a split GGUF, or just one file. */
MO_API size_t mo_weights_file_count(const mo_weights_t *weights);

/** An index comes before its shards, and parts are in order. NULL past the last. */
MO_API const mo_weights_file_t *mo_weights_file(const mo_weights_t *weights, size_t index);

/** Returns the names in the file's order, and NULL past the last. */
MO_API const char *mo_weights_name(const mo_weights_t *weights, size_t index);

/** Finds a tensor in constant time. Returns NULL if there is no such tensor. */
MO_API const mo_weights_entry_t *mo_weights_find(const mo_weights_t *weights, const char *name);

/** A view of the mapping, at whatever alignment the file gives it: see MO_UNALIGNED. It reads no
 * data, but verifies any padding unless that is trusted. MO_UNSUPPORTED for a type that we lack. */
MO_API mo_status_t mo_weights_get(mo_memory_t **out, const mo_weights_t *weights, const char *name);

/** A model's objects are its tensors as its kernels see them. Each scaled object is listed once, in
 * place of its components, so that GPTQ's X.qweight, X.qzeros and X.scales are one X.weight. */
MO_API size_t mo_weights_object_count(const mo_weights_t *weights);

/** Gives the objects in the file's order, and NULL past the last. */
MO_API const mo_weights_entry_t *mo_weights_object(const mo_weights_t *weights, size_t index);

/** Returns NULL if there is no object of that name. */
MO_API const mo_weights_entry_t *mo_weights_find_object(const mo_weights_t *weights,
                                                        const char *name);

/** Gives an object by its name: a scaled object, or any other tensor as mo_weights_get does.
 *
 * The codes and scales are views of the mapping. Only AWQ's codes, and the zero points of AWQ and
 * GPTQ, are copied. A tensor that has a `problem` is refused with that message. */
MO_API mo_status_t mo_weights_get_scaled(mo_memory_t **out, const mo_weights_t *weights,
                                         const char *name);

/** As mo_weights_get, but gives the tensor's bytes as u8, whatever its type. */
MO_API mo_status_t mo_weights_get_bytes(mo_memory_t **out, const mo_weights_t *weights,
                                        const char *name);

/** The number of keys, without the library's own. */
MO_API size_t mo_weights_metadata_count(const mo_weights_t *weights);

/** Gives the metadata in order, and NULL past the last. Texts are also terminated. */
MO_API const mo_metadata_t *mo_weights_metadata(const mo_weights_t *weights, size_t index);

/** Returns NULL if there is no such key. */
MO_API const mo_metadata_t *mo_weights_find_metadata(const mo_weights_t *weights, const char *key);

enum {
    MO_SAVE_KEEP_ORDER = 0x1000000, /**< also save a plain layout, such as nhwc, as it lies */
    MO_SAVE_NO_SYNC = 0x2000000,    /**< do not wait for the disk; only a power cut can then harm */
    /** The path is a folder, which is made if need be, and gets model.safetensors or model.gguf. */
    MO_SAVE_AS_FOLDER = 0x4000000
};

/** Set `struct_size` to its sizeof, and zero what you do not use. */
typedef struct {
    size_t struct_size;         /**< the size of this struct, which may grow in a later release */
    unsigned flags;             /**< MO_SAVE_KEEP_ORDER, MO_SAVE_NO_SYNC, MO_SAVE_AS_FOLDER */
    mo_weights_format_t format; /**< 0 to go by the path's extension */
    size_t metadata_count;      /**< of `metadata` */
    const mo_metadata_t *const *metadata; /**< it is copied; .npy takes none */
    mo_stream_t *stream; /**< The save waits for this stream, and then converts on it. */
    /** If not NULL, this is called on the calling thread after every few megabytes, with the bytes
     * written so far and the new file's size. The two are equal only in the last call, which comes
     * after the sync and just before the new file takes the old one's place. Any status but MO_OK
     * stops the save, which returns that status, and the old file stays. */
    mo_status_t (*progress)(uint64_t written, uint64_t total, void *context);
    void *progress_context; /**< for `progress` */
    /** If not 0, a model with more bytes of tensors is saved as shards of at most so many, or of
     * one larger object. NAME.gguf becomes NAME-00001-of-00003.gguf and so on, and NAME.safetensors
     * likewise, with NAME.safetensors.index.json. With this or in a folder, the new files replace
     * all of an older model of that name, however that was sharded. */
    uint64_t max_shard_size;
} mo_weights_options_t;

/** Replaces the file whole or not at all, even if the tensors are mapped from it.
 *
 * A blocked or haloed tensor is saved as it lies, and any other as its values in row-major order.
 * The first, and a type that the format lacks, are bytes to other readers. A scaled object is
 * saved as its components: NAME, NAME_scale, and any NAME_zero_point and NAME_tensor_scale. A .npy
 * file takes one tensor, of a type that NumPy has, and always its values. `options` may be NULL. */
MO_API mo_status_t mo_weights_save(const char *path, size_t count, const char *const *names,
                                   mo_memory_t *const *tensors,
                                   const mo_weights_options_t *options);

/** Saving one tensor at a time: declare all, put each in any order, and commit. One thread at a
 * time may use it. */
typedef struct mo_weights_writer mo_weights_writer_t;

/** Starts a model, with the options of mo_weights_save. An old one stays until the commit. */
MO_API mo_status_t mo_weights_writer_create(mo_weights_writer_t **out, const char *path,
                                            const mo_weights_options_t *options);

/** Flags: MO_SAVE_KEEP_ORDER. */
MO_API mo_status_t mo_weights_writer_declare(mo_weights_writer_t *writer, const char *name,
                                             const mo_desc_t *desc, unsigned flags);

/** Declares a scaled object, whose codes `desc` describes. Of the objects in `quant` only the
 * descriptors are used, so they need no buffers. Flags: MO_SAVE_KEEP_ORDER. */
MO_API mo_status_t mo_weights_writer_declare_scaled(mo_weights_writer_t *writer, const char *name,
                                                    const mo_desc_t *desc, const mo_quant_t *quant,
                                                    unsigned flags);

/** Declares a tensor of another file as it is there. A type that we lack needs the same format. */
MO_API mo_status_t mo_weights_writer_declare_like(mo_weights_writer_t *writer,
                                                  const mo_weights_t *weights, const char *name);

/** Writes a tensor with the declared dims, converted as by mo_reorder a few megabytes at a time.
 * For a type that we lack it takes the bytes. A vector of u8 is also taken as the bytes of an fnuz
 * tensor that was declared like another file's.
 *
 * What was declared as scaled takes a scaled object with the same types and groups, or else each
 * component under its own name. */
MO_API mo_status_t mo_weights_writer_put(mo_weights_writer_t *writer, const char *name,
                                         const mo_memory_t *tensor);

/** Puts the next part of a tensor, so that one is fused from several with no copy of the whole.
 *
 * The parts follow each other along `dim`, and have the tensor's other dims. Any layout will do,
 * but no halo. A part takes whole blocks of a block type, and whole groups of a scaled object. */
MO_API mo_status_t mo_weights_writer_put_part(mo_weights_writer_t *writer, const char *name,
                                              int dim, const mo_memory_t *part);

/** Adds a small file, such as config.json, to a folder. It is put in place together with the model.
 * The bytes are copied. Call this before the first put. */
MO_API mo_status_t mo_weights_writer_add_file(mo_weights_writer_t *writer, const char *name,
                                              const void *bytes, size_t size);

/** Puts the new file in place, once every tensor has been put. */
MO_API mo_status_t mo_weights_writer_commit(mo_weights_writer_t *writer);

/** Without a commit, nothing is left of the new file. NULL is fine. */
MO_API void mo_weights_writer_release(mo_weights_writer_t *writer);

#ifdef __cplusplus
}
#endif
#endif
