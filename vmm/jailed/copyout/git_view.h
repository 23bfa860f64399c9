/* What git would make of a side's files, by the indexes and the rules that are among them. */
#pragma once

#include "jailed/copyout/git_index.h"
#include "jailed/copyout/side.h"

struct git_view {
    const struct side *side;
    struct git_view *earlier; /* whose index stands in for one that is gone; or NULL */
    struct parsed **parsed;   /* for each file of the side, once it has been needed */
    const struct git_index *top_index;
};

#define AUTO_VIEW __attribute__((cleanup(git_view_close)))

struct git_view git_view_open(const struct side *side, struct git_view *earlier);
void git_view_close(struct git_view *view);

struct standing {
    const struct tracked *tracked; /* or NULL */
    size_t ignored;                /* the length of the path's first part that is ignored; or 0 */
    bool has_index;                /* without one, nothing is known to be tracked */
};

/* As `git add -A` would see it, in the nearest repository above it. */
struct standing git_view_judge(struct git_view *view, const char *path);
/* Whether the index at the top lists it, which is quicker to ask. */
bool git_view_tracks(struct git_view *view, const char *path);
/* A new string: the attribute's value; "true" or "false" if it is only set or unset; or NULL. */
char *git_view_attribute(struct git_view *view, const char *path, const char *name);
