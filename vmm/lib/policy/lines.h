/* Splits INI text into section headers and keys. A file means the same however it was saved, and
 * whatever could be read in two ways is refused. */
#pragma once

#include "lib/base/error.h"

enum { INI_LINE_MAX = 4096, INI_FILE_MAX = 1024 * 1024 };

struct ini_line {
    enum { INI_END, INI_SECTION, INI_KEY } kind;
    const char *word;  /* the section's kind or the key, in lower case */
    const char *value; /* the section's name or the key's value; "" if there is none */
};

struct ini_reader {
    const char *next;
    const char *end;
    unsigned line_number;
    char line[INI_LINE_MAX + 1];
};

void ini_reader_start(struct ini_reader *reader, const char *text, size_t size);
/* Skips blank lines and comments. `line` is valid until the next call. */
bool ini_read(struct ini_reader *reader, struct ini_line *line, struct error *error);
