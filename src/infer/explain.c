// Strings single steps into chains of causes, ranks the roots of what is unknown, and prints chains.
#include "infer/probe.h"

#include "support/render.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_CAUSES = 50000 };

static uint64_t hash_fact(TnFact fact) {
    return tn_hash_mix(tn_hash_mix((uint64_t)fact.value->id, (uint64_t)fact.aspect << 32 | (uint32_t)fact.index),
                       (uint64_t)fact.item);
}

// Items of the sets below start with a fact.
static bool is_fact(const void *item, const void *key) {
    const TnFact *a = item, *b = key;
    return a->value == b->value && a->aspect == b->aspect && a->index == b->index && a->item == b->item;
}

TnChain tn_explain_fact(TnInference *inference, TnArena *arena, TnFact fact) {
    TN_VECTOR(TnCause) causes = {0}, pending = {0};
    TnSet seen = {0};
    TN_PUSH(NULL, pending, (TnCause){.fact = fact});
    while (pending.count && causes.count < MAX_CAUSES) {
        TnCause next = pending.items[--pending.count];
        if (tn_set_find(&seen, hash_fact(next.fact), is_fact, &next.fact))
            continue;
        tn_set_add(&seen, hash_fact(next.fact), TN_COPY_ARRAY(arena, TnFact, &next.fact, 1));
        TnStep step = tn_trace(inference, arena, next.fact);
        step.cause.depth = next.depth;
        TN_PUSH(arena, causes, step.cause);
        TN_EACH (requirement, step.requirements) {
            requirement->depth += next.depth;
            TN_PUSH(arena, causes, *requirement);
        }
        for (int i = step.sources.count - 1; i >= 0; i--)
            TN_PUSH(NULL, pending, (TnCause){.fact = step.sources.items[i], .depth = next.depth + 1});
    }
    free(pending.items);
    tn_set_free(&seen);
    return (TnChain){causes.items, causes.count};
}

TnChain tn_explain_step(TnInference *inference, TnArena *arena, TnFact fact) {
    TN_VECTOR(TnCause) causes = {0};
    TnStep step = tn_trace(inference, arena, fact);
    TN_PUSH(arena, causes, step.cause);
    TN_EACH (requirement, step.requirements) {
        requirement->depth = 1;
        TN_PUSH(arena, causes, *requirement);
    }
    TN_EACH (source, step.sources)
        TN_PUSH(arena, causes, (TnCause){.fact = *source, .depth = 1});
    return (TnChain){causes.items, causes.count};
}

const TnFact *tn_facts_of(TnArena *arena, const TnValue *value, int *count) {
    TN_VECTOR(TnFact) facts = {0};
    const TnInfo *info = value->info ? value->info : tn_info_any();
    if (info->kind == TN_INFO_TENSOR)
        TN_PUSH(arena, facts, (TnFact){value, TN_ASPECT_DTYPE});
    if ((info->kind == TN_INFO_TENSOR || info->kind == TN_INFO_LIST) && info->rank == TN_UNKNOWN)
        TN_PUSH(arena, facts, (TnFact){value, TN_ASPECT_RANK});
    for (int i = 0; info->kind == TN_INFO_TENSOR && i < info->rank; i++)
        TN_PUSH(arena, facts, (TnFact){value, TN_ASPECT_SIZE, i});
    for (int i = 0; info->kind == TN_INFO_LIST && i < info->length; i++)
        if (tn_info_is_number(info->items[i]))
            TN_PUSH(arena, facts, (TnFact){value, TN_ASPECT_VALUE, 0, i + 1});
    if (tn_info_is_number(info))
        TN_PUSH(arena, facts, (TnFact){value, TN_ASPECT_VALUE});
    *count = facts.count;
    return facts.items;
}

// Roots of the unknown.

typedef struct Root {
    TnRootCause ranked;
    int order;
    const TnValue *last_counted;
} Root;

typedef struct Traced {
    TnFact fact;
    Root *root; // NULL while it is being traced
} Traced;

typedef struct Ranking {
    TnInference *inference;
    TnArena *arena;
    TnArena scratch;
    TnSet traced;
    TnMap root_of; // from an op, an argument, or the name of an op with no rule
    TN_VECTOR(Root *) roots;
} Ranking;

static Root *root_at(Ranking *ranking, TnFact fact) {
    const TnOp *op = fact.value->op;
    const void *place = op ? (const void *)op : fact.value, *key = op && tn_is_unknown_op(op) ? op->name : place;
    Root *root = tn_map_get(&ranking->root_of, place);
    if (root)
        return root;
    root = tn_map_get(&ranking->root_of, key);
    if (!root) {
        root = TN_NEW(ranking->arena, Root);
        *root = (Root){{tn_trace(ranking->inference, ranking->arena, fact).cause}, ranking->roots.count};
        tn_map_put(&ranking->root_of, key, root);
        TN_PUSH(ranking->arena, ranking->roots, root);
    }
    root->ranked.op_count++;
    tn_map_put(&ranking->root_of, place, root);
    return root;
}

// Each fact on the way remembers its root, so all of them together cost one step each.
static Root *find_root(Ranking *ranking, TnFact fact) {
    TN_VECTOR(Traced *) path = {0};
    Root *root = NULL;
    while (!root) {
        const Traced *known = tn_set_find(&ranking->traced, hash_fact(fact), is_fact, &fact);
        if (known) {
            root = known->root ? known->root : root_at(ranking, fact);
            break;
        }
        Traced *traced = TN_COPY_ARRAY(ranking->arena, Traced, &(Traced){fact}, 1);
        tn_set_add(&ranking->traced, hash_fact(fact), traced);
        TN_PUSH(NULL, path, traced);
        tn_arena_reset(&ranking->scratch);
        TnStep step = tn_trace(ranking->inference, &ranking->scratch, fact);
        if (step.cause.kind == TN_CAUSE_PASSED)
            fact = step.sources.items[0];
        else
            root = root_at(ranking, fact);
    }
    TN_EACH (traced, path)
        (*traced)->root = root;
    free((void *)path.items);
    return root;
}

static void count_value(Ranking *ranking, const TnValue *value) {
    const TnInfo *info = value->info;
    if (!info || info->kind != TN_INFO_TENSOR)
        return;
    for (int i = -2; i < 0 || i < info->rank; i++) {
        TnFact fact = {value, i == -2 ? TN_ASPECT_DTYPE : i == -1 ? TN_ASPECT_RANK : TN_ASPECT_SIZE, i < 0 ? 0 : i};
        if (!tn_is_unknown(tn_read_fact(info, fact), fact.aspect))
            continue;
        Root *root = find_root(ranking, fact);
        root->ranked.value_count += root->last_counted != value;
        root->last_counted = value;
    }
}

static int compare_roots(const void *left, const void *right) {
    const Root *a = *(Root *const *)left, *b = *(Root *const *)right;
    return a->ranked.value_count != b->ranked.value_count ? b->ranked.value_count - a->ranked.value_count
                                                          : a->order - b->order;
}

const TnRootCause *tn_explain_unknowns(TnInference *inference, TnArena *arena, int *count) {
    Ranking ranking = {inference, arena};
    TnValueWalk walk = {inference->module->top};
    for (const TnValue *value; (value = tn_next_value(&walk));)
        count_value(&ranking, value);
    *count = ranking.roots.count;
    if (*count)
        qsort((void *)ranking.roots.items, (size_t)*count, sizeof(Root *), compare_roots);
    TnRootCause *ranked = TN_NEW_ARRAY(arena, TnRootCause, *count);
    for (int i = 0; i < *count; i++)
        ranked[i] = ranking.roots.items[i]->ranked;
    tn_arena_free(&ranking.scratch);
    tn_set_free(&ranking.traced);
    tn_map_free(&ranking.root_of);
    return ranked;
}

// Printing.

void tn_place_print(TnText *text, TnLocation location) {
    const TnOrigin *origin = location.origin;
    size_t start = text->length;
    if (origin && origin->file) {
        const char *slash = strrchr(origin->file, '/'), *name = slash ? slash + 1 : origin->file;
        tn_text_add_printable(text, name, strlen(name));
        tn_text_format(text, ":%d", origin->line);
    } else if (location.source && location.line && !(origin && origin->node)) {
        tn_text_add_printable(text, location.source->name, strlen(location.source->name));
        tn_text_format(text, ":%d", location.line);
    }
    if (origin && origin->module_path && *origin->module_path) {
        tn_text_add(text, text->length > start ? ", in " : "in ");
        tn_text_add_printable(text, origin->module_path, strlen(origin->module_path));
    }
}

static void print_line(TnText *text, int indent, const char *prefix, const char *line) {
    tn_text_format(text, "%*s%s", indent, "", prefix);
    tn_text_add_printable(text, line, strlen(line));
    tn_text_add_char(text, '\n');
}

void tn_cause_print(TnText *text, int indent, const char *prefix, const TnCause *cause) {
    print_line(text, indent, prefix, cause->text);
    indent += 4;
    TnText place = {0};
    tn_place_print(&place, cause->location);
    const char *code = cause->location.origin ? cause->location.origin->code : NULL;
    if (place.length && cause->op->kind != TN_OP_FUNC && !tn_weight_name(cause->op))
        tn_text_format(text, "%*s%s%s\n", indent, "", tn_starts_with(place.bytes, "in ") ? "" : "at ", place.bytes);
    if (code && *code)
        print_line(text, indent, "| ", code + strspn(code, " \t"));
    if (cause->advice)
        print_line(text, indent, "help: ", cause->advice);
    tn_text_free(&place);
}

static bool has_sibling_before(TnChain chain, int index) {
    return index > 0 && chain.causes[index - 1].depth >= chain.causes[index].depth;
}

static int child_count(TnChain chain, int index) {
    int count = 0;
    for (int i = index + 1; i < chain.count && chain.causes[i].depth > chain.causes[index].depth && count < 2; i++)
        count += chain.causes[i].depth == chain.causes[index].depth + 1;
    return count;
}

// The line for a run of causes that only pass a fact along. Returns the index after it.
static int print_passed(TnText *text, TnChain chain, int first, int indent, const char *prefix) {
    int end = first, op_count = 0;
    while (end + 1 < chain.count && chain.causes[end].kind == TN_CAUSE_PASSED &&
           chain.causes[end + 1].depth > chain.causes[end].depth)
        op_count += chain.causes[end++].op->kind == TN_OP_OTHER;
    if (end == first) {
        print_line(text, indent, prefix, chain.causes[first].text);
        return first + 1;
    }
    // A text is "fact: reason"; the reason of the run's last cause names where the fact is explained next.
    const char *head = chain.causes[first].text, *colon = strstr(head, ": ");
    TnText line = {0};
    if (end - first == 1)
        tn_text_add(&line, head);
    else
        tn_text_format(&line, "%.*s: it is passed along by %d op%s", (int)(colon - head), head, op_count,
                       op_count == 1 ? "" : "s");
    print_line(text, indent, prefix, line.bytes);
    tn_text_free(&line);
    return end;
}

void tn_chain_print(TnText *text, TnChain chain) {
    enum { MAX_PRINTED = 24, MAX_INDENT = 24 };
    int *indents = tn_alloc((size_t)chain.count + 2, sizeof *indents); // by depth
    int printed = 0;
    for (int i = 0; i < chain.count;) {
        const TnCause *cause = &chain.causes[i];
        int indent = indents[cause->depth], next = i + 1;
        const char *prefix = i == 0 ? "" : has_sibling_before(chain, i) ? "and " : "because ";
        if (printed++ == MAX_PRINTED) {
            tn_text_format(text, "  ... and more: ask about one of the values above\n");
            break;
        }
        if (cause->kind == TN_CAUSE_PASSED)
            next = print_passed(text, chain, i, indent, prefix);
        else
            tn_cause_print(text, indent, prefix, cause);
        bool is_deeper = (i == 0 || child_count(chain, next - 1) > 1) && indent < MAX_INDENT;
        indents[chain.causes[next - 1].depth + 1] = indent + (is_deeper ? 2 : 0);
        i = next;
    }
    free(indents);
}
