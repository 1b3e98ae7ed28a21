/* Speaks systemd's notification protocol, so that a service that hangs is restarted. Outside of a
 * unit that asks for it, all of this does nothing. */
#ifndef IOP_RUNTIME_SYSTEM_WATCHDOG_H
#define IOP_RUNTIME_SYSTEM_WATCHDOG_H

#include "runtime/base/calendar.h"

/* Says that the service has started. Returns the time between feedings, or 0 without a watchdog. */
iop_time iop_watchdog_start(void);

/* For the main loop, as often as it likes. Waiting for a broker or a source is no hang. */
void iop_watchdog_feed(void);

/* For the one other thread that the service is useless without: while a turn of its loop lasts
 * longer than the time between feedings, the watchdog is not fed. */
void iop_watchdog_begin_turn(void);
void iop_watchdog_end_turn(void);

#endif
