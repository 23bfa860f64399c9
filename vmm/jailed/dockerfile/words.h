/* A Dockerfile's words, and the variables in them, by BuildKit's rules. */
#pragma once

#include <jansson.h>

#include "lib/base/heap.h"

#define BLANKS " \t\v\f\r"

struct scope {
    const json_t *variables; /* an object of strings */
    char escape;
};

/* The length of the word at the start of the text: up to a blank that is not quoted or escaped. */
size_t word_length(const char *text, char escape);
/* Quotes and escapes are kept. With an `escape` of 0, every blank parts two words. */
void words_split(const char *text, char escape, struct string_list *words);
/* Takes the text if it is a JSON array of strings. */
bool words_from_json(const char *text, struct string_list *words);

/* Each returns a new string with the variables' values put in, or NULL. The first also takes quotes
 * away; in a heredoc, they are text. */
char *word_expand(const char *word, struct scope scope, struct error *error);
char *heredoc_expand(const char *text, struct scope scope, struct error *error);
