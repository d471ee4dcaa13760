// Output files that appear whole or not at all: each is written beside its place, and renamed into it.
#include "cli/frame.h"
#include "cli/leftovers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool cannot_write(Invocation *invocation, const char *path, int error) {
    return tn_error(invocation->diagnostics, (TnLocation){0}, "cannot write %s: %s", path,
                    strerror(error ? error : EIO));
}

static FILE *open_temporary(Invocation *invocation, Output *output, const char *suffix) {
    const char *slash = strrchr(output->path, '/');
    int folder_length = slash ? (int)(slash - output->path) + 1 : 0;
    char *path = tn_arena_format(&invocation->arena, "%.*s.tenon-XXXXXX%s", folder_length, output->path, suffix);
    if (!replace_leftover_file(NULL, path)) {
        errno = EMFILE;
        return NULL;
    }
    int descriptor = mkostemps(path, (int)strlen(suffix), O_CLOEXEC);
    if (descriptor < 0) {
        replace_leftover_file(path, NULL);
        return NULL;
    }
    output->temporary_path = path;
    return fdopen(descriptor, "wb");
}

static mode_t default_mode(void) {
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static FILE *open_stream(Invocation *invocation, Output *output) {
    struct stat status;
    bool exists = stat(output->path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        return fopen(output->path, "wbe");
    if (exists && access(output->path, W_OK) != 0)
        return NULL;
    // A symbolic link stays one: the file that it names is replaced.
    char *resolved = exists ? realpath(output->path, NULL) : NULL;
    if (resolved)
        output->path = tn_arena_string(&invocation->arena, resolved, strlen(resolved));
    free(resolved);
    FILE *stream = open_temporary(invocation, output, "");
    if (stream)
        fchmod(fileno(stream), exists ? status.st_mode & 0777 : default_mode());
    return stream;
}

Output *open_output(Invocation *invocation, const char *path) {
    Output *output = TN_NEW(&invocation->arena, Output);
    if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) {
        *output = (Output){stdout, "-"};
        return output;
    }
    output->path = path;
    output->stream = open_stream(invocation, output);
    if (!output->stream) {
        cannot_write(invocation, path, errno);
        return NULL;
    }
    TN_PUSH(&invocation->arena, invocation->outputs, output);
    return output;
}

Output *open_scratch(Invocation *invocation, const char *folder, const char *suffix) {
    Output *output = TN_NEW(&invocation->arena, Output);
    output->path = tn_arena_format(&invocation->arena, "%s/", folder);
    if (!(output->stream = open_temporary(invocation, output, suffix))) {
        cannot_write(invocation, output->path, errno);
        return NULL;
    }
    TN_PUSH(&invocation->arena, invocation->outputs, output);
    return output;
}

bool commit_output(Invocation *invocation, Output *output) {
    if (output->stream == stdout)
        return true;
    bool is_written = !ferror(output->stream);
    is_written &= fclose(output->stream) == 0;
    output->stream = NULL;
    if (!is_written || (output->temporary_path && rename(output->temporary_path, output->path) != 0))
        return cannot_write(invocation, output->path, errno);
    replace_leftover_file(output->temporary_path, NULL);
    return true;
}

bool write_output(Invocation *invocation, const char *path, const void *bytes, size_t length) {
    Output *output = open_output(invocation, path);
    if (output && length)
        fwrite(bytes, 1, length, output->stream);
    return output && commit_output(invocation, output);
}

bool finish_outputs(Invocation *invocation) {
    bool is_written = fflush(stdout) == 0 && !ferror(stdout);
    // A reader that has seen enough, such as `head`, needs no message.
    if (!is_written && errno != EPIPE)
        cannot_write(invocation, "standard output", errno);
    TN_EACH (output, invocation->outputs)
        if ((*output)->stream)
            fclose((*output)->stream);
    remove_leftovers();
    return is_written;
}
