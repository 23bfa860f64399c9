/* The errand `files VERB USER PATH [ARGUMENT...]`: file operations for a client, in any image.
 *
 * It runs as root. USER owns what it makes, and a path that is not absolute starts from that user's
 * home. Its exit status is an errno. It prints lines of words, in which `%XX` stands for a byte. */
#pragma once

#include <stdbool.h>

int files_main(int count, char **arguments);
