/* Noticing that sqlite3_deserialize() has replaced a database. SQLite tells no extension, and the
 * new image may have the old one's name, schema cookie and data version. */
#ifndef SIEVE_HOST_DESERIALIZE_H
#define SIEVE_HOST_DESERIALIZE_H

#include "host/connection.h"

/* Call it before trusting what was read of a schema, and before a statement that may name one of
 * Sieve's table-valued functions is prepared. After a replacement it counts the image in the
 * connection, counts its tables as removed, and may free the translation cache. */
void deserialize_notice(struct connection *connection);

#endif
