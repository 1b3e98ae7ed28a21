#include "runtime/system/thread.h"
#include "tests/unit/unit.h"

#include <sys/wait.h>
#include <unistd.h>

static void *do_nothing(void *context) {
    return context;
}

/* No address space has room for such a stack. */
static void start_with_huge_stack(void) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SIZE_MAX / 4);
    pthread_setattr_default_np(&attributes);
    iop_thread_start(do_nothing, NULL);
}

TEST(a_refused_thread_is_named_as_the_cause) {
    char said[256] = "";
    int ends[2], status = 0;
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDERR_FILENO);
        start_with_huge_stack();
        _exit(0);
    }
    close(ends[1]);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(read(ends[0], said, sizeof said - 1) > 0);
    close(ends[0]);
    assert_non_null(strstr(said, "cannot start a thread: "));
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 1);
}

int main(void) {
    const struct CMUnitTest tests[] = { cmocka_unit_test(a_refused_thread_is_named_as_the_cause) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
