#include "simulate/channel.hpp"

#include <cinttypes>
#include <cstdio>
#include <cstdlib>

enum { CHANNEL = 3 };

static FILE *const in = fdopen(CHANNEL, "r");
static FILE *const out = fdopen(CHANNEL, "w");

std::string receive_word() {
    size_t length = 0;
    if (!in || fflush(out) != 0 || fscanf(in, "%zu", &length) != 1 || fgetc(in) != '\n')
        _Exit(1);
    std::string word(length, '\0');
    if (fread(word.data(), 1, length, in) != length)
        _Exit(1);
    return word;
}

size_t receive_number() {
    return std::stoull(receive_word());
}

Event::Event(const char *kind) {
    fprintf(out, "{\"kind\":\"%s\"", kind);
}

Event::~Event() {
    fputs("}\n", out);
}

Event &Event::number(const char *key, double value) {
    fprintf(out, ",\"%s\":%.15g", key, value);
    return *this;
}

Event &Event::flag(const char *key, bool value) {
    if (value)
        fprintf(out, ",\"%s\":true", key);
    return *this;
}

Event &Event::text(const char *key, const std::string &value) {
    fprintf(out, ",\"%s\":\"", key);
    for (char letter : value)
        if (letter == '"' || letter == '\\' || (letter >= 0 && letter < ' '))
            fprintf(out, "\\u%04x", unsigned(letter));
        else
            fputc(letter, out);
    fputc('"', out);
    return *this;
}

Event &Event::list(const char *key, const std::vector<int64_t> &values) {
    fprintf(out, ",\"%s\":[", key);
    for (size_t i = 0; i < values.size(); i++)
        fprintf(out, "%s%" PRId64, i ? "," : "", values[i]);
    fputc(']', out);
    return *this;
}

void finish() {
    fflush(out);
    _Exit(0);
}

void fail(const std::string &reason) {
    Event("failed").text("reason", reason);
    finish();
}
