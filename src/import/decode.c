// Undoes gzip, UTF-16, byte-order marks, a terminal's colours and the line endings of old Macs.
#include "import/decode.h"

#include "import/zip.h"
#include "support/text.h"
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

// The length of the sequence that sets a colour, such as ESC[1;32m, at the start of the text; 0 if there is none.
static size_t colour_length(const char *text) {
    if (!tn_starts_with(text, "\033["))
        return 0;
    size_t length = 2 + strspn(text + 2, "0123456789;");
    return text[length] == 'm' ? length + 1 : 0;
}

// Only the start is searched for a reason to, so that a clean file of any size is neither read nor copied.
static bool tidy(TnFile *file, TnSource *source) {
    enum { INSPECTED_BYTES = 1 << 16 };
    size_t inspected = source->length < INSPECTED_BYTES ? source->length : INSPECTED_BYTES, length = 0;
    bool has_mac_lines = memchr(source->text, '\r', inspected) && !memchr(source->text, '\n', inspected);
    if (memchr(source->text, '\0', inspected) || (!has_mac_lines && !memchr(source->text, '\033', inspected)))
        return true;
    char *text = tn_file_buffer(file, source->length + 1);
    if (!text)
        return false;
    for (const char *at = source->text; at < source->text + source->length;) {
        size_t skipped = colour_length(at);
        if (!skipped)
            text[length++] = (char)(has_mac_lines && at[0] == '\r' && at[1] != '\n' ? '\n' : *at);
        at += skipped ? skipped : 1;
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
    if ((low >= 0 && !convert_utf16(file, &source, low)) || !tidy(file, &source))
        return tn_error(diagnostics, tn_file_location(file), "there is not enough memory to convert the file's text");
    if (begins_with(&source, utf8_mark)) {
        source.text += sizeof utf8_mark - 1;
        source.length -= sizeof utf8_mark - 1;
    }
    file->source = source;
    return true;
}
