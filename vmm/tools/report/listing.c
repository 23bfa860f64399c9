#include <string.h>

#include "lib/base/path.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/formats/json.h"
#include "tools/report/terminal.h"
#include "tools/report/wording.h"

static const char *const headings[] = {"ID", "NAME", "STARTED", "STATE", "RECORDS", "LABELS"};

enum { COLUMNS = COUNT_OF(headings) };

static void add_row(struct string_list *cells, const json_t *row)
{
    const char *id = record_text(row, "id"), *started = record_text(row, "started");
    AUTO_FREE char *time = heap_format("%.19s%s", started, *started ? "Z" : "");
    AUTO_FREE char *state = words_fill("{state}[ ({outcome} {exit_code})]", row);
    AUTO_FREE char *records = words_fill("{records:t}", row);
    AUTO_FREE char *labels = words_fill_all("", json_object_get(row, "labels"));
    const char *texts[COLUMNS] = {*id ? id : path_name(record_text(row, "path")),
                                  record_text(row, "name"),
                                  time,
                                  state,
                                  records,
                                  labels};
    for (size_t i = 0; i < COLUMNS; i++) {
        AUTO_FREE char *escaped = text_escape(texts[i], strlen(texts[i]), ESCAPE_CONTROLS);
        string_list_add(cells, *escaped ? escaped : "-");
    }
}

void listing_print(const json_t *rows)
{
    AUTO_STRINGS struct string_list cells = {0};
    for (size_t i = 0; i < COLUMNS; i++)
        string_list_add(&cells, headings[i]);
    for (size_t i = 0; i < json_array_size(rows); i++)
        add_row(&cells, json_array_get(rows, i));
    table_print(&cells, COLUMNS);
}
