/* The lines that the errand `files` prints. */
#pragma once

#include <stdbool.h>

/* Clients' own notes on a file are its extended attributes with this prefix. */
#define NOTE_PREFIX "user.e2b."

void line_add_word(const char *word);
/* Adds these words: the path, mode, size, owner, group and time of change; where a symlink leads
 * and the mode of that; and the name and value of each note. Leaves the cause in errno. */
bool line_add_entry(const char *path);
/* Calls `visit` with the whole name of each of a file's notes. */
void for_each_note(const char *path, void (*visit)(const char *path, const char *name));
