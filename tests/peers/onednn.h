/* oneDNN objects that match ours, for the peer checks and the benchmark. Failures end the program.
 */
#ifndef TESTS_PEERS_ONEDNN_H
#define TESTS_PEERS_ONEDNN_H

#include <memobj/memobj.h>

#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_debug.h>

/* Exported by oneDNN for its own tests, and not declared in its headers. */
dnnl_status_t dnnl_memory_desc_create_with_string_tag(dnnl_memory_desc_t *desc, int rank,
                                                      const dnnl_dims_t dims, dnnl_data_type_t type,
                                                      const char *tag);
dnnl_status_t dnnl_impl_zero_pad(dnnl_memory_t memory, dnnl_stream_t stream);

#define DNNL(call) onednn_check(call, #call)
void onednn_check(dnnl_status_t status, const char *call);

dnnl_engine_t onednn_engine(void);
dnnl_stream_t onednn_stream(void);

/* From the text of a dense descriptor with its layout in letters. oneDNN's format tag of that name
 * gives the layout, or else its own parser does, so ours plays no part. NULL if it refuses. */
dnnl_memory_desc_t onednn_desc(const char *text);

dnnl_memory_t onednn_wrap(const_dnnl_memory_desc_t desc, void *handle);

/* `*implementation` is the name of the code that oneDNN chose. NULL if it has none. */
dnnl_primitive_t onednn_reorder(const_dnnl_memory_desc_t dst, const_dnnl_memory_desc_t src,
                                const char **implementation);
void onednn_run_reorder(dnnl_primitive_t reorder, dnnl_memory_t dst, dnnl_memory_t src);

#endif
