#include "peers/onednn.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void onednn_check(dnnl_status_t status, const char *call) {
    if (status != dnnl_success) {
        fprintf(stderr, "%s: %s\n", call, dnnl_status2str(status));
        exit(EXIT_FAILURE);
    }
}

dnnl_engine_t onednn_engine(void) {
    static dnnl_engine_t engine;
    if (!engine)
        DNNL(dnnl_engine_create(&engine, dnnl_cpu, 0));
    return engine;
}

dnnl_stream_t onednn_stream(void) {
    static dnnl_stream_t stream;
    if (!stream)
        DNNL(dnnl_stream_create(&stream, onednn_engine(), dnnl_stream_default_flags));
    return stream;
}

static dnnl_data_type_t find_type(const char *name) {
    static const dnnl_data_type_t types[] = {dnnl_f32, dnnl_f16,     dnnl_bf16,   dnnl_s32,
                                             dnnl_s8,  dnnl_u8,      dnnl_f64,    dnnl_s4,
                                             dnnl_u4,  dnnl_f8_e4m3, dnnl_f8_e5m2};
    for (size_t i = 0; i < sizeof types / sizeof types[0]; i++)
        if (strcmp(dnnl_dt2str(types[i]), name) == 0)
            return types[i];
    return dnnl_data_type_undef;
}

static dnnl_format_tag_t find_tag(const char *name) {
    for (int tag = dnnl_a; tag < dnnl_format_tag_last; tag++)
        if (strcmp(dnnl_fmt_tag2str((dnnl_format_tag_t)tag), name) == 0)
            return (dnnl_format_tag_t)tag;
    return dnnl_format_tag_undef;
}

dnnl_memory_desc_t onednn_desc(const char *text) {
    char type[16], dims_text[256], layout[64];
    if (sscanf(text, "%15[^:]:%255[^:]:%63s", type, dims_text, layout) != 3)
        return NULL;
    dnnl_dims_t dims;
    int rank = 0;
    for (char *at = dims_text; *at && rank < DNNL_MAX_NDIMS; at += *at != '\0')
        dims[rank++] = strtoll(at, &at, 10);
    dnnl_memory_desc_t desc = NULL;
    dnnl_format_tag_t tag = find_tag(layout);
    if (tag != dnnl_format_tag_undef)
        dnnl_memory_desc_create_with_tag(&desc, rank, dims, find_type(type), tag);
    else
        dnnl_memory_desc_create_with_string_tag(&desc, rank, dims, find_type(type), layout);
    return desc;
}

dnnl_memory_t onednn_wrap(const_dnnl_memory_desc_t desc, void *handle) {
    dnnl_memory_t memory = NULL;
    DNNL(dnnl_memory_create(&memory, desc, onednn_engine(), handle));
    return memory;
}

dnnl_primitive_t onednn_reorder(const_dnnl_memory_desc_t dst, const_dnnl_memory_desc_t src,
                                const char **implementation) {
    static char name[64];
    dnnl_primitive_desc_t plan = NULL;
    dnnl_primitive_t reorder = NULL;
    if (dnnl_reorder_primitive_desc_create(&plan, src, onednn_engine(), dst, onednn_engine(),
                                           NULL) != dnnl_success)
        return NULL;
    DNNL(dnnl_primitive_desc_query(plan, dnnl_query_impl_info_str, 0, implementation));
    snprintf(name, sizeof name, "%s", *implementation);
    *implementation = name;
    DNNL(dnnl_primitive_create(&reorder, plan));
    DNNL(dnnl_primitive_desc_destroy(plan));
    return reorder;
}

void onednn_run_reorder(dnnl_primitive_t reorder, dnnl_memory_t dst, dnnl_memory_t src) {
    dnnl_exec_arg_t arguments[] = {{DNNL_ARG_FROM, src}, {DNNL_ARG_TO, dst}};
    DNNL(dnnl_primitive_execute(reorder, onednn_stream(), 2, arguments));
}
