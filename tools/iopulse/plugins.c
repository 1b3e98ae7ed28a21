/* `iopulse plugins` lists every plugin with its options, and all other settings, from the option
 * tables themselves. */
#include "runtime/alerts/rules.h"
#include "runtime/external/loader.h"
#include "tools/cli/command.h"
#include "tools/cli/help.h"

static void print_section(const char *kind, const struct iop_plugin *plugin) {
    bool is_family = plugin->name[strlen(plugin->name) - 1] == '.';
    printf("[%s%s]  %s%s%s\n", plugin->name, is_family ? "NAME" : "", kind,
           plugin->summary ? ": " : "", plugin->summary ? plugin->summary : "");
    for (const struct iop_option *option = plugin->options; option && option->name; option++) {
        char *term = iop_format("%s = %s", option->name, iop_option_kind(option));
        iop_print_option(stdout, term, option);
        free(term);
    }
    putchar('\n');
}

/* One row for each option, and one for a plugin that has none. Without rows, it is text. */
static void list_section(struct iop_row_writer *rows, const char *kind,
                         const struct iop_plugin *plugin) {
    static const struct iop_option none[2];
    if (!rows) {
        print_section(kind, plugin);
        return;
    }
    const struct iop_option *option = plugin->options ? plugin->options : none;
    do {
        iop_row_writer_add(
            rows, "plugin",
            (struct iop_value[]){ iop_text_value(kind), iop_text_value(plugin->name),
                                  iop_text_value(plugin->summary), iop_text_value(option->name),
                                  iop_text_value(option->name ? iop_option_kind(option) : NULL),
                                  iop_text_value(option->fallback), iop_text_value(option->help) });
    } while ((++option)->name);
}

static void list_settings(struct iop_row_writer *rows, const char *name,
                          const struct iop_option *options) {
    if (options)
        list_section(rows, "settings", &(struct iop_plugin){ .name = name, .options = options });
}

static void list_rules(struct iop_row_writer *rows, const struct iop_rule_kind *const *kinds) {
    for (; kinds && *kinds; kinds++) {
        const struct iop_rule_kind *kind = *kinds;
        char *name = iop_format(IOP_RULE_FAMILY "%s", kind->name);
        char *summary = iop_format("%s (%s)", kind->summary, kind->defaults);
        list_section(rows, "rule", &(struct iop_plugin){ .name = name, .summary = summary });
        free(summary);
        free(name);
    }
}

static int run(const struct iop_invocation *call, struct iop_error *err) {
    static const char *const titles[] = { "KIND",  "NAME",    "SUMMARY", "OPTION",
                                          "TAKES", "DEFAULT", "HELP",    NULL };
    const struct iop_program *program = call->program;
    const struct iop_plugins *plugins = &program->plugins;
    struct iop_row_writer *rows = call->general.format == IOP_FORMAT_TABLE
                                      ? NULL
                                      : iop_row_writer_create(call->general.format, titles, NULL);
    (void)err;
    for (size_t i = 0; plugins->producers[i]; i++)
        list_section(rows, "producer", &plugins->producers[i]->plugin);
    for (size_t i = 0; plugins->processors[i]; i++)
        list_section(rows, "processor", &plugins->processors[i]->plugin);
    for (size_t i = 0; plugins->sinks[i]; i++)
        list_section(rows, "sink", &plugins->sinks[i]->plugin);
    for (size_t i = 0; plugins->processors[i]; i++)
        list_rules(rows, plugins->processors[i]->rules);
    list_settings(rows, "general", iop_general_options);
    list_settings(rows, "plugins", iop_external_options);
    for (const struct iop_section *section = program->sections; section->name; section++)
        list_settings(rows, section->name, section->options);
    for (const struct iop_command *const *command = program->commands; *command; command++)
        list_settings(rows, (*command)->name, (*command)->options);
    iop_row_writer_destroy(rows);
    return IOP_EXIT_OK;
}

const struct iop_command iop_command_plugins = {
    .name = "plugins",
    .arguments = "",
    .summary = "Lists every plugin with its options, and all other settings.",
    .example = "iopulse plugins",
    .run = run,
};
