#include "output.h"

#include "fail.h"

/* Progress is reported after about this many bytes. */
enum { REPORT_BYTES = 4 << 20 };

mo_status_t mo_output_start(mo_output_t *output, uint64_t total) {
    output->total = total;
    output->written = output->unreported = 0;
    return mo_draft_set_size(output->draft, total);
}

static mo_status_t report(const mo_output_t *output, uint64_t written) {
    const mo_status_t status =
        output->progress ? output->progress(written, output->total, output->progress_context)
                         : MO_OK;
    if (status == MO_OK)
        return MO_OK;
    return FAIL(status,
                "the progress callback stopped the save at %" PRIu64 " of %" PRIu64 " bytes",
                written, output->total);
}

mo_status_t mo_output_write(mo_output_t *output, uint64_t offset, const void *bytes, size_t size) {
    if (!output->progress)
        return mo_draft_write(output->draft, offset, bytes, size);
    for (size_t done = 0, length = 0; done < size; done += length) {
        length = size - done < REPORT_BYTES ? size - done : REPORT_BYTES;
        TRY(mo_draft_write(output->draft, offset + done, (const char *)bytes + done, length));
        output->written += length;
        if (output->written >= output->total)
            output->written = output->total - 1;
        /* A converted slab is often less than the full size, and should be reported too. */
        output->unreported += length;
        if (output->unreported < REPORT_BYTES / 2)
            continue;
        /* The caller cannot stop the final sync, so little is left for it. */
        if (output->syncs)
            mo_draft_write_back(output->draft);
        output->unreported = 0;
        TRY(report(output, output->written));
    }
    return MO_OK;
}

mo_status_t mo_output_commit(mo_output_t *output) {
    if (output->syncs)
        TRY(mo_draft_sync(output->draft));
    TRY(report(output, output->total));
    return mo_draft_commit(output->draft, output->syncs);
}
