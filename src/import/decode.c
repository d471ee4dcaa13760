// Undoes gzip, UTF-16 and byte-order marks.
#include "import/decode.h"

#include "import/zip.h"
#include "support/unicode.h"

#include <string.h>

static bool begins_with(const TnSource *source, const char *mark) {
    return source->length >= strlen(mark) && memcmp(source->text, mark, strlen(mark)) == 0;
}

// Which byte of each unit is the low one, or -1 if the text is not UTF-16. Without a mark, it starts with two ASCII
// characters.
static int low_byte_of_utf16(const TnSource *source) {
    const char *text = source->text;
    if (begins_with(source, "\xff\xfe") || begins_with(source, "\xfe\xff"))
        return text[0] == '\xfe';
    for (int low = 0; low < 2 && source->length >= 8; low++)
        if (text[low] && text[low + 2] && text[low + 4] && !text[1 - low] && !text[3 - low] && !text[5 - low])
            return low;
    return -1;
}

static uint32_t unit_at(const TnSource *source, size_t index, int low) {
    const unsigned char *unit = (const unsigned char *)source->text + 2 * index;
    return index < source->length / 2 ? (uint32_t)unit[1 - low] << 8 | unit[low] : 0;
}

static bool convert_utf16(TnFile *file, TnSource *source, int low) {
    size_t count = source->length / 2, length = 0;
    char *text = tn_file_buffer(file, count * 3 + 1);
    if (!text)
        return false;
    for (size_t i = 0; i < count; i++) {
        uint32_t character = tn_utf16_join(unit_at(source, i, low), unit_at(source, i + 1, low));
        i += character > 0xffff;
        length += tn_utf8_encode(character, text + length);
    }
    text[length] = '\0';
    source->text = text;
    source->length = length;
    return true;
}

bool tn_file_decode(TnFile *file, TnDiagnostics *diagnostics) {
    static const char utf8_mark[] = "\xef\xbb\xbf";
    TnSource source = {file->source.name, file->bytes, file->length};
    if (begins_with(&source, "\x1f\x8b") && !(source.text = tn_gunzip(file, diagnostics, &source.length)))
        return false;
    int low = low_byte_of_utf16(&source);
    if (low >= 0 && !convert_utf16(file, &source, low))
        return tn_error(diagnostics, tn_file_location(file),
                        "there is not enough memory to convert the file from UTF-16");
    if (begins_with(&source, utf8_mark)) {
        source.text += sizeof utf8_mark - 1;
        source.length -= sizeof utf8_mark - 1;
    }
    file->source = source;
    return true;
}
