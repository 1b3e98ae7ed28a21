/* Which samples of the exec source give way to a source that counts the same I/O for each job. The
 * real one is vfs, which needs a kernel, so a second table stands in for it here. */
#include "tests/unit/unit.h"

#include "runtime/agent/settings.h"
#include "runtime/agent/sources.h"

#include <inttypes.h>

extern const struct iop_producer iop_producer_exec;

static bool always(const void *self) {
    (void)self;
    return true;
}

static void note_sample(void *told, const struct iop_record *record) {
    if (record->type == IOP_SAMPLE && iop_counters_has(&record->sample->counters, IOP_OPENS))
        iop_buffer_printf(told, "%s:%s:%" PRIu64 " ", record->sample->fs->text,
                          record->sample->side == IOP_CLIENT ? "client" : "server",
                          record->sample->counters.value[IOP_OPENS]);
}

static void read_table(struct iop_source *source, int tick, char *table) {
    struct iop_plan plan;
    struct iop_chunk_part piece = { .path = "table", .size = strlen(table) };
    struct iop_chunk chunk = { .text = { table, piece.size }, .is_last = true };
    *IOP_PUSH(chunk.pieces) = piece;
    iop_source_plan(source, IOP_DAY + tick * IOP_SECOND, &plan);
    iop_source_take(source, &chunk);
    iop_plan_free(&plan);
    free(chunk.pieces.item);
    free(table);
}

TEST(only_the_clients_of_a_file_system_that_both_have) {
    struct iop_producer superseder = iop_producer_exec;
    superseder.plugin.name = "superseder";
    superseder.live.supersedes = always;
    const struct iop_producer *const producers[] = { &superseder, &iop_producer_exec, NULL };
    struct iop_config *config = iop_config_create();
    struct iop_error err = { "" };
    iop_config_declare(config, (struct iop_section){ "agent", iop_agent_options });
    iop_config_set(config, "agent", "source", "superseder,exec", "", &err);
    for (size_t i = 0; producers[i]; i++) {
        const struct iop_plugin *plugin = &producers[i]->plugin;
        iop_config_declare(config, (struct iop_section){ plugin->name, plugin->options });
        iop_config_set(config, plugin->name, "program", "/never/run", "", &err);
    }
    struct iop_buffer told = { 0 };
    struct iop_names *names = iop_names_create();
    const struct iop_agent_context agent = { .config = config,
                                             .names = names,
                                             .node = iop_intern_text(names, "n1"),
                                             .root = "",
                                             .interval = IOP_SECOND,
                                             .output = iop_unstored_output(
                                                 (struct iop_output){ note_sample, &told }) };
    struct iop_sources sources = { 0 };
    assert_int_equal(iop_sources_choose(&sources, &agent, producers, &err), 0);
    for (int tick = 0; tick < 2; tick++) {
        read_table(&sources.item[0], tick, iop_strdup("fs,read_ops\nwork,0\n"));
        read_table(&sources.item[1], tick,
                   iop_format("fs,side,opens\nwork,client,%d\nwork,server,%d\ndaos,client,%d\n",
                              tick, 2 * tick, 3 * tick));
    }
    assert_string_equal(iop_buffer_text(&told), "daos:client:3 work:server:2 ");
    iop_sources_free(&sources);
    iop_buffer_free(&told);
    iop_names_destroy(names);
    iop_config_destroy(config);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_clients_of_a_file_system_that_both_have),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
