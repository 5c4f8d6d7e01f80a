#include "bench/reorder_race.h"

#include "peers/onednn.h"

#include <math.h>

enum { PLAN_UNDER = 64 << 10 };

typedef struct {
    mo_memory_t *dst, *src, *misaligned;
    mo_reorder_options_t options;
    mo_reorder_plan_t *plan;
    mo_quant_t quant;
    mo_quant_plan_t *quant_plan;
    mo_stream_t *stream;
    dnnl_primitive_t reorder;
    dnnl_memory_t their_dst, their_src;
    void *to, *from;
    size_t bytes;
} reorder_t;

CONTENDER(our_call, reorder_t, MUST(mo_reorder(job->dst, job->src, &job->options, job->stream)))
CONTENDER(our_plan, reorder_t,
          MUST(mo_reorder_plan_run(job->plan, job->dst, job->src, job->stream)))
CONTENDER(our_groups, reorder_t,
          MUST(mo_quant_plan_run(job->quant_plan, job->dst, job->src, &job->quant, job->stream)))
CONTENDER(misaligned_call, reorder_t,
          MUST(mo_reorder(job->dst, job->misaligned, &job->options, job->stream)))
CONTENDER(their_call, reorder_t, onednn_run_reorder(job->reorder, job->their_dst, job->their_src))
CONTENDER(plain_memcpy, reorder_t, memcpy(job->to, job->from, job->bytes))

/* Its buffer has `room` bytes, for memcpy where this tensor is the smaller one. */
static mo_memory_t *create_with_room(const mo_desc_t *desc, size_t room) {
    mo_memory_t *memory = create_flat(MO_U8, room);
    fill_with_values(mo_memory_get_data_handle(memory), room, mo_desc_dtype(desc));
    MUST(mo_memory_resize(memory, desc, 0));
    return memory;
}

static mo_memory_t *wrap_a_copy(const mo_memory_t *src, uint8_t *at) {
    const mo_desc_t *desc = mo_memory_desc(src);
    const mo_buffer_t buffer = {.handle = at, .capacity = mo_desc_size(desc)};
    mo_memory_t *memory = NULL;
    memcpy(at, mo_memory_get_data_handle(src), buffer.capacity);
    MUST(mo_memory_wrap(&memory, desc, NULL, &buffer, MO_UNALIGNED));
    return memory;
}

static float *add_scales(mo_reorder_options_t *options, const case_t *one, const mo_desc_t *src) {
    *options = (mo_reorder_options_t){.struct_size = sizeof *options, .flags = one->scaling};
    if (!one->scaling)
        return NULL;
    options->axis = one->axis;
    options->scale_count = (size_t)mo_desc_dims(src)[one->axis];
    float *scales = malloc(options->scale_count * sizeof *scales);
    for (size_t i = 0; i < options->scale_count; i++)
        scales[i] = 0.03F + 0.001F * (float)(i % 17);
    options->scales = scales;
    return scales;
}

static void add_groups(reorder_t *job, const case_t *one) {
    const mo_desc_t *src = mo_memory_desc(job->src);
    int64_t group[MO_MAX_RANK], dims[MO_MAX_RANK];
    for (int d = 0; d < mo_desc_rank(src); d++) {
        group[d] = d == one->axis ? one->group : 1;
        dims[d] = (mo_desc_dims(src)[d] + group[d] - 1) / group[d];
    }
    mo_desc_t *desc = NULL;
    job->quant = (mo_quant_t){sizeof job->quant, one->scaling, MO_SCALES_ABSMAX, .group = group};
    MUST(mo_desc_create(&desc, MO_F16, mo_desc_rank(src), dims, NULL));
    MUST(mo_memory_create(&job->quant.scales, desc, NULL, 0));
    MUST(mo_memory_fill(job->quant.scales, 0.25, NULL));
    MUST(mo_quant_plan_create(&job->quant_plan, mo_memory_desc(job->dst), src, &job->quant));
    job->quant.group = NULL;
    mo_desc_release(desc);
}

/* Returns the name of oneDNN's path. */
static const char *add_onednn(reorder_t *job, const case_t *one) {
    dnnl_memory_desc_t dst = onednn_desc(one->dst), src = onednn_desc(one->src);
    const char *path = "none";
    if (dst && src && (job->reorder = onednn_reorder(dst, src, &path))) {
        job->their_dst = onednn_wrap(dst, job->to);
        job->their_src = onednn_wrap(src, job->from);
    }
    dnnl_memory_desc_destroy(dst);
    dnnl_memory_desc_destroy(src);
    return path;
}

static void release_job(reorder_t *job) {
    dnnl_primitive_destroy(job->reorder);
    dnnl_memory_destroy(job->their_dst);
    dnnl_memory_destroy(job->their_src);
    mo_reorder_plan_release(job->plan);
    mo_quant_plan_release(job->quant_plan);
    mo_memory_release(job->quant.scales);
    mo_memory_release(job->dst);
    mo_memory_release(job->src);
    mo_memory_release(job->misaligned);
}

void print_reorder_heading(const char *title, const char *peer) {
    printf("\n%s, in us\n%9s %9s %6s %9s %6s  case | paths\n", title, "ours", peer, "ratio",
           "memcpy", "times");
}

outcome_t race_reorder(const case_t *one, race_rules_t rules) {
    mo_desc_t *dst = must_parse(one->dst), *src = must_parse(one->src);
    const size_t dst_size = mo_desc_size(dst), src_size = mo_desc_size(src);
    const size_t larger = dst_size > src_size ? dst_size : src_size;
    reorder_t job = {create_with_room(dst, larger), create_with_room(src, larger),
                     .stream = rules.stream,
                     .bytes = rules.mean_size ? (dst_size + src_size) / 2 : larger};
    job.to = mo_memory_get_data_handle(job.dst);
    job.from = mo_memory_get_data_handle(job.src);
    float *scales = add_scales(&job.options, one, src);
    MUST(mo_reorder_plan_create(&job.plan, dst, src, &job.options));
    const char *path = rules.with_onednn && !one->scaling ? add_onednn(&job, one) : "-";
    contender_t peer = strncmp(path, "jit", 3) == 0 || strstr(path, "brgemm") ? their_call : NULL;
    mo_memory_t *second = NULL;
    if (rules.misalignment) {
        second = create_flat(MO_U8, src_size + rules.misalignment);
        job.misaligned =
            wrap_a_copy(job.src, (uint8_t *)mo_memory_get_data_handle(second) + rules.misalignment);
        peer = misaligned_call;
    }
    double ns[3];
    const contender_t ours = one->group ? our_groups : larger < PLAN_UNDER ? our_plan : our_call;
    if (one->group)
        add_groups(&job, one);
    race(&job, 3, (contender_t[]){ours, peer, plain_memcpy}, ns);
    outcome_t outcome = {ns[1] / ns[0], ns[0] / (ns[2] + rules.allowance), ns[0], .bytes = larger};
    char scaling[32] = "";
    if (one->scaling)
        snprintf(scaling, sizeof scaling, " %c %d %.0d", one->scaling == MO_QUANTIZE ? 'q' : 'd',
                 one->axis, one->group);
    snprintf(outcome.line, sizeof outcome.line,
             "%9.2f %9.2f %6.2f %9.2f %6.2f  %s %s%s | %.16s | %s", ns[0] / 1e3, ns[1] / 1e3,
             outcome.speedup, ns[2] / 1e3, outcome.slowdown, one->src, one->dst, scaling, path,
             one->group ? "in groups" : mo_reorder_plan_describe(job.plan));
    release_job(&job);
    mo_memory_release(second);
    free(scales);
    mo_desc_release(dst);
    mo_desc_release(src);
    return outcome;
}

CONTENDER(second_plan, reorder_t, our_plan(job + 1, 1))

void race_two_reorders(const case_t cases[2], double nanoseconds[2]) {
    reorder_t jobs[2];
    for (int i = 0; i < 2; i++) {
        jobs[i] =
            (reorder_t){create_with_values(cases[i].dst), .src = create_with_values(cases[i].src)};
        MUST(mo_reorder_plan_create(&jobs[i].plan, mo_memory_desc(jobs[i].dst),
                                    mo_memory_desc(jobs[i].src), NULL));
    }
    race(jobs, 2, (contender_t[]){our_plan, second_plan}, nanoseconds);
    release_job(&jobs[0]);
    release_job(&jobs[1]);
}

static int by_slowdown(const void *left, const void *right) {
    const double a = ((const outcome_t *)left)->slowdown, b = ((const outcome_t *)right)->slowdown;
    return (a < b) - (a > b);
}

const outcome_t *race_and_show_worst(const char *title, const case_t *cases, int count, int shown,
                                     race_rules_t rules) {
    static outcome_t outcomes[MAX_CASES];
    print_reorder_heading(title, "");
    for (int i = 0; i < count; i++)
        outcomes[i] = race_reorder(&cases[i], rules);
    qsort(outcomes, (size_t)count, sizeof *outcomes, by_slowdown);
    for (int i = 0; i < count && i < shown; i++)
        puts(outcomes[i].line);
    printf("  in memcpy's time: median %.2f, 90th percentile %.2f, most %.2f\n",
           outcomes[count / 2].slowdown, outcomes[count / 10].slowdown, outcomes[0].slowdown);
    return outcomes;
}

int read_cases(FILE *file, int every, case_t cases[MAX_CASES]) {
    if (!file)
        return 0;
    int count = 0;
    char text[3 * TEXT_SIZE], scaling[2], axis[8], group[8];
    for (int line = 0; count < MAX_CASES && fgets(text, sizeof text, file); line++) {
        case_t *one = &cases[count];
        const int words =
            sscanf(text, "%255s %255s %1s %7s %7s", one->src, one->dst, scaling, axis, group);
        one->scaling = words < 4 ? 0 : scaling[0] == 'q' ? MO_QUANTIZE : MO_DEQUANTIZE;
        one->axis = words < 4 ? 0 : (int)strtol(axis, NULL, 10);
        one->group = words < 5 ? 0 : (int)strtol(group, NULL, 10);
        count += words >= 2 && line % every == 0;
    }
    fclose(file);
    return count;
}

size_t size_of_text(const char *text) {
    mo_desc_t *desc = must_parse(text);
    const size_t size = mo_desc_size(desc);
    mo_desc_release(desc);
    return size;
}
