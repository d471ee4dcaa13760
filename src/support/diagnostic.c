// Collects diagnostics.
#include "support/diagnostic.h"

void tn_vreport(TnDiagnostics *diagnostics, TnSeverity severity, TnLocation location, const char *format,
                va_list arguments) {
    const char *message = tn_arena_vformat(&diagnostics->arena, format, arguments);
    TN_PUSH(&diagnostics->arena, diagnostics->list, (TnDiagnostic){severity, location, message});
    diagnostics->error_count += severity == TN_ERROR;
}

void tn_report(TnDiagnostics *diagnostics, TnSeverity severity, TnLocation location, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tn_vreport(diagnostics, severity, location, format, arguments);
    va_end(arguments);
}

bool tn_error(TnDiagnostics *diagnostics, TnLocation location, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tn_vreport(diagnostics, TN_ERROR, location, format, arguments);
    va_end(arguments);
    return false;
}

void tn_diagnostics_free(TnDiagnostics *diagnostics) {
    tn_arena_free(&diagnostics->arena);
    *diagnostics = (TnDiagnostics){0};
}
