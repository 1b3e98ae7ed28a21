/* Answers the shell's requests for completions. It offers commands, flags, settings and the choices
 * of an option. */
#include "tools/cli/help.h"

#include "runtime/base/scan.h"

#include <stdio.h>

struct completion {
    const struct iop_program *program;
    const struct iop_config *config;
    const struct iop_command *command;
    const char *word;
};

/* Takes `candidate` over. */
static void offer(const struct completion *self, char *candidate) {
    if (iop_starts_with(candidate, self->word))
        puts(candidate);
    free(candidate);
}

static void offer_values(const struct completion *self, const char *before,
                         const struct iop_option *option) {
    static const char *const truths[] = { "true", "false", NULL };
    const char *const *choice = option->type == IOP_OPT_FLAG ? truths : option->choices;
    for (; choice && *choice; choice++)
        offer(self, iop_format("%s%s", before, *choice));
    if (option != iop_config_option(self->config, "agent", "source"))
        return;
    for (const struct iop_producer *const *each = self->program->plugins.producers; *each; each++)
        if ((*each)->live.plan)
            offer(self, iop_format("%s%s", before, (*each)->plugin.name));
    offer(self, iop_format("%snotify", before));
}

/* Takes over `name`, which ends with "=", and offers the values once it is written out. */
static void offer_assignment(const struct completion *self, char *name,
                             const struct iop_option *option) {
    if (iop_starts_with(self->word, name))
        offer_values(self, name, option);
    else if (iop_starts_with(name, self->word))
        puts(name);
    free(name);
}

static void offer_settings(const struct completion *self) {
    const struct iop_section *section = NULL;
    const char *member_end = memrchr(self->word, '.', strcspn(self->word, "="));
    for (size_t i = 0; (section = iop_config_section(self->config, i)); i++) {
        const char *name = section->name;
        int length = (int)strlen(name);
        if (name[length - 1] == '.') { /* the user names a family's member */
            if (!iop_starts_with(self->word, name) || member_end <= self->word + length)
                continue;
            name = self->word;
            length = (int)(member_end - name);
        }
        for (const struct iop_option *option = section->options; option && option->name; option++)
            offer_assignment(self, iop_format("%.*s.%s=", length, name, option->name), option);
    }
}

static void offer_flags(const struct completion *self, const struct iop_flag *flag) {
    for (; flag && flag->name; flag++) {
        const struct iop_option *option = iop_config_option(self->config, flag->section, flag->key);
        if (option && strchr(self->word, '='))
            offer_assignment(self, iop_format("--%s=", flag->name), option);
        else if (option)
            offer(self, iop_format("--%s", flag->name));
    }
}

/* Those that are spelled out, as in "create|status". */
static void offer_arguments(const struct completion *self) {
    const char *next = self->command->arguments;
    while (*(next += strspn(next, "[]| "))) {
        int length = (int)strcspn(next, "[]| ");
        if (*next >= 'a' && *next <= 'z')
            offer(self, iop_format("%.*s", length, next));
        next += length;
    }
}

/* NULL unless the word is a long flag whose value is the next word. */
static const struct iop_option *awaited_value(const struct completion *self, const char *word) {
    const struct iop_flag *tables[] = { self->command ? self->command->flags : NULL,
                                        iop_common_flags };
    for (size_t i = 0; i < IOP_COUNT_OF(tables) && iop_starts_with(word, "--"); i++) {
        for (const struct iop_flag *flag = tables[i]; flag && flag->name; flag++) {
            const struct iop_option *option =
                iop_config_option(self->config, flag->section, flag->key);
            if (option && strcmp(flag->name, word + 2) == 0)
                return option->type == IOP_OPT_FLAG ? NULL : option;
        }
    }
    return NULL;
}

static bool awaits_value(const struct completion *self, const char *word) {
    return (word[0] == '-' && word[1] && strchr("coX", word[1]) && !word[2]) ||
           awaited_value(self, word);
}

void iop_complete(const struct iop_program *program, const struct iop_config *config,
                  char *const *words) {
    struct completion self = { program, config, iop_command_named(program, ""), "" };
    const char *flag = NULL; /* whose value comes next */
    for (; *words && words[1]; words++) {
        if (!flag && strcmp(*words, "--") == 0)
            return;
        if (!flag && **words != '-' && (!self.command || !*self.command->name))
            self.command = iop_command_named(program, *words);
        flag = !flag && awaits_value(&self, *words) ? *words : NULL;
    }
    self.word = *words ? *words : "";
    const struct iop_option *option = flag ? awaited_value(&self, flag) : NULL;
    if (option) {
        offer_values(&self, "", option);
    } else if (flag) {
        if (flag[1] == 'o')
            offer_settings(&self);
    } else if (*self.word == '-') {
        offer_flags(&self, self.command ? self.command->flags : NULL);
        offer_flags(&self, iop_common_flags);
        offer(&self, iop_strdup("--help"));
        offer(&self, iop_strdup("--version"));
    } else if (self.command && *self.command->name) {
        offer_arguments(&self);
    } else {
        for (const struct iop_command *const *command = program->commands; *command; command++)
            if (*(*command)->name)
                offer(&self, iop_strdup((*command)->name));
    }
}
