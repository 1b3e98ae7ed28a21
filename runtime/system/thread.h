/* Starts the threads that a program cannot do without. If the system refuses one, as it does at
 * a limit on processes, the program says so and exits, which is as safe as a kill. Code that can
 * go on without its thread calls pthread_create itself. */
#ifndef IOP_RUNTIME_SYSTEM_THREAD_H
#define IOP_RUNTIME_SYSTEM_THREAD_H

#include <pthread.h>

pthread_t iop_thread_start(void *(*work)(void *context), void *context);

#endif
