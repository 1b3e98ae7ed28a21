/* The kernel's capabilities, with the two that the headers of kernels before 5.8 lack, such as
 * those of EL8. A program that is built there may run on a newer kernel. */
#ifndef IOP_RUNTIME_SYSTEM_CAPABILITIES_H
#define IOP_RUNTIME_SYSTEM_CAPABILITIES_H

#include <linux/capability.h>

#ifndef CAP_BPF
#define CAP_PERFMON 38
#define CAP_BPF 39
#endif

#endif
