#include "import/nc.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

dpt_error *dpt_nc_check(int status)
{
    return status == NC_NOERR
               ? NULL
               : dpt_fail("netCDF cannot read it, so it may be damaged: %s", nc_strerror(status));
}

dpt_error *dpt_nc_describe(int group, int id, dpt_nc_variable *variable)
{
    *variable = (dpt_nc_variable){.group = group, .id = id, .dimensions = {-1}};
    DPT_TRY(dpt_nc_check(
        nc_inq_var(group, id, variable->name, &variable->type, &variable->shape.axes, NULL, NULL)));
    if (variable->shape.axes >= DPT_MOST_AXES) {
        return dpt_fail("%s has too many axes", variable->name);
    }
    DPT_TRY(dpt_nc_check(nc_inq_vardimid(group, id, variable->dimensions)));
    for (int axis = 0; axis < variable->shape.axes; axis++) {
        size_t size;
        DPT_TRY(dpt_nc_check(nc_inq_dimlen(group, variable->dimensions[axis], &size)));
        variable->shape.size[axis] = (int64_t)size;
    }
    return dpt_shape_check(variable->shape);
}

dpt_phrase dpt_nc_text(const dpt_nc_variable *variable, const char *attribute)
{
    dpt_phrase text = {""};
    nc_type type;
    size_t length;
    char *string = NULL;
    if (nc_inq_att(variable->group, variable->id, attribute, &type, &length) != NC_NOERR) {
        return text;
    }
    if (type == NC_CHAR && length < sizeof text.text) {
        nc_get_att_text(variable->group, variable->id, attribute, text.text);
    } else if (type == NC_STRING && length == 1 &&
               nc_get_att_string(variable->group, variable->id, attribute, &string) == NC_NOERR) {
        text = dpt_phrase_of("%s", string ? string : "");
        nc_free_string(1, &string);
    }
    return text;
}

/* The classic header is made of words of four bytes, some of which later versions widen. */
static double words(double bytes)
{
    return 4 * (double)(int64_t)((bytes + 3) / 4);
}

static double attribute_bytes(int file, int id)
{
    int count = 0;
    double bytes = 8;
    nc_inq_varnatts(file, id, &count);
    for (int i = 0; i < count; i++) {
        char name[NC_MAX_NAME + 1];
        nc_type type;
        size_t length;
        size_t size;
        if (!nc_inq_attname(file, id, i, name) && !nc_inq_att(file, id, name, &type, &length) &&
            !nc_inq_type(file, type, NULL, &size)) {
            bytes += 12 + words((double)strlen(name)) + words((double)length * (double)size);
        }
    }
    return bytes;
}

static dpt_error *least_classic_size(int file, int format, double *bytes)
{
    int dimensions;
    int variables;
    int unlimited;
    int in_records = 0;
    double record_padding = 0;
    DPT_TRY(dpt_nc_check(nc_inq(file, &dimensions, &variables, NULL, &unlimited)));
    *bytes = 24 + attribute_bytes(file, NC_GLOBAL);
    for (int id = 0; id < dimensions; id++) {
        char name[NC_MAX_NAME + 1];
        DPT_TRY(dpt_nc_check(nc_inq_dimname(file, id, name)));
        *bytes += 8 + words((double)strlen(name));
    }
    for (int id = 0; id < variables; id++) {
        dpt_nc_variable variable;
        size_t size;
        DPT_TRY(dpt_nc_describe(file, id, &variable));
        DPT_TRY(dpt_nc_check(nc_inq_type(file, variable.type, NULL, &size)));
        *bytes += (format == NC_FORMAT_CLASSIC ? 20 : 24) + words((double)strlen(variable.name)) +
                  4 * variable.shape.axes + attribute_bytes(file, id);
        *bytes += (double)dpt_shape_count(variable.shape) * (double)size;
        if (variable.shape.axes && variable.dimensions[0] == unlimited) {
            double slab =
                (double)dpt_shape_count(dpt_shape_drop_first(variable.shape)) * (double)size;
            record_padding += (words(slab) - slab) * (double)dpt_max(0, variable.shape.size[0] - 1);
            in_records++;
        }
    }
    *bytes += in_records > 1 ? record_padding : 0;
    return NULL;
}

static void close_file(void *file)
{
    nc_close(*(int *)file);
}

dpt_error *dpt_nc_open_file(dpt_pool *pool, const char *path, int *file)
{
    int *kept;
    char *plain; /* so that the library cannot take it for a URL */
    DPT_TRY(DPT_NEW(pool, kept, 1));
    DPT_TRY(dpt_format(pool, &plain, "%s%s", *path == '/' ? "" : "./", path));
    setenv("HDF5_USE_FILE_LOCKING", "FALSE", 1); /* many parallel file systems have no locks */
    DPT_TRY(dpt_nc_check(nc_open(plain, NC_NOWRITE, kept)));
    DPT_TRY(dpt_pool_defer(pool, close_file, kept));
    *file = *kept;
    int format;
    double least = 0;
    struct stat status;
    DPT_TRY(dpt_nc_check(nc_inq_format(*file, &format)));
    if (format != NC_FORMAT_NETCDF4 && format != NC_FORMAT_NETCDF4_CLASSIC) {
        DPT_TRY(least_classic_size(*file, format, &least));
    }
    if (stat(path, &status) == 0 && (double)status.st_size < least) {
        return dpt_fail("cut short: it has %.0f bytes where its header needs %.0f",
                        (double)status.st_size, least);
    }
    return NULL;
}
