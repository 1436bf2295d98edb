#include "config.h"

#include "import/pack/marks.h"

#include "base/random.h"
#include "job/signals.h"

#include <string.h>
#include <sys/stat.h>

static void mark_text(uint64_t *mark, const char *text)
{
    *mark = dpt_hash(*mark, text, text ? strlen(text) + 1 : 0);
}

/* Gives the file's size. One that cannot be read is marked too, and the survey refuses it. */
static int64_t mark_file(uint64_t *mark, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        status = (struct stat){0};
    }
    const int64_t facts[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                             status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
    mark_text(mark, path);
    /* A directory changes with files that are no part of the source, such as the output. */
    *mark = dpt_hash(*mark, facts, S_ISDIR(status.st_mode) ? 0 : sizeof facts);
    return status.st_size;
}

static void mark_piece(uint64_t *mark, dpt_input_piece *piece)
{
    DPT_SCOPED_POOL(scratch);
    dpt_names companions = {0};
    dpt_error_free(dpt_source_companions(scratch, piece->path, &companions));
    mark_text(mark, piece->part);
    *mark = dpt_random(*mark, piece->named_by_path);
    piece->bytes = mark_file(mark, piece->path);
    for (int64_t i = 0; i < companions.count; i++) {
        piece->bytes += mark_file(mark, companions.items[i]);
    }
}

static void mark_options(uint64_t *mark, const dpt_pack_options *options)
{
    const dpt_screening *screening = &options->screening;
    const int64_t numbers[] = {screening->most_atoms, screening->needs_3d, screening->skip_bad};
    *mark = dpt_hash(*mark, numbers, sizeof numbers);
    mark_text(mark, PACKAGE_VERSION);
    mark_text(mark, options->fill);
    mark_text(mark, dpt_shape_phrase(options->resize).text);
    mark_text(mark, options->cohort.orientation);
    for (int64_t i = 0; i < options->classes.count; i++) {
        mark_text(mark, options->classes.items[i]);
    }
}

dpt_error *dpt_pack_mark(dpt_pack *pack)
{
    mark_options(&pack->mark, pack->options);
    for (const dpt_input *input = pack->inputs; input < pack->inputs + pack->schema.count;
         input++) {
        mark_text(&pack->mark, input->field.name);
        for (int64_t i = 0; i < input->piece_count; i++) {
            DPT_TRY(dpt_check_not_stopped());
            mark_piece(&pack->mark, &input->pieces[i]);
            pack->bytes += dpt_min(input->pieces[i].bytes, DPT_MOST_ELEMENTS - pack->bytes);
        }
    }
    return NULL;
}

uint64_t dpt_pack_mark_links(const dpt_pack *pack)
{
    uint64_t mark = 0;
    for (int64_t i = 0; i < pack->options->links.count; i++) {
        mark_file(&mark, pack->options->links.items[i]);
    }
    return mark;
}
