/* What a supervisor says of its sandbox in the registry. */
#pragma once

#include "host/service/session.h"

/* Brings the sandbox's entry up to date. Takes ownership of `result`, which may be NULL. */
bool service_publish(struct service *service, const char *state, json_t *result,
                     struct error *error);
/* Gives its socket the name that the entry states. */
bool service_link_socket(const struct service *service, struct error *error);
