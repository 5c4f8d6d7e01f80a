/* One conversion of a model. Every object gets a task first, and nothing is written until all of
 * them have been checked. */
#ifndef MO_WEIGHTS_CONVERT_H
#define MO_WEIGHTS_CONVERT_H

#include "sparing.h"
#include "writer.h"

#include <memobj/convert.h>

typedef struct {
    mo_convert_rule_t given;
    size_t matched; /* how many objects the rule was tried on */
    size_t suited;  /* how many of those the rule changed */
    size_t spared;  /* how many were left in their type on purpose */
} mo_rule_state_t;

typedef enum {
    MO_COPY,     /* The stored tensors stay as they are. */
    MO_CONVERT,  /* The values become `desc`. */
    MO_REPACK,   /* A scaled object keeps its scales, and its codes become `desc`. */
    MO_QUANTISE, /* The values take the scheme, with `desc` for the codes. */
    MO_OMIT
} mo_action_t;

typedef struct {
    const mo_weights_entry_t *entry; /* an object, or one component of a scaled object */
    mo_action_t action;
    mo_desc_t *desc;
    bool has_layout;      /* A rule chose the layout. */
    int exponent;         /* A scheme's tensor scale is 2 to this power. */
    int *shared_exponent; /* the greatest among the matrices under the same parent module */
} mo_object_task_t;

/* Of each of these kinds, the first case gets a note and the others are counted. */
typedef enum {
    MO_LACKS_TYPE,
    MO_IS_UNREADABLE,
    MO_SPARED_FOR_SCALES,
    MO_SPARED_FOR_LLAMA,
    MO_UNFIT_FOR_SCHEME,
    MO_LEAVES_SCHEME,
    MO_FALLS_BACK,
    MO_NARROWS_EMBEDDING,
    MO_REQUANTISES,
    MO_HAS_NO_SCALE,
    MO_LOSES_VALUES,
    MO_BECOMES_BYTES,
    MO_NOTE_KINDS
} mo_note_kind_t;

typedef struct {
    mo_convert_options_t options;
    const char *dashes; /* goes before an option's name */
    const char *path;
    const mo_weights_t *input;
    mo_weights_t *whole_model; /* NULL unless the input is one shard of an index */
    mo_weights_format_t format;
    bool is_folder;
    bool replaces_input; /* The input would be gone, so a loss is refused and not only noted. */
    const struct mo_checkpoint_scheme *scheme;
    const struct mo_preset *preset;
    mo_rule_state_t *rules;
    mo_survey_t survey;
    mo_object_task_t *tasks;
    size_t task_count;
    bool changes_types;
    bool unpacks_experts;     /* gpt-oss's blocks become values. */
    const char *quant_config; /* of the output, as JSON, or NULL */
    bool changes_quant_config;
    size_t note_counts[MO_NOTE_KINDS];
    mo_table_t small_files; /* The items are the mappings of the files that are copied. */
    mo_weights_writer_t *writer;
    mo_store_t store;
} mo_convert_job_t;

static inline bool mo_is_scaled_entry(const mo_weights_entry_t *entry) {
    return entry->group != NULL;
}

/* Finds `name` among those that `name_at` gives, in either case, or lists them in its message. */
mo_status_t mo_find_choice(size_t *index, const mo_convert_job_t *job, const char *option,
                           const char *name, const char *(*name_at)(size_t index));

/* convert_notes.c tells the caller. */

MO_PRINTS(2) void mo_note(const mo_convert_job_t *job, const char *format, ...);
MO_PRINTS(3)
void mo_note_first(mo_convert_job_t *job, mo_note_kind_t kind, const char *format, ...);

/* Says how many cases of each kind have come after the first, and starts counting again. */
void mo_note_the_rest(mo_convert_job_t *job);

/* Makes mo_last_error a note or, if the output replaces the input, fails with it. */
mo_status_t mo_note_or_refuse(const mo_convert_job_t *job, mo_status_t loss);

/* Each of these looks at one stage: a task, all of them, the declared tensors, and a task's values.
 */
void mo_review_task(mo_convert_job_t *job, const mo_object_task_t *task);
mo_status_t mo_review_omissions(mo_convert_job_t *job);
void mo_review_outline(mo_convert_job_t *job);
mo_status_t mo_review_values(mo_convert_job_t *job, const mo_object_task_t *task,
                             const mo_memory_t *values);

/* convert_tasks.c applies the options to each object. */
mo_status_t mo_plan_tasks(mo_convert_job_t *job);

/* convert_presets.c */

mo_status_t mo_find_preset(mo_convert_job_t *job);

/* Gives 0 if the preset leaves the object as it is. */
mo_dtype_t mo_type_by_preset(mo_convert_job_t *job, const mo_weights_entry_t *entry);

/* The value of general.file_type. */
uint32_t mo_file_type_of(const struct mo_preset *preset);

/* convert_schemes.c */

mo_status_t mo_find_scheme(mo_convert_job_t *job);

/* Gives the type of the codes, or 0 with a note if the matrix does not suit the scheme. */
mo_dtype_t mo_type_by_scheme(mo_convert_job_t *job, const mo_weights_entry_t *entry);

/* Sets the job's quantization_config from its tasks. */
mo_status_t mo_describe_scheme(mo_convert_job_t *job);

/* Sets each task's exponent, if the scheme needs that. It reads every value. */
mo_status_t mo_choose_tensor_scales(mo_convert_job_t *job);

mo_status_t mo_declare_quantised(mo_convert_job_t *job, const mo_object_task_t *task);
mo_status_t mo_put_quantised(mo_convert_job_t *job, const mo_object_task_t *task,
                             const mo_memory_t *values);

/* convert_files.c looks after the files around the model. */

/* Sets `replaces_input`, and refuses an output that would ruin a model of several files. */
mo_status_t mo_judge_output(mo_convert_job_t *job);

/* Refuses an output that would leave some model with a config.json that does not fit it. */
mo_status_t mo_judge_config(mo_convert_job_t *job);

/* Opens the model whose index, in the same folder, lists this file. It gives NULL if none does. */
mo_status_t mo_open_model_of_shard(mo_weights_t **out, const char *path);

/* Adds config.json and the input's other small files to the writer's folder. */
mo_status_t mo_add_small_files(mo_convert_job_t *job);

#endif
