/* What the three programs of a build say to each other. `cordon` drives it, and parses neither a
 * Dockerfile nor a file that is copied. cordon-dockerfile reads those, in a jail. cordon-step takes
 * the steps, in a guest. What passes between those two is JSON and tar, and `cordon` only hashes
 * it, so neither of them can put anything in the cache under another step's key. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"

/* docs/building.md states these. */
enum {
    BUILD_FILE_SIZE_MAX = 1 << 20, /* a Dockerfile, or its list of what to ignore */
    BUILD_STAGES_MAX = 256,
    BUILD_STEPS_MAX = 250, /* of a stage, with those of the stages that it is built on */
    BUILD_PLAN_SIZE_MAX = 64 << 20,
};

enum planner_job {
    /* The request has `arguments`, `target`, and the config of each of the `images` so far. */
    PLANNER_PLAN,
    /* The request has a `selection`, and the `reserved` paths. */
    PLANNER_PACK,
};

/* The descriptors that cordon-dockerfile starts with. */
enum {
    PLANNER_FD_REQUEST = 4, /* JSON */
    PLANNER_FD_TEXT,        /* the Dockerfile; to pack, the list of what to ignore */
    PLANNER_FD_ANSWER,      /* an empty file, for a planner_answer as u32 and what follows it */
    PLANNER_FD_CONTEXT,     /* to pack: the folder, */
    PLANNER_FD_TAR,         /* an empty file for the selection, with every time 0, */
    PLANNER_FD_TIMES,       /* and one for each entry's time, as u64. Times are no part of a key. */
};

enum planner_answer {
    PLANNER_FAILED = 1,  /* a string */
    PLANNER_NEEDS_IMAGE, /* its name */
    /* The plan. Or for each packed file that has a credential or may hold one: its path, what it
     * has, its holder_kind as u32, and a holder's hash. */
    PLANNER_DONE,
};

struct build_source {
    enum source_kind {
        SOURCE_CONTEXT, /* the one word is a selection */
        SOURCE_STAGE,   /* likewise */
        SOURCE_FETCHED, /* the words are a command, which prints it in a sandbox of cordon/debian */
    } kind;
    uint32_t stage;
    struct string_list words;
};

struct build_step {
    char *text;  /* for people */
    char *order; /* for cordon-step */
    bool mounts_cache;
    struct build_source *sources;
    size_t source_count;
};

#define NO_STAGE UINT32_MAX

struct build_stage {
    char *name;      /* for people */
    char *image;     /* at its bottom; "" for none */
    uint32_t parent; /* whose steps come before its own */
    struct build_step *steps;
    size_t step_count;
};

/* A stage refers only to earlier ones, and the last is the result. */
struct build_plan {
    struct build_stage *stages;
    size_t stage_count;
    char *config; /* the result's `config` object */
};

void build_plan_encode(const struct build_plan *plan, struct buffer *to);
bool build_plan_decode(struct cursor *from, struct build_plan *plan);
void build_stage_free(struct build_stage *stage);
void build_plan_free(struct build_plan *plan);

/* In the guest: `cordon-step VERB image|scratch TEXT`. Its stdin is a series of parts, each a u64
 * and that many bytes.
 *
 * restore   Each part is a layer, which goes on top of those that the guest has.
 * take      An order, and for each source its times and its content. It prints the new layer.
 * pack      A selection. It prints those files of the stage. */
#define STEP_PROGRAM "/dev/cordon-step"
#define STEP_PROGRAM_FILE "guest/cordon-step" /* among the built-in files */
