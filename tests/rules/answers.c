// Reads the expect files.
#include "tests/rules/answers.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OPS_LINE, CHECK_LINE, ANSWERS_LINE, SEQUENCE_LINE, LINES_PER_RECORD, LETTER_COUNT = 26 };

AnswerFile answers_load(TnArena *arena, const char *family) {
    AnswerFile file = {0};
    FILE *stream = fopen(tn_arena_format(arena, "%s/tests/rules/expect/%s.txt", TENON_SOURCE_DIR, family), "r");
    if (!stream)
        return file;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stream) > 0)
        if (*line != '#' && *line != '\n')
            TN_PUSH(arena, file.lines, tn_arena_string(arena, line + 2, strcspn(line + 2, "\n")));
    free(line);
    fclose(stream);
    return file;
}

static bool lists(const char *names, const char *name) {
    size_t length = strlen(name);
    for (const char *at = names; (at = strstr(at, name)); at += length)
        if ((at == names || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

static Answers decode(TnArena *arena, const char *distinct_text, const char *sequence) {
    Answers distinct = {0}, answers = {0};
    for (const char *at = distinct_text, *end;; at = end + strlen(" | ")) {
        end = strstr(at, " | ");
        TN_PUSH(arena, distinct, tn_arena_string(arena, at, end ? (size_t)(end - at) : strlen(at)));
        if (!end)
            break;
    }
    while (*sequence) {
        int index = 0;
        for (; isupper((unsigned char)*sequence); sequence++)
            index = (index + *sequence - 'A') * LETTER_COUNT;
        index += *sequence++ - 'a';
        char *end;
        long repeats = strtol(sequence, &end, 10);
        for (long i = 0; i < (end == sequence ? 1 : repeats); i++)
            TN_PUSH(arena, answers, distinct.items[index]);
        sequence = end;
    }
    return answers;
}

Answers answers_for(TnArena *arena, const AnswerFile *file, const char *op, const char *check) {
    for (int i = 0; i + LINES_PER_RECORD <= file->lines.count; i += LINES_PER_RECORD) {
        const char **record = file->lines.items + i;
        if (strcmp(record[CHECK_LINE], check) == 0 && lists(record[OPS_LINE], op))
            return decode(arena, record[ANSWERS_LINE], record[SEQUENCE_LINE]);
    }
    return (Answers){0};
}
