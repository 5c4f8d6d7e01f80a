#include "output.h"

#include "folder.h"

#include <stdio.h>

/* Progress is reported after about this many bytes. */
enum { REPORT_BYTES = 4 << 20 };

mo_status_t mo_output_add(mo_new_file_t **out, mo_output_t *output, const char *path) {
    mo_new_file_t *file = *out = mo_store_take(&output->store, 1, sizeof *file);
    if (!file || !path)
        return NO_MEMORY();
    *file = (mo_new_file_t){.path = mo_store_format(&output->store, "%s", path),
                            .waiting_path = mo_store_format(&output->store, "%s.memobj-new", path)};
    return file->path && file->waiting_path ? mo_table_add(&output->files, file->path, file, "file")
                                            : NO_MEMORY();
}

mo_status_t mo_output_outdate(mo_output_t *output, const char *path) {
    mo_path_facts_t facts;
    TRY(path ? mo_blame(path, mo_examine_path(&facts, path)) : NO_MEMORY());
    if (!facts.exists || mo_table_find(&output->old_files, path))
        return MO_OK;
    if (!facts.is_file)
        return FAIL(MO_IO_ERROR, "%.400s is there already, and is not a regular file", path);
    char *own = mo_store_format(&output->store, "%s", path),
         *aside = mo_store_format(&output->store, "%s.memobj-old", path);
    return own && aside ? mo_table_add(&output->old_files, own, aside, "file") : NO_MEMORY();
}

void mo_output_start(mo_output_t *output) {
    output->total = output->written = output->unreported = 0;
    for (size_t i = 0; i < output->files.count; i++) {
        output->total += mo_new_file_at(output, i)->size;
        mo_new_file_at(output, i)->is_started = false;
    }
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

mo_status_t mo_output_report(const mo_output_t *output) {
    return report(output, output->written);
}

mo_status_t mo_output_open(mo_output_t *output, mo_new_file_t *file) {
    if (file->is_waiting)
        return INVALID(
            "its shard is finished and closed; among so many shards, put each tensor only once");
    if (file->is_started)
        return MO_OK;
    if (!file->draft)
        TRY(mo_draft_create(&file->draft, file->path));
    TRY(mo_draft_set_size(file->draft, file->size));
    TRY(mo_output_write(output, file, 0, file->head, file->head_size));
    file->is_started = true;
    return MO_OK;
}

mo_status_t mo_output_write(mo_output_t *output, mo_new_file_t *file, uint64_t offset,
                            const void *bytes, size_t size) {
    if (!output->progress)
        return mo_draft_write(file->draft, offset, bytes, size);
    for (size_t done = 0, length = 0; done < size; done += length) {
        length = size - done < REPORT_BYTES ? size - done : REPORT_BYTES;
        TRY(mo_draft_write(file->draft, offset + done, (const char *)bytes + done, length));
        output->written += length;
        if (output->written >= output->total)
            output->written = output->total - 1;
        /* A converted slab is often less than the full size, and should be reported too. */
        output->unreported += length;
        if (output->unreported < REPORT_BYTES / 2)
            continue;
        /* The caller cannot stop the final sync, so little is left for it. */
        if (output->syncs)
            mo_draft_write_back(file->draft);
        output->unreported = 0;
        TRY(mo_output_report(output));
    }
    return MO_OK;
}

mo_status_t mo_output_read(mo_new_file_t *file, uint64_t offset, void *bytes, size_t size) {
    return mo_draft_read(file->draft, offset, bytes, size);
}

static mo_status_t sync_file(mo_output_t *output, mo_new_file_t *file) {
    TRY(mo_output_open(output, file));
    return output->syncs ? mo_draft_sync(file->draft) : MO_OK;
}

mo_status_t mo_output_finish(mo_output_t *output, mo_new_file_t *file) {
    TRY(sync_file(output, file));
    TRY(mo_draft_commit_as(file->draft, file->waiting_path));
    mo_draft_release(file->draft);
    file->draft = NULL;
    file->is_waiting = true;
    return MO_OK;
}

/* Takes back the first `moved` renames of step 2, and the first `placed` of step 3. */
static mo_status_t undo(const mo_output_t *output, size_t moved, size_t placed,
                        mo_status_t status) {
    char cause[1024];
    snprintf(cause, sizeof cause, "%s", mo_last_error());
    for (size_t i = output->files.count - placed; i < output->files.count; i++)
        mo_remove_file(mo_new_file_at(output, i)->path);
    for (; moved > 0; moved--) {
        const mo_named_t old = output->old_files.items[moved - 1];
        /* Going on would let a model open that lacks this file. */
        if (mo_rename_file(old.item, old.name) != MO_OK)
            return FAIL(status, "%s; the old files are whole, but some now end in .memobj-old",
                        cause);
    }
    return FAIL(status, "%s", cause);
}

static mo_status_t swap_files(mo_output_t *output) {
    const size_t count = output->files.count;
    const char *folder = mo_folder_of(&output->store, mo_new_file_at(output, 0)->path);
    if (!folder)
        return NO_MEMORY();
    for (size_t i = 0; i < output->old_files.count; i++) {
        const mo_named_t old = output->old_files.items[i];
        const mo_status_t status = mo_blame(old.name, mo_rename_file(old.name, old.item));
        if (status != MO_OK)
            return undo(output, i, 0, status);
    }
    for (size_t placed = 0; placed < count; placed++) {
        mo_new_file_t *file = mo_new_file_at(output, count - 1 - placed);
        const mo_status_t status =
            mo_blame(file->path, mo_rename_file(file->waiting_path, file->path));
        if (status != MO_OK)
            return undo(output, output->old_files.count, placed, status);
        file->is_waiting = false;
    }
    if (output->syncs)
        mo_sync_folder(folder);
    for (size_t i = 0; i < output->old_files.count; i++)
        mo_remove_file(output->old_files.items[i].item);
    return MO_OK;
}

mo_status_t mo_output_commit(mo_output_t *output) {
    if (!output->is_set) {
        TRY(sync_file(output, mo_new_file_at(output, 0)));
        TRY(report(output, output->total));
        return mo_draft_commit(mo_new_file_at(output, 0)->draft, output->syncs);
    }
    for (size_t i = 0; i < output->files.count; i++) {
        mo_new_file_t *file = mo_new_file_at(output, i);
        TRY(file->is_waiting
                ? MO_OK
                : mo_blame(mo_file_name_in(file->path), mo_output_finish(output, file)));
        TRY(mo_output_outdate(output, file->path));
    }
    TRY(report(output, output->total));
    return swap_files(output);
}

void mo_output_clear(mo_output_t *output) {
    for (size_t i = 0; i < output->files.count; i++) {
        const mo_new_file_t *file = mo_new_file_at(output, i);
        mo_draft_release(file->draft);
        if (file->is_waiting)
            mo_remove_file(file->waiting_path);
    }
    mo_table_free(&output->files);
    mo_table_free(&output->old_files);
    mo_store_free(&output->store);
}
