/* Images' names, as Docker spells them: [HOST[:PORT]/]PATH[:TAG][@sha256:HEX]. */
#pragma once

#include "lib/base/heap.h"

/* The one spelling under which a name is stored. It ends in a tag, `latest` if it was given none,
 * or else in a digest, beside which a tag means nothing. It has no host if that is Docker's default
 * registry. NULL if it is no name. */
char *image_name_canonical(const char *name, struct error *error);
/* A store may have records under longer spellings too. These are all, in the order to try them. */
bool image_name_spellings(const char *name, struct string_list *spellings, struct error *error);

/* These take a canonical name. */

/* A new string, with its registry. */
char *image_name_in_full(const char *name);
/* All before the tag or digest. */
char *image_name_repository(const char *name);
/* Whether it lies under cordon/, which is kept for built-in images. */
bool image_name_is_reserved(const char *name);
/* Whether its registry is localhost or a loopback address. */
bool image_name_is_on_loopback(const char *name);
