// The socket to hmem, on descriptor 3. Each word that comes in is its length, a line break and its
// bytes. Each event that goes out is a line of JSON. lua/hmem/simulate/init.lua is the other end.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

std::string receive_word();
size_t receive_number();

// Sent at the end of the expression that makes it: Event("group").number("weight", 1);
class Event {
  public:
    explicit Event(const char *kind);
    Event(const Event &) = delete;
    ~Event();
    Event &number(const char *key, double value);
    Event &flag(const char *key, bool value);
    Event &text(const char *key, const std::string &value);
    Event &list(const char *key, const std::vector<int64_t> &values);
};

// Ends the process at once, as destroying Oclgrind's objects would only take time.
[[noreturn]] void finish();
[[noreturn]] void fail(const std::string &reason);
