/* sieve_pin(table, column) and sieve_unpin(table, column). A pin is a reference to the buffers of a
 * column's present rows, and the cache evicts no buffer that has one. */
#ifndef SIEVE_API_PIN_H
#define SIEVE_API_PIN_H

#include "host/connection.h"

MUST_USE int pin_register(struct connection *connection);

#endif
