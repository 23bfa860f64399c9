/* A Dockerfile's text as instructions. Nothing is expanded yet. */
#pragma once

#include "lib/base/buffer.h"

struct heredoc {
    char *name;
    char *text;    /* as it is written */
    char *content; /* less the tabs that <<- takes away */
    bool expands;  /* its name is not quoted */
};

struct instruction {
    unsigned line;
    char *verb;               /* in upper case */
    struct string_list flags; /* without their dashes and quotes */
    char *rest;
    char *text; /* the whole of it, with its heredocs */
    struct heredoc *heredocs;
    size_t heredoc_count;
};

struct dockerfile {
    char escape;
    struct instruction *instructions;
    size_t count;
};

#define AUTO_DOCKERFILE __attribute__((cleanup(dockerfile_free)))

bool dockerfile_read(struct buffer *text, struct dockerfile *file, struct error *error);
void dockerfile_free(struct dockerfile *file);

/* The length of the start of a heredoc, such as <<-"END", at the start of the text; or 0. */
size_t heredoc_mark_length(const char *text);
/* The text after any byte order mark; or NULL, if it is not text as Docker reads it. */
char *text_of_file(struct buffer *content, struct error *error);
