/* The life of an alert, under a rule that fires after three minutes of trouble and resolves after
 * two of calm. Each letter is one minute: Trouble, Lingering, Calm or Unseen. Under it, F is where
 * the alert fires and R where it resolves. */
#include "runtime/alerts/episodes.h"
#include "tests/unit/unit.h"

static const struct row {
    const char *client, *server, *expected;
} rows[] = {
    /* clang-format off */
    { "TTTTCCC",      "",             "..F..R." },
    { "TTCTTCC",      "",             "......." },      /* calm starts the count again */
    { "TTLTT",        "",             "....F" },        /* lingering takes back its own length */
    { "TLLTTT",       "",             ".....F" },
    { "TTUUT",        "",             "....F" },        /* missing data counts for nothing */
    { "TTUUUUUT",     "",             "........" },     /* unless it lasts */
    { "TTTUUUUUUUCC", "",             "..F........R" }, /* and never resolves within a day */
    { "TTTCLCLCC",    "",             "..F.....R" },    /* calm must be unbroken */
    { "TTTCTCC",      "",             "..F...R" },
    { "TTTCCTTTCC",   "",             "..F.R..F.R" },
    { "TTTCCCCC",     "CTTTTTCC",     "..F....R" },     /* one alert, until both sides are calm */
    { "TTCCC",        "CCTTC",        "....." },        /* their times do not add up */
    /* clang-format on */
};

static void note(void *letter, const struct iop_record *record) {
    *(char *)letter = strcmp(record->alert->state, "firing") == 0 ? 'F' : 'R';
}

TEST(test_each_row) {
    static const char verdicts[] = {
        [IOP_CALM] = 'C', [IOP_UNSEEN] = 'U', [IOP_LINGERING] = 'L', [IOP_TROUBLE] = 'T', '\0'
    };
    const struct iop_rule rule = { "rule", .duration = 3 * IOP_MINUTE, .calm = 2 * IOP_MINUTE };
    struct iop_config *config = iop_config_create();
    for (const struct row *row = rows; row < rows + IOP_COUNT_OF(rows); row++) {
        struct iop_episodes episodes = { 0 };
        struct iop_episode *episode = iop_episode_get(&episodes, "key", rule.name);
        const char *sides[] = { row->client, row->server };
        char seen[16] = "";
        for (size_t minute = 0; row->client[minute]; minute++) {
            const struct iop_processor_host host = { { note, &seen[minute] }, .config = config };
            iop_time from = IOP_DAY + (iop_time)minute * IOP_MINUTE;
            seen[minute] = '.';
            for (enum iop_side side = 0; side <= IOP_SERVER && *sides[side]; side++) {
                enum iop_verdict verdict =
                    (enum iop_verdict)(strchr(verdicts, sides[side][minute]) - verdicts);
                struct iop_alert alert = iop_alert_of(&rule, from + IOP_MINUTE);
                alert.summary = "Trouble.";
                if (iop_episode_observe(
                        episode, &host, &rule,
                        (struct iop_observation){ side, from, alert.time, verdict }))
                    iop_episode_fire(&episodes, episode, &host, &alert);
            }
        }
        iop_episodes_free(&episodes);
        assert_string_equal(seen, row->expected);
    }
    iop_config_destroy(config);
}

int main(void) {
    const struct CMUnitTest tests[] = { cmocka_unit_test(test_each_row) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
