/* cmocka, after the headers that it needs. */
#ifndef IOP_TESTS_UNIT_UNIT_H
#define IOP_TESTS_UNIT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "runtime/base/memory.h"

#define TEST(name) static void name(void **unused __attribute__((unused)))

#endif
