#pragma once

#include "host/service/session.h"

/* Serves the control socket until the sandbox is ending, and no request has work under way. */
void service_serve(struct service *service);
/* Gives the result to whoever asked for the stop, and returns whether anybody did. */
bool service_answer_stops(struct service *service, json_t *result);
