/* sieve_config(name) reads a setting, and sieve_config(name, value) changes it. */
#ifndef SIEVE_API_CONFIG_H
#define SIEVE_API_CONFIG_H

#include "host/connection.h"

MUST_USE int config_register(struct connection *connection);

#endif
