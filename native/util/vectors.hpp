// Running a loop with the widest vector instructions that the processor has. The compiler vectorises one plain
// loop for each set, so they all give the same result. On 64-bit Arm, NEON is part of the portable set.
#pragma once
#include <atomic>
#include <cstddef>

// MinGW does not align the stack for wide vectors, and MSVC cannot compile one function for another set.
#if defined(__x86_64__) && defined(__GNUC__) && !defined(_WIN32) && !defined(CLEARTREE_PORTABLE)
#define CLEARTREE_CHOOSES_VECTORS
#endif

namespace cleartree {

enum class Vectors { kPortable, kAvx2, kAvx512 };

inline Vectors widest_vectors() {
#ifdef CLEARTREE_CHOOSES_VECTORS
    __builtin_cpu_init();
    bool has_avx512 =
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    if (has_avx512) return Vectors::kAvx512;
    if (__builtin_cpu_supports("avx2")) return Vectors::kAvx2;
#endif
    return Vectors::kPortable;
}

// Only tests narrow it.
inline std::atomic<Vectors> vectors_in_use{widest_vectors()};

#ifdef CLEARTREE_CHOOSES_VECTORS
template <class Loop>
__attribute__((target("avx2"), flatten)) void with_avx2(const Loop& loop) {
    loop();
}
template <class Loop>
__attribute__((target("avx512bw,avx512dq,avx512vl"), flatten)) void with_avx512(const Loop& loop) {
    loop();
}
#endif

// All that `loop` calls is compiled three times, so it should be small.
template <class Loop>
void with_widest_vectors(const Loop& loop) {
#ifdef CLEARTREE_CHOOSES_VECTORS
    Vectors vectors = vectors_in_use.load(std::memory_order_relaxed);
    if (vectors == Vectors::kAvx512) return with_avx512(loop);
    if (vectors == Vectors::kAvx2) return with_avx2(loop);
#endif
    loop();
}

constexpr size_t kSumLanes = 8;

// The sum of term(i) below `count`. The order of adding is fixed, and suits vectors of any width.
template <class Term>
double sum_in_lanes(size_t count, const Term& term) {
    double sum = 0;
    size_t i = 0;
    if (count >= kSumLanes) {
        double lanes[kSumLanes] = {};
        for (; i + kSumLanes <= count; i += kSumLanes)
            for (size_t lane = 0; lane < kSumLanes; ++lane) lanes[lane] += term(i + lane);
        for (size_t lane = 0; lane < kSumLanes / 2; ++lane) sum += lanes[lane] + lanes[lane + kSumLanes / 2];
    }
    for (; i < count; ++i) sum += term(i);
    return sum;
}

// Gives work(), whose sums have `count` terms. A few terms are not worth choosing instructions for.
template <class Work>
auto over_lanes(size_t count, const Work& work) {
    if (count < kSumLanes) return work();
    decltype(work()) result{};
    with_widest_vectors([&] { result = work(); });
    return result;
}

}  // namespace cleartree
