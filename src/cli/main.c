// The `tenon` program: picks the command, runs it and turns its outcome into an exit status.
#include "cli/frame.h"
#include "cli/leftovers.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#undef TN_COMMAND
#define TN_COMMAND(word) extern const Command word##_command;
#include "commands.inc"
#undef TN_COMMAND

const Command *command_at(int index) {
#define TN_COMMAND(word) &word##_command,
    static const Command *const commands[] = {
#include "commands.inc"
        NULL};
    return commands[index];
}

static const Command *find_command(const char *name) {
    for (int i = 0; command_at(i); i++)
        if (strcmp(command_at(i)->name, name) == 0)
            return command_at(i);
    return NULL;
}

static Status refuse_command(Invocation *invocation, const char *word) {
    for (int i = 0; command_at(i); i++)
        if (tn_edit_distance(command_at(i)->name, word) <= (strlen(word) > 4 ? 2 : 1))
            return usage_error(invocation, "unknown command '%s'; did you mean '%s'?", word, command_at(i)->name);
    return usage_error(invocation, "unknown %s '%s'", word[0] == '-' ? "option" : "command", word);
}

static Status print_version(void) {
    puts("tenon " TENON_VERSION);
    return STATUS_OK;
}

static Status invoke(Invocation *invocation, const Command *command, int count, char **arguments) {
    invocation->command = command;
    if (!parse_arguments(invocation, count, arguments))
        return STATUS_USAGE;
    if (has_option(invocation, "version"))
        return print_version();
    if (has_option(invocation, "help")) {
        print_command_help(stdout, command);
        return STATUS_OK;
    }
    return load_rules(invocation) ? command->run(invocation) : STATUS_FAILED;
}

static Status dispatch(Invocation *invocation, int count, char **arguments) {
    // Through a link called tenon-opt, the program is `tenon opt`.
    const Command *command = count && strcmp(basename(arguments[0]), "tenon-opt") == 0 ? find_command("opt") : NULL;
    if (command)
        return invoke(invocation, command, count - 1, arguments + 1);
    if (count < 2) {
        print_program_help(stderr);
        return STATUS_USAGE;
    }
    if ((command = find_command(arguments[1])))
        return invoke(invocation, command, count - 2, arguments + 2);
    const char *word = arguments[1] + strspn(arguments[1], "-");
    if (strcmp(word, "version") == 0)
        return print_version();
    if (strcmp(word, "help") != 0 && strcmp(arguments[1], "-h") != 0)
        return refuse_command(invocation, arguments[1]);
    if (count == 2)
        print_program_help(stdout);
    else if ((command = find_command(arguments[2])))
        print_command_help(stdout, command);
    else
        return refuse_command(invocation, arguments[2]);
    return STATUS_OK;
}

static void release(Invocation *invocation) {
    TN_EACH (module, invocation->modules)
        tn_module_destroy(*module);
    TN_EACH (file, invocation->files)
        tn_file_close(*file);
    tn_context_destroy(invocation->context);
    tn_op_table_free(invocation->ops);
    tn_arena_free(&invocation->arena);
}

static void *allocate_for_json(size_t size) { return tn_realloc(NULL, size, 1); }

int main(int count, char **arguments) {
    guard_against_leftovers();
    json_set_alloc_funcs(allocate_for_json, free);
    Invocation invocation = {.ops = tn_op_table_new()};
    invocation.context = tn_context_create(tn_op_table_source(invocation.ops));
    invocation.diagnostics = &invocation.context->diagnostics;
    Status status = dispatch(&invocation, count, arguments);
    if (!finish_outputs(&invocation) && status == STATUS_OK)
        status = STATUS_FAILED;
    flush_diagnostics(&invocation);
    release(&invocation);
    return (int)status;
}
