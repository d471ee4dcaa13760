// Walking and rebuilding scalar expressions.
#pragma once

#include "loops/ir/index.h"

typedef TN_VECTOR(TnScalar) TnScalars;

// The distinct nodes of the roots, each after its operands. NULL roots are skipped. The list lives in the graph.
TnScalars tn_nodes(int count, const TnScalar *roots);

typedef struct TnRewriter TnRewriter;
// Returns what replaces the node, or NULL to rebuild it from its rewritten operands.
typedef TnScalar TnRewriteRule(TnRewriter *rewriter, TnScalar scalar);

// Each node is rewritten once, so several roots that go through one rewriter keep what they share.
struct TnRewriter {
    TnRewriteRule *rule; // may be NULL
    void *data;
    TnMap symbols; // loop variable to index
    bool renames;  // loops that the expression binds get new variables
    TnMap done;
};

// Has the rewriter put each of the loops at the matching position.
void tn_map_loops(TnRewriter *rewriter, TnIndex loops, TnIndex at);
TnScalar tn_rewrite(TnRewriter *rewriter, TnScalar scalar);
// The node with its operands rewritten: for a rule that works from the leaves up.
TnScalar tn_rewrite_operands(TnRewriter *rewriter, TnScalar scalar);
void tn_rewriter_free(TnRewriter *rewriter);

// The expression with each of the loops at the matching position. The loops that it binds get new variables.
TnScalar tn_substitute(TnScalar scalar, TnIndex loops, TnIndex at);
// The same value where the condition holds; elsewhere it reads nothing out of bounds and fails no check.
TnScalar tn_guard(TnScalar scalar, TnScalar condition);
// The same value, for the body of these loops. What does not depend on a loop is computed before it, so a check there
// is made to pass if the loop is empty. The loops that the expression binds count too.
TnScalar tn_guard_hoisted_checks(TnScalar scalar, TnIndex loops);
// The position that a READ reads.
TnIndex tn_read_index(TnScalar read);
TnScalar tn_read(TnArray array, TnIndex index, TnScalar guard);
