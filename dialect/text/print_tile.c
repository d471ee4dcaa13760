// Prints the tile ops whose syntax no template describes.
#include "dialect/text/printer.h"
#include "dialect/tile.h"

static void print_loop(TnPrinter *printer, const TnOp *loop) {
    const TnBlock *body = tn_op_block(loop, 0);
    const TnAttribute *sizes = tn_op_attribute(loop, "block_sizes");
    int first_claim = printer->claims.count;
    tn_name_arguments(printer, body);
    for (int i = 0; i < tn_tile_count(loop); i++) {
        tn_print(printer, i ? ", " : " ");
        tn_print_value(printer, tn_tile_of(loop, i));
    }
    tn_print(printer, " in ");
    tn_print_operands(printer, loop, loop->result_count, loop->operand_count);
    for (int i = 0; sizes && i < sizes->count; i++)
        tn_text_format(printer->text, "%s%lld%s", i ? ", " : " block_sizes [", (long long)sizes->items[i].integer,
                       i == sizes->count - 1 ? "]" : "");
    for (int i = 0; i < loop->result_count; i++) {
        tn_print(printer, i ? ", " : " carry(");
        tn_print_value(printer, body->arguments.items[i]);
        tn_print(printer, " = ");
        tn_print_value(printer, tn_operand(loop, i));
    }
    tn_print(printer, loop->result_count ? ") -> (" : "");
    tn_print_result_types(printer, loop);
    tn_print(printer, loop->result_count ? ") " : " ");
    tn_print_region(printer, loop, 0, NULL);
    tn_release_names(printer, first_claim);
    tn_print_dictionary(printer, loop);
}

static void print_access(TnPrinter *printer, const TnOp *access) {
    tn_print(printer, " ");
    if (access->kind == TN_OP_TILE_STORE) {
        tn_print_value(printer, tn_operand(access, 1));
        tn_print(printer, " into ");
    }
    tn_print_value(printer, tn_operand(access, 0));
    tn_print(printer, "[");
    for (int i = 0; i < tn_subscript_count(access); i++) {
        tn_print(printer, i ? ", " : "");
        if (tn_subscript(access, i))
            tn_print_value(printer, tn_subscript(access, i));
        else
            tn_print(printer, ":");
    }
    tn_print(printer, "]");
    tn_print_dictionary(printer, access);
    tn_print(printer, " : ");
    tn_print_result_types(printer, access);
}

const char *tn_tile_shown_attribute(const TnOp *op) {
    return op->kind == TN_OP_TILE_FOR                                    ? "block_sizes"
           : op->kind == TN_OP_TILE_LOAD || op->kind == TN_OP_TILE_STORE ? "slices"
                                                                         : NULL;
}

void tn_print_tile_op(TnPrinter *printer, const TnOp *op) {
    tn_print(printer, op->name);
    (op->kind == TN_OP_TILE_FOR ? print_loop : print_access)(printer, op);
}
