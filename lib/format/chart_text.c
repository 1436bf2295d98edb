/* Plain ASCII, so that a chart survives any terminal and any batch log. */
#include "base/text.h"
#include "format/chart_ruler.h"

#include <math.h>
#include <string.h>

enum {
    ROWS = 16,
    LEAST_COLUMNS = 20,
    MOST_COLUMNS = 160,
    LABEL_WIDTH = 10,
    MARGIN = LABEL_WIDTH + 8
};

static const char marks[] = ".o+x*#=%~@";

struct canvas {
    char cells[ROWS][MOST_COLUMNS + 1];
    int columns;
    dpt_ruler x, y;
};

static char mark_of(int series)
{
    return marks[series % (int)strlen(marks)];
}

static int row_of(double place)
{
    return (int)lround((1 - place) * (ROWS - 1));
}

static int column_of(const struct canvas *canvas, double x)
{
    return (int)lround(dpt_ruler_place(&canvas->x, x) * (canvas->columns - 1));
}

/* Each column shows the mean of its points, and a line joins the columns that have any. */
static void draw_curve(struct canvas *canvas, const dpt_curve *curve, char mark)
{
    int last_column = -1;
    double last_place = 0;
    for (int64_t i = 0; i < curve->count;) {
        int column = column_of(canvas, curve->points[i].x);
        double sum = 0;
        int64_t first = i;
        for (; i < curve->count && column_of(canvas, curve->points[i].x) == column; i++) {
            sum += dpt_ruler_place(&canvas->y, curve->points[i].y);
        }
        double place = sum / (double)(i - first);
        for (int between = last_column + 1; last_column >= 0 && between < column; between++) {
            double part = (double)(between - last_column) / (column - last_column);
            canvas->cells[row_of(last_place + part * (place - last_place))][between] = mark;
        }
        canvas->cells[row_of(place)][column] = mark;
        last_column = column;
        last_place = place;
    }
}

static dpt_error *print_rows(const struct canvas *canvas, dpt_buffer *text)
{
    for (int row = 0; row < ROWS; row++) {
        dpt_phrase label = {""};
        for (int i = 0; i < canvas->y.tick_count; i++) {
            if (row_of(dpt_ruler_place(&canvas->y, canvas->y.ticks[i])) == row) {
                label = dpt_phrase_of("%.5g", canvas->y.ticks[i]);
            }
        }
        int length = canvas->columns;
        while (length > 0 && canvas->cells[row][length - 1] == ' ') {
            length--;
        }
        DPT_TRY(dpt_buffer_print(text, "%*s |%.*s\n", LABEL_WIDTH, label.text, length,
                                 canvas->cells[row]));
    }
    return NULL;
}

static dpt_error *print_x_axis(const struct canvas *canvas, const char *name, dpt_buffer *text)
{
    char line[MOST_COLUMNS + 1] = "";
    memset(line, '-', (size_t)canvas->columns);
    for (int i = 0; i < canvas->x.tick_count; i++) {
        line[column_of(canvas, canvas->x.ticks[i])] = '+';
    }
    DPT_TRY(dpt_buffer_print(text, "%*s  %s\n%*s ", LABEL_WIDTH, "", line, LABEL_WIDTH, name));
    int used = -1;
    for (int i = 0; i < canvas->x.tick_count; i++) {
        dpt_phrase label = dpt_phrase_of("%.0f", canvas->x.ticks[i]);
        int start = column_of(canvas, canvas->x.ticks[i]) - ((int)strlen(label.text) - 1) / 2;
        if (start > used) {
            DPT_TRY(dpt_buffer_print(text, "%*s%s", start - used, "", label.text));
            used = start + (int)strlen(label.text);
        }
    }
    return dpt_buffer_print(text, "\n\n");
}

dpt_error *dpt_figure_as_text(const dpt_figure *figure, int columns, dpt_buffer *text)
{
    for (const dpt_chart *chart = figure->charts; chart < figure->charts + figure->chart_count;
         chart++) {
        struct canvas canvas = {
            .columns = (int)dpt_max(LEAST_COLUMNS, dpt_min(MOST_COLUMNS, columns - MARGIN))};
        memset(canvas.cells, ' ', sizeof canvas.cells);
        dpt_chart_rulers(figure, chart, &canvas.x, &canvas.y);
        for (int i = 0; i < figure->series_count; i++) {
            draw_curve(&canvas, &chart->curves[i], mark_of(i));
        }
        DPT_TRY(dpt_buffer_print(text, "%s%s\n", chart->title,
                                 canvas.y.logarithmic ? " (logarithmic)" : ""));
        DPT_TRY(print_rows(&canvas, text));
        DPT_TRY(print_x_axis(&canvas, figure->x_label, text));
    }
    for (int i = 0; i < figure->series_count; i++) {
        char mark = mark_of(i);
        DPT_TRY(dpt_buffer_print(text, "%*s  %c%c%c %s\n", LABEL_WIDTH, "", mark, mark, mark,
                                 figure->series[i].label));
    }
    return NULL;
}
