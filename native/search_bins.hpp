// The exact search of a large node: score the cuts between bins, then look inside only those bins whose
// bound reaches the best of them.
#pragma once
#include "bins.hpp"
#include "search_levels.hpp"

namespace cleartree {

// A row of a reopened bin. Its `member.row` holds the bin.
template <class Row>
struct Found {
    double value;
    Row member;
};

// Bins of one column, in one node, whose rows are wanted.
struct Reopening {
    int32_t slot, column;
    int64_t zoom;
    double top;  // The column's best estimate so far.
    size_t rows = 0;
    std::array<uint32_t, kBins> wanted{};  // For each bin before the zoom, a bit for each of its pieces.

    bool wants(size_t bin) const { return wanted[bin >> zoom] >> (bin & ((1 << zoom) - 1)) & 1; }
    void want(size_t bin) { wanted[bin >> zoom] |= uint32_t(1) << (bin & ((1 << zoom) - 1)); }
};

template <class Scorer>
class BinSearch {
  public:
    using Lane = typename Scorer::Lane;
    using Rows = std::vector<Found<typename Scorer::Row>>;

    BinSearch(const Bins& bins, const Lane* histogram, Contest<Scorer>& contest)
        : bins_(bins), histogram_(histogram), contest_(contest), scorer_(contest.scorer), zoom_(contest.node.zoom) {}

    // Enters the cuts between bins, and lists bins to reopen in pieces of about `most_rows`.
    void scan(std::span<const int32_t> columns, int32_t slot, size_t most_rows, std::vector<Reopening>& reopen) {
        LevelSearch<Scorer> level_search(contest_);
        std::vector<double> tops(columns.size(), -kInfinity);
        std::vector<size_t> wanted;
        for (size_t i = 0; i < columns.size(); ++i) {
            if (contest_.rules.unordered(columns[i]))
                search_levels(columns[i], level_search);
            else
                contest_.raise_floor(tops[i] = top_between_bins(columns[i]));
        }
        for (size_t i = 0; i < columns.size(); ++i) {
            if (contest_.rules.unordered(columns[i])) continue;
            enter_between_bins(columns[i], contest_.floor(tops[i]), wanted);
            for (size_t bin : wanted) {
                if (bin == wanted[0] || reopen.back().rows >= most_rows)
                    reopen.push_back({slot, columns[i], zoom_, tops[i]});
                reopen.back().want(bin), reopen.back().rows += scorer_.rows(at(columns[i], bin));
            }
        }
    }

    // Sweeps the rows of reopened bins, given in any order and any number of pieces. Cuts go to this
    // search's contest, and the values beside cuts between bins go to `between`.
    void sweep(const Reopening& reopened, std::span<const Rows> pieces, std::span<Candidate> between, Rows& scratch,
               Sorter<typename Rows::value_type>& sorter) {
        int32_t column = reopened.column;
        std::vector<size_t> next(bins_.count(column, zoom_));
        for (size_t bin = 1, start = 0; bin < next.size(); ++bin)
            if (reopened.wants(bin)) next[bin] = start, start += scorer_.rows(at(column, bin));
        if (scratch.size() < reopened.rows) scratch.resize(reopened.rows);
        for (const Rows& piece : pieces)
            for (const auto& found : piece) scratch[next[found.member.row]++] = found;

        top_ = reopened.top;
        walk(column, [&](size_t bin, bool missing_left, size_t position, const Cut<Scorer>& before) {
            if (!reopened.wants(bin)) return;
            auto count = size_t(scorer_.rows(at(column, bin)));
            std::span rows(scratch.data() + next[bin] - count, count);
            if (!missing_left) {
                sorter(rows);
                for (Candidate& cut : between) {
                    if (cut.column == column && cut.low_bin == int(bin)) cut.low = rows.back().value;
                    if (cut.column == column && cut.high_bin == int(bin)) cut.high = rows.front().value;
                }
            }
            sweep_bin({column, position, missing_left, has_missing(column)}, before, rows);
        });
    }

  private:
    const Lane* at(int32_t column, size_t bin) const {
        return histogram_ + (bins_.start(column, zoom_) + bin) * scorer_.lanes();
    }
    bool has_missing(int32_t column) const { return scorer_.rows(at(column, 0)) > 0; }

    // Visits each bin that has rows, with the cut just before it: first with missing values on the right,
    // then, if there are any, on the left.
    template <class Visit>
    [[gnu::always_inline]] void walk(int32_t column, Visit&& visit) const {
        Cut<Scorer> before(scorer_);
        for (bool missing_left : {false, true}) {
            if (missing_left && !has_missing(column)) break;
            before.restart(missing_left ? at(column, 0) : nullptr);
            const Lane* sums = at(column, 1);
            for (size_t bin = 1, position = 0, end = bins_.count(column, zoom_); bin < end;
                 ++bin, sums += scorer_.lanes()) {
                int64_t rows = scorer_.rows(sums);
                if (!rows) continue;
                visit(bin, missing_left, position, before);
                before.add(sums), position += rows;
            }
        }
    }

    // The cut that leaves only the missing values on the right, if there is one.
    std::optional<Cut<Scorer>> missing_alone(int32_t column) const {
        if (!has_missing(column) || scorer_.rows(at(column, 0)) == contest_.node.summary.rows) return {};
        Cut<Scorer> cut(scorer_);
        cut.restart(scorer_.total()), cut.remove(at(column, 0));
        return contest_.allows(column, cut) ? std::optional(cut) : std::nullopt;
    }

    double top_between_bins(int32_t column) const {
        double top = contest_.floor();
        auto allows = [&](Handed<Cut<Scorer>> cut) { return contest_.allows(column, cut); };
        walk(column, [&](size_t, bool, size_t position, const Cut<Scorer>& cut) {
            if (!position) return;
            double estimate = cut.estimate(top);
            if (estimate > top) [[unlikely]]
                top = allows(cut) ? estimate : top;
        });
        auto alone = missing_alone(column);
        return alone ? std::max(top, alone->estimate(top)) : top;
    }

    // Lists the bins to reopen, ascending. A contender's two neighbours always are, unless their one value is
    // known, because the cut is a corner of both their bounds.
    void enter_between_bins(int32_t column, double floor, std::vector<size_t>& wanted) {
        wanted.clear();
        size_t previous = 0;
        walk(column, [&, reach = floor - scorer_.slack](size_t bin, bool missing_left, size_t position,
                                                        const Cut<Scorer>& cut) __attribute__((always_inline)) {
            if (scorer_.bound(cut.sums(), at(column, bin), reach) >= reach) [[unlikely]]
                look_closer({column, position, missing_left}, previous, bin, cut, floor, wanted);
            previous = bin;
        });
        if (auto alone = missing_alone(column); alone && alone->estimate(floor) >= floor)
            contest_.enter({column, size_t(scorer_.rows(alone->sums())), false, true}, *alone);
        std::sort(wanted.begin(), wanted.end());
        wanted.erase(std::unique(wanted.begin(), wanted.end()), wanted.end());
    }

    // `cut` lies between `low_bin` and `bin`, whose bound reaches the floor.
    [[gnu::noinline]] void look_closer(Candidate entrant, size_t low_bin, size_t bin, Handed<Cut<Scorer>> cut,
                                       double floor, std::vector<size_t>& wanted) {
        int32_t column = entrant.column;
        int64_t rows = scorer_.rows(cut.sums()), least = contest_.rules.min_leaf;
        if (rows + scorer_.rows(at(column, bin)) < least || contest_.node.summary.rows - rows < least) return;
        if (!bins_.single(column, bin >> zoom_)) wanted.push_back(bin);
        if (!entrant.position || cut.estimate(floor) < floor || !contest_.allows(column, cut)) return;
        if (!bins_.single(column, low_bin >> zoom_)) wanted.push_back(low_bin);
        entrant.saw_missing = has_missing(column), entrant.low_bin = int(low_bin), entrant.high_bin = int(bin);
        entrant.low = bins_.top(column, low_bin >> zoom_), entrant.high = bins_.top(column, bin >> zoom_);
        contest_.enter(entrant, cut);
    }

    // Finds the best estimate first, so that only the cuts near it have their gain worked out.
    template <class Span>
    void sweep_bin(Candidate first, const Cut<Scorer>& before, Span rows) {
        typename Scorer::Sweep cut(scorer_);
        auto each_cut = [&](auto&& visit) {
            cut.restart(before.sums());
            for (size_t i = 0; i + 1 < rows.size(); ++i) {
                cut.add(rows[i].member);
                if (rows[i].value != rows[i + 1].value) visit(i);
            }
        };
        double floor = contest_.floor(top_), top = floor;
        each_cut([&](size_t) {
            double estimate = cut.estimate(top);
            if (estimate > top && contest_.allows(first.column, cut)) [[unlikely]]
                top = estimate;
        });
        if (top == floor) return;
        floor = contest_.floor(top_ = std::max(top_, top));
        each_cut([&](size_t i) {
            if (cut.estimate(floor) < floor || !contest_.allows(first.column, cut)) return;
            Candidate entrant = first;
            entrant.position += i + 1, entrant.low = rows[i].value, entrant.high = rows[i + 1].value;
            contest_.enter(entrant, cut);
        });
    }

    void search_levels(int32_t column, LevelSearch<Scorer>& search) const {
        search.levels.clear();
        for (size_t bin = 0; bin < bins_.count(column); ++bin)
            if (scorer_.rows(at(column, bin)))
                std::copy_n(at(column, bin), scorer_.lanes(), search.levels.open(int32_t(bin) - 1));
        search.run(column);
    }

    const Bins& bins_;
    const Lane* histogram_;
    Contest<Scorer>& contest_;
    const Scorer& scorer_;
    const int zoom_;
    double top_ = 0;
};

}  // namespace cleartree
