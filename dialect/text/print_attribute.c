// Prints types, attributes and locations.
#include "dialect/text/printer.h"

void tn_print_type(TnPrinter *printer, const TnType *type) {
    const char *text = tn_map_get(&printer->type_texts, type);
    if (!text)
        tn_map_put(&printer->type_texts, type, text = tn_type_text(&printer->arena, type));
    tn_print(printer, text);
}

void tn_print_symbol(TnPrinter *printer, const char *name) {
    tn_print(printer, "@");
    tn_spell_key(printer->text, name);
}

void tn_print_entry(TnPrinter *printer, const TnAttribute *entry) {
    tn_spell_key(printer->text, entry->name);
    if (entry->kind == TN_ATTRIBUTE_UNIT)
        return;
    tn_print(printer, " = ");
    tn_print_attribute(printer, entry);
}

static void print_items(TnPrinter *printer, const TnAttribute *attribute) {
    bool is_array = attribute->kind == TN_ATTRIBUTE_ARRAY;
    tn_print(printer, is_array ? "[" : "{");
    for (int i = 0; i < attribute->count; i++) {
        const TnAttribute *item = &attribute->items[i];
        tn_print(printer, i ? ", " : "");
        if (!is_array)
            tn_print_entry(printer, item);
        else if (item->kind == TN_ATTRIBUTE_INT && !item->spelling)
            tn_text_add_int(printer->text, item->integer);
        else
            tn_print_attribute(printer, item);
    }
    tn_print(printer, is_array ? "]" : "}");
}

void tn_print_attribute(TnPrinter *printer, const TnAttribute *attribute) {
    if (attribute->spelling) {
        tn_use_resources(printer, attribute->spelling);
        tn_print(printer, attribute->spelling);
        return;
    }
    switch (attribute->kind) {
    case TN_ATTRIBUTE_BOOL: tn_print(printer, attribute->integer ? "true" : "false"); break;
    case TN_ATTRIBUTE_INT: tn_text_format(printer->text, "%lld : i64", (long long)attribute->integer); break;
    case TN_ATTRIBUTE_FLOAT:
        tn_spell_float(printer->text, attribute->real, false);
        tn_print(printer, " : f64");
        break;
    case TN_ATTRIBUTE_STRING: tn_spell_string(printer->text, attribute->string); break;
    case TN_ATTRIBUTE_SYMBOL: tn_print_symbol(printer, attribute->string); break;
    case TN_ATTRIBUTE_TYPE: tn_print_type(printer, attribute->type); break;
    case TN_ATTRIBUTE_ARRAY:
    case TN_ATTRIBUTE_DICTIONARY: print_items(printer, attribute); break;
    case TN_ATTRIBUTE_TENSOR: tn_print_tensor(printer, attribute->tensor); break;
    default: tn_print(printer, "unit"); break;
    }
}

static void print_place(TnPrinter *printer, const char *file, int line, int column) {
    if (!file || !line) {
        tn_print(printer, "unknown");
        return;
    }
    tn_spell_string(printer->text, file);
    tn_text_format(printer->text, ":%d:%d", line, column);
}

void tn_print_location(TnPrinter *printer, TnLocation location) {
    if (!printer->options.locations)
        return;
    const TnOrigin *origin = location.origin;
    tn_print(printer, " loc(");
    if (!origin) {
        print_place(printer, location.source ? location.source->name : NULL, location.line, location.column);
    } else if (origin->text) {
        tn_print(printer, origin->text);
    } else if (origin->node) {
        tn_spell_string(printer->text, origin->node);
        tn_print(printer, "(");
        print_place(printer, origin->file, origin->line, origin->column);
        tn_print(printer, ")");
    } else {
        print_place(printer, origin->file, origin->line, origin->column);
    }
    tn_print(printer, ")");
}
