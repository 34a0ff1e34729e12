/* Keeping the host's signal handlers. Drivers install their own when they start and when they first
 * compile. A handler is a driver's if it lies in a library that came with one. */
#ifndef SIEVE_DEVICE_SIGNALS_H
#define SIEVE_DEVICE_SIGNALS_H

/* Libraries that are loaded between these two calls are a driver's. Pairs may overlap. */
void signals_loading_begin(void);
void signals_loading_end(void);

/* Notes the host's handlers, and puts back any that a driver has replaced. Call it before a driver
 * is given work, and after. None of the three may be called with the lock. */
void signals_review(void);

#endif
