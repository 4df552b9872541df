// Numbering strings of bytes in the order in which they first occur.
#pragma once
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "util/compiler.hpp"

namespace cleartree {

class DistinctItems {
  public:
    std::vector<uint8_t> bytes;  // The distinct items, end to end.
    std::vector<int64_t> ends{0};

    // `readable` bytes may be read from the item's start, which lets a short one be loaded as a word.
    int32_t code_of(std::string_view item, size_t readable) {
        const uint64_t key = key_of(item, readable);
        size_t at = first_slot(key);
        for (; slots_[at].code >= 0; at = next_slot(at))
            if (slots_[at].key == key && (key < kLong || item_at(slots_[at].code) == item)) return slots_[at].code;
        return add(item, key, at);
    }

  private:
    struct Slot {
        uint64_t key = 0;
        int32_t code = -1;
    };
    static constexpr uint64_t kLong = uint64_t(1) << 63;

    // An item of up to seven bytes is its own key, with its length in the eighth. A longer one has a hash.
    static uint64_t key_of(std::string_view item, size_t readable) {
        uint64_t word = 0;
        if (item.size() >= sizeof word) return std::hash<std::string_view>()(item) | kLong;
        if (readable >= sizeof word)
            std::memcpy(&word, item.data(), sizeof word);
        else if (!item.empty())
            std::memcpy(&word, item.data(), item.size());
        word &= (uint64_t(1) << 8 * item.size()) - 1;
        return word | uint64_t(item.size()) << 56;
    }

    size_t first_slot(uint64_t key) const { return key * 0x9E3779B97F4A7C15 >> (64 - bits_); }
    size_t next_slot(size_t at) const { return (at + 1) & (slots_.size() - 1); }

    std::string_view item_at(int32_t code) const {
        return {reinterpret_cast<const char*>(bytes.data()) + ends[code], size_t(ends[code + 1] - ends[code])};
    }

    OUT_OF_LINE int32_t add(std::string_view item, uint64_t key, size_t at) {
        const auto code = int32_t(ends.size() - 1);
        slots_[at] = {key, code};
        bytes.insert(bytes.end(), item.begin(), item.end());
        ends.push_back(int64_t(bytes.size()));
        if (2 * ends.size() > slots_.size()) double_slots();
        return code;
    }

    void double_slots() {
        std::vector<Slot> old(size_t(1) << ++bits_);
        old.swap(slots_);
        for (const Slot& slot : old) {
            if (slot.code < 0) continue;
            size_t at = first_slot(slot.key);
            while (slots_[at].code >= 0) at = next_slot(at);
            slots_[at] = slot;
        }
    }

    int bits_ = 8;
    std::vector<Slot> slots_{size_t(1) << bits_};
};

}  // namespace cleartree
