/* All that a supervisor accepts from the agent and from its lasting helpers, by phase. Whoever
 * says anything else is cut off. Every other helper gives one fixed report, or is only asked. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum speaker { FROM_AGENT, FROM_MONITOR, FROM_PACKETS, FROM_DIAL, FROM_SHARE, SPEAKER_COUNT };
/* A speaker is starting until it has greeted. */
enum speech { WHILE_STARTING, WHILE_SERVING, WHILE_SALVAGING, SPEECH_COUNT };

/* `kind` is an enum message, or the kind of a helper's event. */
bool is_accepted(enum speaker speaker, enum speech speech, uint32_t kind);
