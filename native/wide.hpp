// Integers wide enough that sums never round and near-ties can be settled exactly.
#pragma once
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

namespace cleartree {

using Int128 = __int128;
using Unsigned128 = unsigned __int128;

inline double to_double(int64_t value) { return double(value); }

// Quicker than the compiler's conversion, and equal to the 64-bit one wherever both apply.
inline double to_double(Int128 value) {
    if (value == int64_t(value)) return double(int64_t(value));
    return double(int64_t(value >> 63)) * 0x1p63 + double(int64_t(value & INT64_MAX));
}

inline int ceiling_log2(int64_t value) { return value <= 1 ? 0 : 64 - __builtin_clzll(uint64_t(value - 1)); }

// A magnitude of up to 512 bits.
class Big {
  public:
    Big(Int128 value = 0) {
        Unsigned128 size = value < 0 ? -Unsigned128(value) : Unsigned128(value);
        limbs_[0] = uint64_t(size), limbs_[1] = uint64_t(size >> 64);
    }
    Big operator+(const Big& other) const {
        Big sum;
        Unsigned128 carry = 0;
        for (int i = 0; i < kLimbs; ++i, carry >>= 64)
            sum.limbs_[i] = uint64_t(carry += Unsigned128(limbs_[i]) + other.limbs_[i]);
        return sum;
    }
    Big operator*(const Big& other) const {
        Big product;
        for (int i = 0, mine = used(), theirs = other.used(); i < mine; ++i) {
            Unsigned128 carry = 0;
            for (int j = 0; j <= theirs && i + j < kLimbs; ++j, carry >>= 64) {
                carry += Unsigned128(limbs_[i]) * other.limbs_[j] + product.limbs_[i + j];
                product.limbs_[i + j] = uint64_t(carry);
            }
        }
        return product;
    }
    Big distance(const Big& other) const {
        if (compare(other) < 0) return other.distance(*this);
        Big difference;
        Int128 borrow = 0;
        for (int i = 0; i < kLimbs; ++i, borrow >>= 64)
            difference.limbs_[i] = uint64_t(borrow += Int128(limbs_[i]) - other.limbs_[i]);
        return difference;
    }
    int compare(const Big& other) const {
        for (int i = kLimbs; i--;)
            if (limbs_[i] != other.limbs_[i]) return limbs_[i] < other.limbs_[i] ? -1 : 1;
        return 0;
    }
    double rounded() const {
        double value = 0;
        for (int i = used(); i--;) value = value * 0x1p64 + double(limbs_[i]);
        return value;
    }

  private:
    static constexpr int kLimbs = 8;
    int used() const {
        int count = kLimbs;
        while (count && !limbs_[count - 1]) --count;
        return count;
    }
    std::array<uint64_t, kLimbs> limbs_{};
};

// (1 + u) log(1 + u) - u, which entropy and Poisson gains are sums of. It never exceeds u squared.
inline double divergence(double u) {
    if (u <= -1) return 1;
    if (std::abs(u) < 0x1p-9) return u * u * (1. / 2 - u * (1. / 6 - u * (1. / 12 - u * (1. / 20 - u / 30))));
    return (1 + u) * std::log1p(u) - u;
}

inline const auto kSmallXLogX = [] {
    std::array<double, 1 << 14> values{};
    for (size_t i = 1; i < values.size(); ++i) values[i] = double(i) * std::log(double(i));
    return values;
}();

inline double x_log_x(int64_t x) {
    return size_t(x) < kSmallXLogX.size() ? kSmallXLogX[x] : double(x) * std::log(double(x));
}

// SplitMix64. Each node draws from its own stream, so no draw depends on threads or the order of work.
inline uint64_t scramble(uint64_t state) {
    state += 0x9E3779B97F4A7C15u;
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9u;
    state = (state ^ state >> 27) * 0x94D049BB133111EBu;
    return state ^ state >> 31;
}

}  // namespace cleartree
