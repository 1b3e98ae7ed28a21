/* Runs one file of unit tests: `unit-tests runtime_text` runs runtime/test_text.c. The build lists
 * the files in suites.def. */
#include <stdio.h>
#include <string.h>

#define SUITE(name) int name(void);
#include "suites.def"
#undef SUITE

static const struct {
    const char *name;
    int (*run)(void);
} suites[] = {
#define SUITE(name) { #name, name },
#include "suites.def"
};

int main(int argc, char **argv) {
    const size_t count = sizeof suites / sizeof suites[0];
    for (size_t i = 0; argc == 2 && i < count; i++)
        if (strcmp(argv[1], suites[i].name) == 0)
            return suites[i].run() != 0;
    fputs("Usage: unit-tests NAME, where NAME is one of:\n", stderr);
    for (size_t i = 0; i < count; i++)
        fprintf(stderr, "  %s\n", suites[i].name);
    return 2;
}
