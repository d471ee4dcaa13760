// The method table of `tenon serve`.
#include "service/service.h"

#include <stdlib.h>

static const TnMethod methods[] = {
    {"op/infer", tn_handle_op_infer},
    {"op/eval", tn_handle_op_eval},
    {"module/open", tn_handle_module_open},
    {"module/infer", tn_handle_module_infer},
    {"module/explain", tn_handle_module_explain},
    {"module/close", tn_handle_module_close},
    {0},
};

TnService *tn_service_new(TnOpTable *ops) {
    TnService *service = tn_alloc(1, sizeof *service);
    service->ops = ops;
    return service;
}

void tn_service_free(TnService *service) {
    tn_compiler_release(&service->compiler);
    tn_service_close_modules(service);
    tn_arena_free(&service->arena);
    free(service);
}

void tn_service_answer(TnService *service, const char *line, size_t length, TnText *reply) {
    while (length && (line[length - 1] == ' ' || line[length - 1] == '\t' || line[length - 1] == '\r'))
        length--;
    if (!length)
        return;
    size_t before = reply->length;
    tn_rpc_answer(methods, service, &service->arena, line, length, reply);
    if (reply->length > before)
        tn_text_add_char(reply, '\n');
}
