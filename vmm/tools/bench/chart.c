/* Results as one SVG image: bars for each workload that has a target, or else for all. */
#include <sys/param.h>

#include "lib/formats/json.h"
#include "tools/bench/bench.h"
#include "tools/bench/tables.h"
#include "tools/report/html.h"
#include "tools/report/reader.h"

enum { MARGIN = 20, PANEL = 450, LABELS = 128, BARS = 210, ROW = 20, HEADING = 42, TOP = 46 };

static bool is_drawn(const json_t *results, const json_t *workload)
{
    const json_t *targets = json_object_get(results, "targets");
    return !json_array_size(targets) ||
           entry_with(targets, "workload", record_text(workload, "name"));
}

static void draw_result(FILE *to, const json_t *results, const json_t *workload,
                        const json_t *result, json_int_t left, json_int_t top)
{
    struct estimate median = estimate_from(json_object_get(result, "median"));
    double extent = chart_extent(workload);
    json_int_t start = left + LABELS, length = (json_int_t)(median.value / extent * BARS),
               low = (json_int_t)(median.low / extent * BARS),
               high = (json_int_t)(MIN(median.high / extent, 1) * BARS);
    html(to, "<text x=\"%lld\" y=\"%lld\" text-anchor=\"end\">%s</text>\n", start - 8, top + 11,
         results_backend_title(results, record_text(result, "backend")));
    if (!audit_is(result, "state", "measured")) {
        html(to, "<text x=\"%lld\" y=\"%lld\" fill=\"#5d646d\">%s</text>\n", start, top + 11,
             state_words(result));
        return;
    }
    html(to,
         "<rect x=\"%lld\" y=\"%lld\" width=\"%lld\" height=\"14\" fill=\"%s\"/>\n"
         "<path d=\"M%lld %lldH%lld\" stroke=\"#1c1f23\"/>\n"
         "<text x=\"%lld\" y=\"%lld\">%s %s</text>\n",
         start, top, MAX(length, 1), is_cordons(results, result) ? "#4a8fe0" : "#b4bcc6",
         start + low, top + 7, start + high, start + high + 6, top + 11,
         figure_text(median.value).text, record_text(workload, "unit"));
}

/* Two to a row. Returns the height; with no file, that is all it does. */
static json_int_t draw_panels(FILE *to, const json_t *results)
{
    json_int_t top = TOP, bottom = TOP, drawn = 0;
    size_t i;
    const json_t *workload;
    json_array_foreach (json_object_get(results, "workloads"), i, workload) {
        const json_t *list = json_object_get(workload, "results");
        if (!is_drawn(results, workload))
            continue;
        json_int_t left = MARGIN + drawn % 2 * PANEL;
        top = drawn++ % 2 ? top : bottom;
        bottom = MAX(bottom, top + HEADING + ROW * (json_int_t)json_array_size(list));
        if (!to)
            continue;
        html(to,
             "<text x=\"%lld\" y=\"%lld\"><tspan font-size=\"14\" font-weight=\"bold\">%s</tspan>"
             "<tspan dx=\"8\" fill=\"#5d646d\">%s is better</tspan></text>\n",
             left, top + HEADING - 10, record_text(workload, "title"),
             record_text(workload, "better"));
        for (size_t j = 0; j < json_array_size(list); j++)
            draw_result(to, results, workload, json_array_get(list, j), left,
                        top + HEADING + ROW * (json_int_t)j);
    }
    return bottom + MARGIN;
}

void results_write_chart(const json_t *results, FILE *to)
{
    json_int_t width = 2 * (json_int_t)(MARGIN + PANEL), height = draw_panels(NULL, results);
    AUTO_FREE char *host = host_words(results);
    bool emulated = audit_is(json_object_get(results, "host"), "kind", "emulated");
    html(to,
         "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%lld\" height=\"%lld\" viewBox=\"0 0 "
         "%lld %lld\" role=\"img\" font-family=\"sans-serif\" font-size=\"12\" fill=\"#1c1f23\">\n"
         "<title>What containment costs</title>\n"
         "<rect width=\"%lld\" height=\"%lld\" fill=\"#fff\"/>\n"
         "<text x=\"20\" y=\"24\">%s</text>\n"
         "<text x=\"20\" y=\"42\" fill=\"#5d646d\">%sBars are medians, and lines their %s "
         "intervals.</text>\n",
         width, height, width, height, width, height, host,
         emulated ? "These are not hardware figures. " : "", "95%");
    draw_panels(to, results);
    html(to, "</svg>\n");
}
