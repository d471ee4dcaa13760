// Lays diagnostics out for people, with the source line and a caret.
#pragma once

#include "support/diagnostic.h"
#include "support/text.h"
#include "support/unicode.h"

// Where each line of a source starts. A zeroed index is empty; it is rebuilt whenever it is asked about another source.
typedef struct TnLineIndex {
    const TnSource *source;
    TN_VECTOR(size_t) starts;
} TnLineIndex;

// The text of a line, counted from 1, without its ending. NULL if the source has no such line.
const char *tn_source_line(TnLineIndex *index, const TnSource *source, int line, size_t *length);
void tn_line_index_free(TnLineIndex *index);
// How many bytes the name, number or single character at the start of the text takes.
size_t tn_token_length(const char *text, size_t length);

// Control characters (newlines too), and marks that change the direction of writing.
bool tn_steers_terminal(uint32_t code);
// Adds text from an input, escaping those, and bytes that are not UTF-8.
void tn_text_add_printable(TnText *text, const char *bytes, size_t length);

static inline const char *tn_severity_name(TnSeverity severity) {
    return severity == TN_ERROR ? "error" : severity == TN_WARNING ? "warning" : "note";
}

void tn_render_diagnostics(TnText *text, const TnDiagnostics *diagnostics, bool has_colour);
