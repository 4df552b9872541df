// Integers wide enough that near-ties can be settled exactly.
#pragma once
#include <array>
#include <bit>
#include <cstdint>

#include "util/compiler.hpp"
#include "util/int128.hpp"

namespace cleartree {

inline int ceiling_log2(int64_t value) { return value <= 1 ? 0 : int(std::bit_width(uint64_t(value - 1))); }

// A magnitude of up to 512 bits. Its limbs have 32 bits, so that their products fit a word on any compiler.
class BigInteger {
  public:
    BigInteger(Int128 value = 0) {
        Int128 size = value < 0 ? -value : value;
        for (int i = 0; i < 4; ++i) limbs_[i] = uint32_t(uint64_t(size >> (32 * i)));
    }
    BigInteger operator+(const BigInteger& other) const {
        BigInteger sum;
        uint64_t carry = 0;
        for (int i = 0; i < kLimbs; ++i) {
            carry += uint64_t(limbs_[i]) + other.limbs_[i];
            sum.limbs_[i] = uint32_t(carry);
            carry >>= 32;
        }
        return sum;
    }
    OUT_OF_LINE BigInteger operator*(const BigInteger& other) const {
        BigInteger product;
        int mine = used(), theirs = other.used();
        for (int i = 0; i < mine; ++i) {
            uint64_t carry = 0;
            for (int j = 0; j <= theirs && i + j < kLimbs; ++j) {
                carry += uint64_t(limbs_[i]) * other.limbs_[j] + product.limbs_[i + j];
                product.limbs_[i + j] = uint32_t(carry);
                carry >>= 32;
            }
        }
        return product;
    }
    OUT_OF_LINE BigInteger distance(const BigInteger& other) const {
        if (compare(other) < 0) return other.distance(*this);
        BigInteger difference;
        int64_t borrow = 0;
        for (int i = 0; i < kLimbs; ++i) {
            borrow += int64_t(limbs_[i]) - other.limbs_[i];
            difference.limbs_[i] = uint32_t(borrow);
            borrow >>= 32;
        }
        return difference;
    }
    int compare(const BigInteger& other) const {
        for (int i = kLimbs - 1; i >= 0; --i)
            if (limbs_[i] != other.limbs_[i]) return limbs_[i] < other.limbs_[i] ? -1 : 1;
        return 0;
    }
    double rounded() const {
        double value = 0;
        for (int i = (used() - 1) / 2 * 2; i >= 0; i -= 2) {
            uint64_t word = (uint64_t(limbs_[i + 1]) << 32) | limbs_[i];
            value = value * 0x1p64 + double(word);
        }
        return value;
    }

  private:
    static constexpr int kLimbs = 16;
    int used() const {
        int count = kLimbs;
        while (count && !limbs_[count - 1]) --count;
        return count;
    }
    std::array<uint32_t, kLimbs> limbs_{};
};

}  // namespace cleartree
