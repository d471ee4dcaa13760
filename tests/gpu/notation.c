// Expands the notation into MLIR, and makes up inputs.
#include "tests/gpu/notation.h"

#include "support/element.h"
#include "tests/suite.h"

#include <stdlib.h>
#include <string.h>

typedef struct Writer {
    TnArena *arena;
    TnText body;
    TN_VECTOR(const char *) types; // of the values
    int constants;
    uint64_t random;
} Writer;

typedef struct List {
    const char *names, *types;
} List;

static void append(Writer *writer, List *list, const char *name, const char *type) {
    const char *comma = *list->names ? ", " : "";
    *list = (List){tn_arena_format(writer->arena, "%s%s%s", list->names, comma, name),
                   tn_arena_format(writer->arena, "%s%s%s", list->types, comma, type)};
}

static TnTensorData read_input(Writer *writer, char *word) {
    char *at = strchr(word, '[');
    *at++ = '\0';
    TnDtype dtype = 0;
    while (dtype < TN_DTYPE_COUNT && strcmp(tn_dtype_facts(dtype)->short_name, word) != 0)
        dtype++;
    int64_t *sizes = TN_NEW_ARRAY(writer->arena, int64_t, 8);
    const char *shape = "";
    int rank = 0;
    for (; *at && *at != ']'; at += *at == ',', rank++) {
        bool is_dynamic = *at == '?';
        sizes[rank] = strtol(at + is_dynamic, &at, 10);
        shape = tn_arena_format(writer->arena, is_dynamic ? "%s%s?" : "%s%s%lld", shape, rank ? "," : "",
                                (long long)sizes[rank]);
    }
    TN_PUSH(writer->arena, writer->types,
            tn_arena_format(writer->arena, "!torch.vtensor<[%s],%s%s>", shape, *word == 'i' ? "s" : "", word));
    int64_t count = tn_count_elements(rank, sizes);
    void *elements = TN_NEW_ARRAY(writer->arena, int64_t, count + 1);
    for (int64_t i = 0; i < count; i++) {
        if (*word == 'i')
            tn_element_set_integer(dtype, elements, i, random_between(&writer->random, 0, 9));
        else
            tn_element_set_real(dtype, elements, i, (double)random_between(&writer->random, -999, 999) / 999);
    }
    return (TnTensorData){dtype, rank, sizes, .bytes = elements};
}

static void add_argument(Writer *writer, List *list, char *word) {
    TnArena *arena = writer->arena;
    if (*word == '$') {
        append(writer, list, tn_arena_format(arena, "%%v%s", word + 1),
               writer->types.items[strtol(word + 1, NULL, 10)]);
        return;
    }
    const char *name = tn_arena_format(arena, "%%c%d", writer->constants++), *kind = NULL;
    if (*word == '[') {
        List items = {"", ""};
        for (char *rest = NULL, *item = strtok_r(word, "[,]", &rest); item; item = strtok_r(NULL, "[,]", &rest))
            add_argument(writer, &items, item);
        kind = strstr(items.types, "tensor") ? "list<vtensor>"
               : strstr(items.types, "bool") ? "list<bool>"
                                             : "list<int>";
        tn_text_format(&writer->body, "%s = torch.prim.ListConstruct %s : (%s) -> !torch.%s\n", name, items.names,
                       items.types, kind);
    } else {
        bool is_none = strcmp(word, "none") == 0;
        kind = is_none               ? "none"
               : *word == '\''       ? "str"
               : strchr("tf", *word) ? "bool"
               : strchr(word, '.')   ? "float"
                                     : "int";
        tn_text_format(&writer->body, "%s = torch.constant.%s %s\n", name, kind,
                       is_none         ? ""
                       : *word == '\'' ? tn_arena_format(arena, "\"%s\"", word + 1)
                                       : word);
    }
    append(writer, list, name, tn_arena_format(arena, "!torch.%s", kind));
}

static List read_arguments(Writer *writer, char *text) {
    List list = {"", ""};
    for (char *rest = NULL, *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        add_argument(writer, &list, word);
    return list;
}

static void add_op(Writer *writer, char *text) {
    char *rest = NULL, *name = strtok_r(text, " ", &rest);
    List arguments = read_arguments(writer, rest), results = {"", ""};
    size_t extra = strspn(name, "*");
    for (size_t i = 0; i <= extra; i++) {
        append(writer, &results, tn_arena_format(writer->arena, "%%v%d", writer->types.count), "!torch.vtensor");
        TN_PUSH(writer->arena, writer->types, "!torch.vtensor");
    }
    tn_text_format(&writer->body, "%s = torch.operator \"torch.aten.%s\"(%s) : (%s) -> (%s)\n", results.names,
                   name + extra, arguments.names, arguments.types, results.types);
}

Example read_example(TnArena *arena, const char *notation) {
    Writer writer = {arena};
    Example example = {0};
    char *rest = NULL, *inputs = strtok_r(tn_arena_format(arena, "%s", notation), ":", &rest);
    char *ops = strtok_r(NULL, ":", &rest), *outputs = rest;
    List parameters = {"", ""};
    int count = 0;
    for (char *word = strtok_r(inputs, " ", &rest); word; word = strtok_r(NULL, " ", &rest), count++) {
        ck_assert_int_lt(count, TN_COUNT_OF(example.inputs));
        example.inputs[count] = read_input(&writer, word);
        append(&writer, &parameters, tn_arena_format(arena, "%%v%d: %s", count, writer.types.items[count]), "");
    }
    for (char *op = strtok_r(ops, ";", &rest); op; op = strtok_r(NULL, ";", &rest))
        add_op(&writer, op);
    List results = read_arguments(&writer, outputs);
    example.text = tn_arena_format(arena, "func.func @main(%s) -> (%s) {\n%sreturn %s : %s\n}\n", parameters.names,
                                   results.types, tn_text_string(&writer.body), results.names, results.types);
    tn_text_free(&writer.body);
    return example;
}
