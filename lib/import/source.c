#include "config.h"

#include "import/source.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#ifdef HAVE_HDF5
#define OPEN_HDF5 dpt_hdf5_open
#else
#define OPEN_HDF5 NULL
#endif
#ifdef HAVE_LIBCSV
#define OPEN_TABLE dpt_table_open
#else
#define OPEN_TABLE NULL
#endif
#ifdef HAVE_NIFTI
#define OPEN_NIFTI dpt_nifti_open
#else
#define OPEN_NIFTI NULL
#endif
#ifdef HAVE_NETCDF
#define OPEN_NETCDF dpt_netcdf_open
#else
#define OPEN_NETCDF NULL
#endif
#ifdef HAVE_PNG
#define OPEN_PNG dpt_png_open
#else
#define OPEN_PNG NULL
#endif

enum { NAMES = 1 << DPT_IDS | 1 << DPT_KEYS };

static const struct format {
    const char *endings[9];
    const char *signature; /* what its files start with, whatever they are called */
    dpt_source_opener *open;
    const char *package; /* that a build needs for it */
    unsigned aspects;    /* a bit for each beyond the content */
    bool one_sample;     /* so that the file's name is its id */
} formats[] = {
    {.endings = {".nii", ".nii.gz", ".hdr", ".hdr.gz", ".img", ".img.gz"},
     .open = OPEN_NIFTI,
     .package = "nifti",
     .one_sample = true},
    {.endings = {".png"},
     .signature = "\x89PNG",
     .open = OPEN_PNG,
     .package = "png",
     .one_sample = true},
    {.endings = {".nc", ".nc4", ".cdf"},
     .signature = "CDF\x01",
     .open = OPEN_NETCDF,
     .package = "netcdf",
     .aspects = 1 << DPT_TIMES},
    {.endings = {"/", "matrix.mtx", "matrix.mtx.gz"}, .open = dpt_tenx_open, .aspects = NAMES},
    {.endings = {".npy"}, .signature = "\x93NUMPY", .open = dpt_npy_open},
    {.endings = {".h5", ".hdf5", ".h5ad"},
     .signature = "\x89HDF\r\n",
     .open = OPEN_HDF5,
     .package = "hdf5",
     .aspects = NAMES},
    {.endings = {".sdf", ".sdf.gz", ".sd", ".sd.gz", ".mol", ".mol.gz"},
     .open = dpt_sdf_open,
     .aspects = NAMES},
    /* Tables come last, for dpt_is_table. */
    {.endings = {".csv", ".tsv", ".txt", ".tab", ".csv.gz", ".tsv.gz", ".txt.gz", ".tab.gz"},
     .open = OPEN_TABLE,
     .package = "libcsv",
     .aspects = 1 << DPT_KEYS},
};

static dpt_error *read_start(const char *path, char *start, size_t size)
{
    FILE *file = fopen(path, "re");
    size_t got = file ? fread(start, 1, size, file) : 0;
    dpt_error *error = !file || ferror(file) ? dpt_fail_system("cannot read it") : NULL;
    if (file) {
        fclose(file);
    }
    return error || got ? error : dpt_fail("the file is empty");
}

static const char *ending_of(const struct format *format, const char *path)
{
    const char *const *ending = format->endings;
    while (*ending && !dpt_ends_with(path, *ending)) {
        ending++;
    }
    return *ending;
}

static int compare_rows(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

bool dpt_is_dropped(const dpt_screening *screening, int64_t row)
{
    return screening && screening->bad_count &&
           bsearch(&row, screening->bad_rows, (size_t)screening->bad_count, sizeof row,
                   compare_rows);
}

bool dpt_is_table(const char *path)
{
    return ending_of(&formats[DPT_COUNT(formats) - 1], path) != NULL;
}

dpt_error *dpt_file_id(dpt_pool *pool, dpt_source_request request, char **id)
{
    const char *name = request.named_by_path ? request.path : dpt_path_name(request.path);
    const char *ending = NULL;
    for (int i = 0; !ending && i < DPT_COUNT(formats); i++) {
        ending = ending_of(&formats[i], name);
    }
    return dpt_format(pool, id, "%.*s", (int)(strlen(name) - (ending ? strlen(ending) : 0)), name);
}

static dpt_error *name_by_file(dpt_pool *pool, dpt_source_request request, dpt_source *source)
{
    char *id;
    dpt_names names = {0};
    DPT_TRY(dpt_file_id(pool, request, &id));
    DPT_TRY(dpt_names_add(pool, &names, id, strlen(id)));
    dpt_source_of_names(&names, source);
    return NULL;
}

static dpt_error *find_format(const char *path, const struct format **format)
{
    struct stat status;
    char start[8] = "";
    bool is_input = strcmp(path, "-") == 0;
    if (!is_input && stat(path, &status) != 0) {
        return dpt_fail_system("cannot open it");
    }
    if (is_input || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))) {
        return dpt_fail("a source is read twice, so it must be a file and not a pipe");
    }
    if (S_ISDIR(status.st_mode)) {
        path = "/";
    } else {
        DPT_TRY(read_start(path, start, sizeof start - 1));
    }
    for (*format = formats; *format < formats + DPT_COUNT(formats); (*format)++) {
        if (ending_of(*format, path) ||
            ((*format)->signature && dpt_starts_with(start, (*format)->signature))) {
            return NULL;
        }
    }
    return dpt_fail("unknown kind of file; dpt reads .npy, HDF5, .h5ad, .csv, .tsv, 10x "
                    "directories, NIfTI, NetCDF, PNG and SDF");
}

dpt_error *dpt_source_open(dpt_pool *pool, dpt_source_request request, dpt_source *source)
{
    const struct format *format = NULL;
    *source = (dpt_source){0};
    DPT_TRY(find_format(request.path, &format));
    if (!format->open) {
        return dpt_fail("this dpt cannot read such files; build it --with-%s", format->package);
    }
    if (request.aspect == DPT_FILE_NAME || (request.aspect == DPT_IDS && format->one_sample)) {
        return name_by_file(pool, request, source);
    }
    if (request.aspect != DPT_CONTENT) {
        return format->aspects >> request.aspect & 1 ? format->open(pool, request, source) : NULL;
    }
    DPT_TRY(format->open(pool, request, source));
    const dpt_shape *shape = &source->field.shape;
    if (shape->axes >= DPT_MOST_AXES) {
        return dpt_fail("it has too many axes");
    }
    dpt_shape whole = dpt_shape_prepend(source->samples, *shape);
    DPT_TRY(dpt_shape_check(whole));
    if (dpt_shape_count(whole) == 0) {
        return dpt_fail("it holds no values: its shape is %s", dpt_shape_phrase(whole).text);
    }
    return NULL;
}

static dpt_error *read_name(dpt_source *source, int64_t sample, dpt_cell *cell)
{
    const char *name = ((char *const *)source->state)[sample];
    *cell = (dpt_cell){.values = name, .count = (int64_t)strlen(name)};
    return NULL;
}

void dpt_source_of_names(const dpt_names *names, dpt_source *source)
{
    *source =
        (dpt_source){{.layout = DPT_TEXT, .dtype = DPT_U8}, names->count, read_name, names->items};
}

dpt_error *dpt_add_unique_name(dpt_pool *pool, dpt_names *names, const char *name)
{
    DPT_SCOPED_POOL(scratch);
    if (!dpt_is_utf8(name, strlen(name))) {
        return dpt_fail("a feature's name is not UTF-8 text");
    }
    char *unique;
    DPT_TRY(dpt_format(scratch, &unique, "%s", name));
    for (int repeat = 1; dpt_names_find(names, unique) >= 0; repeat++) {
        DPT_TRY(dpt_format(scratch, &unique, "%s-%d", name, repeat));
    }
    return dpt_names_add(pool, names, unique, strlen(unique));
}
