/* Looking inside: sieve_devices, sieve_stats, sieve_profile and sieve_version(). */
#ifndef SIEVE_API_INSPECT_H
#define SIEVE_API_INSPECT_H

#include "host/connection.h"

MUST_USE int inspect_register(struct connection *connection);

#endif
