// Collects diagnostics.
#include "support/diagnostic.h"

#include <string.h>

// An origin may live in a module, and a module that could not be read is destroyed before its errors are shown.
static const TnOrigin *copy_origin(TnArena *arena, const TnOrigin *origin) {
    TnOrigin *copy = TN_COPY_ARRAY(arena, TnOrigin, origin, 1);
    const char **strings[] = {&copy->file, &copy->code, &copy->module_path, &copy->node, &copy->text, &copy->op};
    for (size_t i = 0; i < TN_COUNT_OF(strings); i++)
        if (*strings[i])
            *strings[i] = tn_arena_string(arena, *strings[i], strlen(*strings[i]));
    return copy;
}

void tn_vreport(TnDiagnostics *diagnostics, TnSeverity severity, TnLocation location, const char *format,
                va_list arguments) {
    const char *message = tn_arena_vformat(&diagnostics->arena, format, arguments);
    if (location.origin)
        location.origin = copy_origin(&diagnostics->arena, location.origin);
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
