// `tenon lsp`: the language server on standard input and output.
#include "cli/command.h"
#include "cli/stream.h"
#include "service/lsp/server.h"

#include <stdlib.h>
#include <string.h>

// Reads header lines up to an empty one that follows a Content-Length. False at the end of the input.
static bool read_header(Stream *stream, size_t *content_length) {
    static const char field[] = "Content-Length:";
    bool has_length = false;
    const char *line;
    size_t length;
    while (stream_read_line(stream, &line, &length) != STREAM_ENDED) {
        if (has_length && (length == 0 || line[0] == '\r'))
            return true;
        if (length < sizeof field || strncasecmp(line, field, sizeof field - 1) != 0)
            continue;
        char digits[24];
        snprintf(digits, sizeof digits, "%.*s", (int)(length - (sizeof field - 1)), line + sizeof field - 1);
        *content_length = strtoull(digits, NULL, 10);
        has_length = true;
    }
    return false;
}

static Status run_lsp(Invocation *invocation) {
    TnLanguageServer *server = tn_lsp_new(invocation->ops);
    Stream stream = {0};
    TnLspState state = TN_LSP_RUNNING;
    for (size_t length = 0; state == TN_LSP_RUNNING && read_header(&stream, &length);) {
        const char *message;
        StreamResult result = stream_read_bytes(&stream, length, &message);
        if (result == STREAM_ENDED)
            break;
        // A message that is too long is answered as an empty one is: with a parse error.
        state = tn_lsp_answer(server, message, result == STREAM_OK ? length : 0, &stream.replies);
    }
    tn_lsp_free(server);
    return stream_close(&stream, invocation->diagnostics) && state == TN_LSP_EXITED ? STATUS_OK : STATUS_FAILED;
}

static const Option options[] = {
    {"stdio", NULL, "accepted because some editors add it; there is no other transport"},
    {0},
};

TN_COMMAND(lsp, .summary = "run a language server for MLIR files", .options = options, .run = run_lsp);
