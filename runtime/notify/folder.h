/* Keeps a store (runtime/notify/store.h) without Kafka: one file for each key, in the folder
 * "notifications" of the state folder. A file appears whole or not at all, so no lock is needed. */
#ifndef IOP_RUNTIME_NOTIFY_FOLDER_H
#define IOP_RUNTIME_NOTIFY_FOLDER_H

#include "runtime/notify/store.h"

/* Touches nothing until it is used. */
struct iop_notify_store *iop_notify_folder_open(const char *state_folder);

#endif
