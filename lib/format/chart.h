/* Line charts, drawn as text or as SVG. A figure borrows all that it points to. */
#ifndef DPT_FORMAT_CHART_H
#define DPT_FORMAT_CHART_H

#include "base/pool.h"

typedef struct dpt_point {
    double x, y;
} dpt_point;

typedef struct dpt_curve {
    dpt_point *points; /* finite, by ascending x; perhaps none */
    int64_t count;
} dpt_curve;

/* Charts side by side show the same series, and share a legend. */
typedef struct dpt_series {
    const char *label;
    int colour;
    bool dashed;
} dpt_series;

typedef struct dpt_chart {
    const char *title;
    dpt_curve *curves; /* one for each series; at least one has a point */
} dpt_chart;

typedef struct dpt_figure {
    const char *x_label;
    dpt_series *series;
    dpt_chart *charts;
    int series_count, chart_count;
} dpt_figure;

DPT_CHECKED dpt_error *dpt_figure_as_text(const dpt_figure *figure, int columns, dpt_buffer *text);
DPT_CHECKED dpt_error *dpt_figure_as_svg(const dpt_figure *figure, dpt_buffer *text);

#endif
