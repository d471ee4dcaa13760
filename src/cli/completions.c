// `tenon completions`: prints a shell's completion script from the commands' declarations.
#include "cli/frame.h"

#include <string.h>

// An optional value follows only `=`, so the next word is not the option's.
static bool takes_next_word(const Option *option) { return option->value && option->value[0] != '['; }

static bool has_choices(const char *value) { return value && strchr(value, '|'); }

static bool names_file(const char *value) { return strcmp(value, "FILE") == 0 || strcmp(value, "PATH") == 0; }

static bool has_letter(const Option *option) { return option->alias && !option->alias[1]; }

static void print_choices(const char *value) {
    for (; *value; value++)
        if (!strchr("[]", *value))
            putchar(*value == '|' ? ' ' : *value);
}

// Prints the inside of a string in single quotes, with a backslash before each of the `special` characters.
static void print_quoted(const char *text, const char *special) {
    for (; *text; text++) {
        if (strchr(special, *text))
            putchar('\\');
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            putchar(*text);
    }
}

static void print_bash_command(const Command *command) {
    Option option;
    printf("    %s)\n        options='", command->name);
    for (int i = 0; command_option_at(command, i, &option); i++)
        printf("%s%s%s", i ? " " : "", option_dashes(&option), option.name);
    puts("'");
    if (has_choices(command->operands)) {
        fputs("        words='", stdout);
        print_choices(command->operands);
        puts("'");
    }
    puts("        case $previous in");
    for (int i = 0; command_option_at(command, i, &option); i++) {
        if (!takes_next_word(&option) || names_file(option.value))
            continue;
        printf("        %s%s", option_dashes(&option), option.name);
        if (has_letter(&option))
            printf(" | -%s", option.alias);
        if (has_choices(option.value)) {
            fputs(") words='", stdout);
            print_choices(option.value);
            puts("' ;;");
        } else {
            puts(") compopt +o default 2>/dev/null; return ;;");
        }
    }
    puts("        esac ;;");
}

static void print_bash(void) {
    fputs("_tenon() {\n"
          "    local word=$2 previous=$3 command=${COMP_WORDS[1]} options='--help --version' words=\n"
          "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
          "    if [[ $1 == *tenon-opt ]]; then command=opt; elif ((COMP_CWORD == 1)); then command=help; fi\n"
          "    case $command in\n"
          "    help) words='",
          stdout);
    for (int i = 0; command_at(i); i++)
        printf("%s ", command_at(i)->name);
    puts("help' ;;");
    for (int i = 0; command_at(i); i++)
        print_bash_command(command_at(i));
    puts("    esac\n"
         "    [[ $word == -* ]] && words=$options\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
         "}\n"
         "complete -o default -F _tenon tenon tenon-opt");
}

static void print_zsh_action(const char *value) {
    if (has_choices(value)) {
        putchar('(');
        print_choices(value);
        putchar(')');
    } else {
        fputs(names_file(value) ? "_files" : " ", stdout);
    }
}

// `joint` tells _arguments where the value goes.
static void print_zsh_option(const char *dashes, const char *name, const char *joint, const Option *option) {
    printf(" \\\n        '*%s%s%s[", dashes, name, joint);
    print_quoted(option->help, "[]\\");
    putchar(']');
    if (option->value) {
        fputs(takes_next_word(option) ? ":" : "::", stdout);
        print_quoted(option->value, ":");
        putchar(':');
        print_zsh_action(option->value);
    }
    putchar('\'');
}

static void print_zsh_command(const Command *command) {
    Option option;
    printf("    %s) _arguments", command->name);
    for (int i = 0; command_option_at(command, i, &option); i++) {
        const char *joint = takes_next_word(&option) ? "=" : option.value ? "=-" : "";
        print_zsh_option(option_dashes(&option), option.name, joint, &option);
        if (has_letter(&option))
            print_zsh_option("-", option.alias, joint, &option);
    }
    if (command->operands) {
        printf(" \\\n        '*:%s:", command->operands);
        print_zsh_action(has_choices(command->operands) ? command->operands : "FILE");
        putchar('\'');
    }
    puts(" ;;");
}

static void print_zsh(void) {
    puts("#compdef tenon tenon-opt\nlocal command=opt\nlocal -a names=(");
    for (int i = 0; command_at(i); i++) {
        printf("    '%s:", command_at(i)->name);
        print_quoted(command_at(i)->summary, "");
        puts("'");
    }
    puts(")\n"
         "if [[ $service == tenon ]]; then\n"
         "    command=$words[2]\n"
         "    (( CURRENT == 2 )) && command=help\n"
         "    shift words\n"
         "    (( CURRENT-- ))\n"
         "fi\n"
         "case $command in\n"
         "    help) _describe command names ;;");
    for (int i = 0; command_at(i); i++)
        print_zsh_command(command_at(i));
    puts("esac");
}

static void print_fish_choices(const char *value) {
    fputs(" -x -a '", stdout);
    print_choices(value);
    putchar('\'');
}

static void end_fish_line(const char *help) {
    fputs(" -d '", stdout);
    print_quoted(help, "\\");
    puts("'");
}

static void print_fish_command(const Command *command) {
    printf("complete -c tenon -n __fish_use_subcommand -f -a %s", command->name);
    end_fish_line(command->summary);
    if (has_choices(command->operands)) {
        printf("complete -c tenon -n '__fish_seen_subcommand_from %s'", command->name);
        print_fish_choices(command->operands);
        putchar('\n');
    }
    Option option;
    for (int i = 0; command_option_at(command, i, &option); i++) {
        printf("complete -c tenon -n '__fish_seen_subcommand_from %s' -%c %s", command->name,
               option.name[1] ? 'l' : 's', option.name);
        if (has_letter(&option))
            printf(" -s %s", option.alias);
        if (takes_next_word(&option) && has_choices(option.value))
            print_fish_choices(option.value);
        else if (takes_next_word(&option))
            fputs(names_file(option.value) ? " -r" : " -x", stdout);
        end_fish_line(option.help);
    }
}

static void print_fish(void) {
    for (int i = 0; command_at(i); i++)
        print_fish_command(command_at(i));
}

static Status print_completions(Invocation *invocation) {
    const char *shell = invocation->operands.items[0];
    if (strcmp(shell, "bash") == 0)
        print_bash();
    else if (strcmp(shell, "zsh") == 0)
        print_zsh();
    else if (strcmp(shell, "fish") == 0)
        print_fish();
    else
        return usage_error(invocation, "the shell must be one of %s, but it is '%s'", invocation->command->operands,
                           shell);
    return STATUS_OK;
}

TN_COMMAND(completions, .operands = "bash|zsh|fish", .summary = "print a shell's completion script",
           .run = print_completions);
