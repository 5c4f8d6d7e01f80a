/* Quantising a model's matrices, a few rows at a time, and saving them as compressed-tensors does.
 * With a layout, or in a GGUF, they are saved as our own scaled objects instead. */
#include "conventions.h"
#include "convert.h"
#include "json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PART_ELEMENTS = 4 << 20, LEAST_EXPONENT = -100 };

typedef struct mo_checkpoint_scheme {
    const char *name;
    mo_dtype_t codes, scales; /* Scales of 0 have the model's own type. */
    mo_scale_rule_t rule;
    int rows, columns; /* The elements that share a scale. Columns of 0 are a whole row. */
    int convention;
    const char *format, *strategy; /* as compressed-tensors names them */
} scheme_t;

/* clang-format off */
static const scheme_t schemes[] = {
    {"int4-g128",    MO_S4,      0,          MO_SCALES_FULL_RANGE, 1, 128,
     MO_CT_PACKED, "pack-quantized",       "group"},
    {"int8-channel", MO_S8,      0,          MO_SCALES_ABSMAX,     1, 0,
     MO_CT_PLAIN,  "int-quantized",        "channel"},
    {"fp8-channel",  MO_F8_E4M3, 0,          MO_SCALES_ABSMAX,     1, 0,
     MO_CT_PLAIN,  "float-quantized",      "channel"},
    {"fp8-block",    MO_F8_E4M3, 0,          MO_SCALES_ABSMAX,   128, 128,
     MO_CT_PLAIN,  "float-quantized",      "block"},
    {"mxfp4",        MO_F4_E2M1, MO_E8M0,    MO_SCALES_MX,         1, 32,
     MO_CT_MXFP4,  "mxfp4-pack-quantized", "group"},
    {"nvfp4",        MO_F4_E2M1, MO_F8_E4M3, MO_SCALES_NVFP4,      1, 16,
     MO_CT_NVFP4,  "nvfp4-pack-quantized", "tensor_group"}};
/* clang-format on */

const char *mo_weights_scheme_name(size_t index) {
    return index < COUNT(schemes) ? schemes[index].name : NULL;
}

mo_status_t mo_find_scheme(mo_convert_job_t *job) {
    size_t index = 0;
    TRY(mo_find_choice(&index, job, "scheme", job->options.scheme, mo_weights_scheme_name));
    job->scheme = &schemes[index];
    return job->format == MO_FORMAT_NPY
               ? INVALID("a .npy file has no room for the scales of a %sscheme", job->dashes)
               : MO_OK;
}

mo_dtype_t mo_type_by_scheme(mo_convert_job_t *job, const mo_weights_entry_t *entry) {
    const scheme_t *scheme = job->scheme;
    if (!mo_ends_in(entry->name, "weight"))
        mo_note_first(
            job, MO_UNFIT_FOR_SCHEME,
            "%.400s is passed over, as compressed-tensors takes only matrices named weight",
            entry->name);
    else if (scheme->rows == 1 && scheme->columns && entry->dims[1] % scheme->columns)
        mo_note_first(job, MO_UNFIT_FOR_SCHEME,
                      "%.400s is passed over, as its rows of %" PRId64
                      " are not whole groups of %d",
                      entry->name, entry->dims[1], scheme->columns);
    else if (entry->dims[0] && entry->dims[1])
        return scheme->codes;
    return (mo_dtype_t)0;
}

static bool is_in_convention(const mo_convert_job_t *job, const mo_object_task_t *task) {
    return task->action == MO_QUANTISE && !task->has_layout && job->format == MO_FORMAT_SAFETENSORS;
}

#ifdef MO_HAVE_YAJL
static void add_pair(yajl_gen json, const char *key, const char *text) {
    mo_json_add_text(json, key);
    mo_json_add_text(json, text);
}

/* `value` is JSON. */
static void add_literal(yajl_gen json, const char *key, const char *value) {
    mo_json_add_text(json, key);
    yajl_gen_number(json, value, strlen(value));
}

static void add_module(yajl_gen json, const char *name) {
    yajl_gen_string(json, (const unsigned char *)name, strlen(name) - strlen(".weight"));
}

static bool is_module_matrix(const mo_object_task_t *task) {
    return task->action != MO_OMIT && task->entry->rank == 2 &&
           mo_ends_in(task->entry->name, ".weight");
}

/* The output heads of BERT, RoBERTa, DistilBERT, ELECTRA, ModernBERT and Whisper. They are usually
 * tied, so each is known by another tensor of its model. */
static const struct {
    const char *head, *neighbour;
} other_heads[] = {{"cls.predictions.decoder.weight", "cls.predictions.transform.dense.weight"},
                   {"lm_head.decoder.weight", "lm_head.dense.weight"},
                   {"vocab_projector.weight", "vocab_transform.weight"},
                   {"generator_lm_head.weight", "generator_predictions.dense.weight"},
                   {"decoder.weight", "head.dense.weight"},
                   {"proj_out.weight", "model.encoder.conv1.weight"}};

static void add_weights(yajl_gen json, const scheme_t *scheme) {
    mo_json_add_text(json, "weights");
    yajl_gen_map_open(json);
    mo_json_add_text(json, "num_bits");
    yajl_gen_integer(json, mo_dtype_bits(scheme->codes));
    add_pair(json, "type", mo_holds_floats(scheme->codes) ? "float" : "int");
    add_literal(json, "symmetric", "true");
    add_literal(json, "dynamic", "false");
    add_pair(json, "strategy", scheme->strategy);
    if (scheme->columns) {
        mo_json_add_text(json, scheme->rows > 1 ? "block_structure" : "group_size");
        if (scheme->rows > 1) {
            yajl_gen_array_open(json);
            yajl_gen_integer(json, scheme->rows);
        }
        yajl_gen_integer(json, scheme->columns);
        if (scheme->rows > 1)
            yajl_gen_array_close(json);
    }
    if (scheme->scales)
        add_pair(json, "scale_dtype",
                 scheme->scales == MO_E8M0 ? "torch.uint8" : "torch.float8_e4m3fn");
    yajl_gen_map_close(json);
}

/* Every Linear module is a target unless it is named as ignored. An output head that is tied to the
 * embedding is not in the file, and must be ignored too. */
static mo_status_t write_config(yajl_gen json, const void *context) {
    const mo_convert_job_t *job = context;
    const mo_object_task_t *const end = job->tasks + job->task_count;
    yajl_gen_map_open(json);
    add_pair(json, "quant_method", "compressed-tensors");
    add_pair(json, "format", job->scheme->format);
    add_pair(json, "quantization_status", "compressed");
    mo_json_add_text(json, "config_groups");
    yajl_gen_map_open(json);
    mo_json_add_text(json, "group_0");
    yajl_gen_map_open(json);
    mo_json_add_text(json, "targets");
    yajl_gen_array_open(json);
    mo_json_add_text(json, "Linear");
    for (const mo_object_task_t *task = job->tasks; task < end; task++)
        if (is_module_matrix(task) && is_in_convention(job, task) &&
            mo_is_embedding(task->entry->name))
            add_module(json, task->entry->name);
    yajl_gen_array_close(json);
    add_pair(json, "format", job->scheme->format);
    add_weights(json, job->scheme);
    add_literal(json, "input_activations", "null");
    add_literal(json, "output_activations", "null");
    yajl_gen_map_close(json);
    yajl_gen_map_close(json);
    mo_json_add_text(json, "ignore");
    yajl_gen_array_open(json);
    if (!mo_weights_find_object(job->input, "lm_head.weight"))
        mo_json_add_text(json, "lm_head");
    for (size_t i = 0; i < COUNT(other_heads); i++)
        if (mo_weights_find_object(job->input, other_heads[i].neighbour) &&
            !mo_weights_find_object(job->input, other_heads[i].head))
            add_module(json, other_heads[i].head);
    for (const mo_object_task_t *task = job->tasks; task < end; task++)
        if (is_module_matrix(task) && !is_in_convention(job, task))
            add_module(json, task->entry->name);
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);
    return MO_OK;
}
#endif

mo_status_t mo_describe_scheme(mo_convert_job_t *job) {
    bool is_needed = false;
    const char *foreign = NULL; /* a matrix that transformers cannot load */
    for (const mo_object_task_t *task = job->tasks; task < job->tasks + job->task_count; task++) {
        const bool is_tied = mo_is_embedding(task->entry->name) && !job->survey.has_output;
        is_needed |= is_in_convention(job, task);
        if (task->action == MO_QUANTISE && (task->has_layout || is_tied))
            foreign = task->entry->name;
    }
    job->quant_config = NULL;
    if (!is_needed)
        return MO_OK;
    if (foreign)
        mo_note(job,
                "%.400s is prepacked, or is an embedding that may also be the output head; "
                "transformers loads neither once it is quantised",
                foreign);
#ifdef MO_HAVE_YAJL
    mo_bytes_t text = {0};
    if (mo_json_write(&text, write_config, job) == MO_OK)
        job->quant_config = mo_store_text(&job->store, text.bytes, text.size);
    free(text.bytes);
    return job->quant_config ? MO_OK : NO_MEMORY();
#else
    return NO_JSON();
#endif
}

/* As integers, the magnitudes of f32 are in order, and the finite ones come first. */
static mo_status_t raise_peak(const void *values, size_t size, void *context) {
    enum { F32_INFINITY = 0x7F800000, AT_ONCE = 16 };
    const int32_t *bits = values;
    const size_t count = size / sizeof *bits;
    int32_t peaks[AT_ONCE] = {0}, *peak = context;
    for (size_t first = 0; first < count; first += AT_ONCE) {
        int32_t run[AT_ONCE] = {0};
        if (count - first >= AT_ONCE)
            memcpy(run, bits + first, sizeof run);
        else
            memcpy(run, bits + first, (count - first) * sizeof *run);
        for (int i = 0; i < AT_ONCE; i++) {
            const int32_t magnitude = (run[i] & INT32_MAX) < F32_INFINITY ? run[i] & INT32_MAX : 0;
            peaks[i] = magnitude > peaks[i] ? magnitude : peaks[i];
        }
    }
    for (int i = 0; i < AT_ONCE; i++)
        *peak = peaks[i] > *peak ? peaks[i] : *peak;
    return MO_OK;
}

/* The tensor scale is the least power of two with which the largest code and scale, 6 and 448,
 * reach the matrix's peak. Readers divide by its inverse, and with a power of two they get the very
 * same values. */
static mo_status_t measure(const mo_convert_job_t *job, mo_object_task_t *task) {
    mo_memory_t *values = NULL;
    mo_desc_t *wide = NULL;
    int32_t bits = 0;
    mo_status_t status = mo_weights_get_scaled(&values, job->input, task->entry->name);
    if (status == MO_OK)
        status = mo_desc_create(&wide, MO_F32, 2, task->entry->dims, NULL);
    if (status == MO_OK)
        status = mo_reorder_in_slabs(wide, values, raise_peak, &bits, job->options.stream);
    mo_desc_release(wide);
    mo_memory_release(values);
    /* 6 x 448 is 1.3125 x 2^11. */
    const int exponent = (bits >> 23) - 127 - 11 + ((bits & 0x7FFFFF) > 0x280000);
    task->exponent = exponent < LEAST_EXPONENT ? LEAST_EXPONENT : exponent;
    return status;
}

/* The part of a name before its module's own, as "layers.0.mlp." is of "layers.0.mlp.up.weight". */
static const char *parent_of(mo_store_t *store, const char *name) {
    size_t length = strlen(name) - strlen("weight");
    for (length -= length > 0; length > 0 && name[length - 1] != '.';)
        length--;
    return mo_store_text(store, name, length);
}

/* Measures a matrix, and raises the greatest exponent under its parent. */
static mo_status_t join_siblings(mo_convert_job_t *job, mo_object_task_t *task,
                                 mo_table_t *parents) {
    const char *parent = parent_of(&job->store, task->entry->name);
    TRY(parent ? measure(job, task) : NO_MEMORY());
    if (!(task->shared_exponent = mo_table_find(parents, parent))) {
        if (!(task->shared_exponent = mo_store_take(&job->store, 1, sizeof(int))))
            return NO_MEMORY();
        *task->shared_exponent = task->exponent;
        return mo_table_add(parents, parent, task->shared_exponent, "module");
    }
    if (task->exponent > *task->shared_exponent)
        *task->shared_exponent = task->exponent;
    return MO_OK;
}

/* Runtimes fuse matrices such as q, k and v, and then need one tensor scale for them all. So the
 * matrices of a parent share the greatest, unless a matrix's own is so much lower that it would
 * waste too much of e4m3's range. */
mo_status_t mo_choose_tensor_scales(mo_convert_job_t *job) {
    enum { MOST_BINADES_GIVEN_UP = 5 };
    if (!job->scheme || job->scheme->rule != MO_SCALES_NVFP4)
        return MO_OK;
    mo_object_task_t *const end = job->tasks + job->task_count;
    mo_table_t parents = {0};
    mo_status_t status = MO_OK;
    for (mo_object_task_t *task = job->tasks; task < end && status == MO_OK; task++)
        if (task->action == MO_QUANTISE &&
            (status = mo_output_report(&job->writer->output)) == MO_OK)
            status = join_siblings(job, task, &parents);
    mo_table_free(&parents);
    for (mo_object_task_t *task = job->tasks; task < end && status == MO_OK; task++)
        if (task->shared_exponent &&
            *task->shared_exponent - task->exponent <= MOST_BINADES_GIVEN_UP)
            task->exponent = *task->shared_exponent;
    return status;
}

static mo_dtype_t type_of_scales(const mo_convert_job_t *job, const mo_weights_entry_t *entry) {
    if (job->scheme->scales)
        return job->scheme->scales;
    return entry->dtype == MO_F16 || entry->dtype == MO_BF16 || entry->dtype == MO_F32
               ? entry->dtype
               : job->survey.model_type;
}

/* Makes a scaled object for a part of the task's matrix. */
static mo_status_t create_part(mo_memory_t **out, const mo_convert_job_t *job,
                               const mo_object_task_t *task, const int64_t *dims) {
    const scheme_t *scheme = job->scheme;
    const int64_t group[] = {scheme->rows, scheme->columns ? scheme->columns : dims[1]};
    const bool has_tensor_scale = scheme->rule == MO_SCALES_NVFP4;
    mo_desc_t *desc = NULL;
    TRY(mo_desc_create(&desc, scheme->codes, 2, dims, NULL));
    const mo_status_t status = mo_memory_create_scaled(
        out, desc,
        &(mo_scheme_t){sizeof(mo_scheme_t), has_tensor_scale ? MO_GIVEN_TENSOR_SCALE : 0,
                       scheme->rule, group, type_of_scales(job, task->entry), (mo_dtype_t)0},
        NULL, 0);
    mo_desc_release(desc);
    TRY(status);
    mo_quant_t quant = {.struct_size = sizeof quant};
    TRY(mo_memory_get_quant(*out, &quant));
    return has_tensor_scale ? mo_memory_fill(quant.tensor_scale, ldexp(1, task->exponent), NULL)
                            : MO_OK;
}

static const char *name_of(mo_convert_job_t *job, const mo_object_task_t *task, int role) {
    const char *name = task->entry->name;
    return mo_store_format(&job->store, "%.*s%s", (int)(strlen(name) - strlen("weight")), name,
                           mo_conventions[job->scheme->convention].member_endings[role]);
}

/* Gives the type in which the convention stores codes or scales, and how many fit in one. */
static mo_dtype_t stored_type(mo_dtype_t dtype, int64_t *count) {
    *count = dtype == MO_S4 ? 8 : dtype == MO_F4_E2M1 ? 2 : 1;
    return dtype == MO_S4 ? MO_S32 : dtype == MO_F4_E2M1 || dtype == MO_E8M0 ? MO_U8 : dtype;
}

static mo_status_t declare_member(mo_convert_job_t *job, const mo_object_task_t *task, int role,
                                  mo_dtype_t dtype, int rank, const int64_t *dims) {
    const char *name = name_of(job, task, role);
    int64_t count = 1;
    mo_desc_t *desc = NULL;
    dtype = stored_type(dtype, &count);
    TRY(name ? mo_desc_create(&desc, dtype, rank,
                              rank == 2 ? (int64_t[]){dims[0], dims[1] / count} : dims, NULL)
             : NO_MEMORY());
    const mo_status_t status = mo_weights_writer_declare(job->writer, name, desc, 0);
    mo_desc_release(desc);
    return status;
}

/* Declaring needs only the descriptors of the scales, so they get no buffers. */
static mo_status_t declare_as_ours(mo_convert_job_t *job, const mo_object_task_t *task,
                                   const int64_t *group, const int64_t *counts) {
    mo_quant_t quant = {sizeof quant, .rule = job->scheme->rule, .group = group};
    mo_status_t status = mo_memory_wrap_from_text(
        &quant.scales, mo_dtype_name(type_of_scales(job, task->entry)), 2, counts, NULL, NULL, 0);
    if (status == MO_OK && quant.rule == MO_SCALES_NVFP4)
        status =
            mo_memory_wrap_from_text(&quant.tensor_scale, "f32:scalar", 0, NULL, NULL, NULL, 0);
    if (status == MO_OK)
        status = mo_weights_writer_declare_scaled(job->writer, task->entry->name, task->desc,
                                                  &quant, MO_SAVE_KEEP_ORDER);
    mo_memory_release(quant.scales);
    mo_memory_release(quant.tensor_scale);
    return status;
}

mo_status_t mo_declare_quantised(mo_convert_job_t *job, const mo_object_task_t *task) {
    const scheme_t *scheme = job->scheme;
    const int64_t *dims = task->entry->dims,
                  group[] = {scheme->rows, scheme->columns ? scheme->columns : dims[1]};
    int64_t counts[2];
    mo_count_groups_of(counts, &(mo_weights_entry_t){.rank = 2, .dims = dims, .group = group});
    if (!is_in_convention(job, task))
        return declare_as_ours(job, task, group, counts);
    TRY(declare_member(job, task, MO_CODES, scheme->codes, 2, dims));
    TRY(declare_member(job, task, MO_SCALES, type_of_scales(job, task->entry), 2, counts));
    if (scheme->convention == MO_CT_NVFP4)
        return declare_member(job, task, MO_TENSOR_SCALE, MO_F32, 1, (int64_t[]){1});
    return scheme->convention == MO_CT_PACKED
               ? declare_member(job, task, MO_SHAPE, MO_S64, 1, (int64_t[]){2})
               : MO_OK;
}

/* Puts the next rows of a member, from bytes that are already as it stores them. */
static mo_status_t put_member(mo_convert_job_t *job, const mo_object_task_t *task, int role,
                              const void *bytes, int64_t rows) {
    const char *name = name_of(job, task, role);
    if (!name)
        return NO_MEMORY();
    const mo_desc_t *whole =
        ((const mo_declared_t *)mo_table_find(&job->writer->outline.tensors, name))->desc;
    const int rank = mo_desc_rank(whole);
    mo_desc_t *desc = NULL;
    mo_memory_t *part = NULL;
    TRY(mo_desc_create(&desc, mo_desc_dtype(whole), rank,
                       (int64_t[]){rows, mo_desc_dims(whole)[rank - 1]}, NULL));
    mo_status_t status =
        mo_memory_wrap(&part, desc, NULL,
                       &(mo_buffer_t){(void *)bytes, mo_desc_size(desc), NULL, NULL}, MO_READ_ONLY);
    if (status == MO_OK)
        status = mo_weights_writer_put_part(job->writer, name, 0, part);
    mo_memory_release(part);
    mo_desc_release(desc);
    return status;
}

static mo_status_t put_in_convention(mo_convert_job_t *job, const mo_object_task_t *task,
                                     mo_memory_t *part) {
    const mo_desc_t *codes = mo_memory_desc(part);
    uint32_t *words = mo_memory_get_data_handle(part);
    /* Flipping the sign bit of an s4 adds the convention's offset of 8. */
    for (size_t i = 0,
                count = mo_desc_dtype(codes) == MO_S4 ? mo_desc_size(codes) / sizeof *words : 0;
         i < count; i++)
        words[i] ^= 0x88888888U;
    mo_quant_t quant = {.struct_size = sizeof quant};
    TRY(mo_memory_get_quant(part, &quant));
    TRY(put_member(job, task, MO_CODES, words, mo_desc_dims(codes)[0]));
    return put_member(job, task, MO_SCALES, mo_memory_get_data_handle(quant.scales),
                      mo_desc_dims(mo_memory_desc(quant.scales))[0]);
}

static mo_status_t put_rows(mo_memory_t **part, mo_convert_job_t *job, const mo_object_task_t *task,
                            const mo_memory_t *values, const int64_t *start, const int64_t *dims,
                            int dim) {
    if (!*part || mo_desc_dims(mo_memory_desc(*part))[dim] != dims[dim]) {
        mo_memory_release(*part);
        *part = NULL;
        TRY(create_part(part, job, task, dims));
    }
    TRY(mo_reorder_region(*part, NULL, values, start, dims, job->options.stream));
    TRY(mo_stream_wait(job->options.stream));
    return is_in_convention(job, task)
               ? put_in_convention(job, task, *part)
               : mo_weights_writer_put_part(job->writer, task->entry->name, dim, *part);
}

/* The scales are f16, and a tiny one is zero or has lost all but 3 bits. */
static bool has_only_tiny_scales(const mo_memory_t *part) {
    mo_quant_t quant = {.struct_size = sizeof quant};
    mo_memory_get_quant(part, &quant);
    const uint16_t *bits = mo_memory_get_data_handle(quant.scales);
    for (int64_t i = 0; i < mo_desc_element_count(mo_memory_desc(quant.scales)); i++)
        if (bits[i] & 0x7FF8)
            return false;
    return true;
}

/* Tiny scales are right for a matrix of zeros. */
static mo_status_t review_vanished(mo_convert_job_t *job, const mo_object_task_t *task) {
    mo_object_task_t measured = *task;
    TRY(measure(job, &measured));
    if (measured.exponent == LEAST_EXPONENT || job->note_counts[MO_LOSES_VALUES]++)
        return MO_OK;
    return mo_note_or_refuse(job, INVALID("%.400s is too small for scales of f16, so its values "
                                          "are lost; convert the model to bf16 first",
                                          task->entry->name));
}

mo_status_t mo_put_quantised(mo_convert_job_t *job, const mo_object_task_t *task,
                             const mo_memory_t *values) {
    /* A part is whole groups, and whole blocks of any block type that it is read from. Parts follow
     * the layout's outer dim where they can, so that each is one run of the file. Where they
     * cannot, each rewrites the whole tensor, so they are larger. */
    const int64_t *all = task->entry->dims, *strides = mo_desc_strides(task->desc);
    const bool lies_by_columns = !is_in_convention(job, task) && strides[1] > strides[0];
    const int dim = lies_by_columns && job->scheme->columns;
    const int64_t elements = (int64_t)PART_ELEMENTS * (lies_by_columns && !dim ? 12 : 1),
                  grain = dim ? 256 : job->scheme->rows, grains = elements / grain / all[!dim],
                  most = grain * (grains ? grains : 1);
    int64_t start[2] = {0, 0}, dims[2] = {all[0], all[1]};
    bool has_vanished = type_of_scales(job, task->entry) == MO_F16;
    mo_memory_t *part = NULL;
    mo_status_t status = MO_OK;
    for (; start[dim] < all[dim] && status == MO_OK; start[dim] += most) {
        dims[dim] = all[dim] - start[dim] < most ? all[dim] - start[dim] : most;
        status = put_rows(&part, job, task, values, start, dims, dim);
        has_vanished = has_vanished && status == MO_OK && has_only_tiny_scales(part);
    }
    mo_memory_release(part);
    if (has_vanished)
        status = review_vanished(job, task);
    if (status != MO_OK || !is_in_convention(job, task))
        return status;
    if (job->scheme->convention == MO_CT_NVFP4)
        return put_member(job, task, MO_TENSOR_SCALE, &(float){ldexpf(1, -task->exponent)}, 1);
    return job->scheme->convention == MO_CT_PACKED ? put_member(job, task, MO_SHAPE, all, 2)
                                                   : MO_OK;
}
