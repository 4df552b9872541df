// The exact search of a large node. It scores the cuts between runs of bins, then those between the bins of the runs
// whose bound reaches the best so far, and then looks inside only those bins whose bound still does.
#pragma once
#include <numeric>

#include "split/bins.hpp"
#include "split/level_search.hpp"

namespace cleartree {

// A member of a reopened bin. Its `member.row` holds the bin.
template <class Member>
struct Found {
    double value;
    Member member;
};

// Bins of one column, in one node, whose members are wanted.
struct Reopening {
    int32_t slot, column;
    int64_t zoom;
    double top;  // The column's best estimate so far.
    size_t size = 0;  // How many members they hold. With frequencies it is an estimate.
    std::array<uint32_t, kBins> wanted{};  // For each bin before the zoom, a bit for each of its pieces.

    bool wants(size_t bin) const { return wanted[bin >> zoom] & bit_of(bin); }
    void want(size_t bin) { wanted[bin >> zoom] |= bit_of(bin); }
    uint32_t bit_of(size_t bin) const { return uint32_t(1) << (bin & ((size_t(1) << zoom) - 1)); }
};

// What a thread keeps from one sweep to the next.
template <class Member>
struct alignas(64) SweepSpace {
    std::vector<Found<Member>> by_bin;
    Sorter<Found<Member>> sorter;
};

template <BinnedScorer AnyScorer>
class BinSearch {
  public:
    using Lane = typename AnyScorer::Lane;
    using Member = typename AnyScorer::Member;
    using Piece = std::vector<Found<Member>>;

    BinSearch(const Bins& bins, const Lane* histogram, Shortlist<AnyScorer>& shortlist)
        : bins_(bins),
          histogram_(histogram),
          shortlist_(shortlist),
          scorer_(shortlist.scorer),
          zoom_(shortlist.node.zoom) {}

    // Shortlists the cuts between bins, and asks for bins to be reopened in lots of about `most_members`.
    void scan(std::span<const int32_t> columns, int32_t slot, size_t most_members, std::vector<Reopening>& requests) {
        LevelSearch<AnyScorer> level_search(shortlist_);
        std::vector<Outline> outlines;
        size_t runs = 0;
        for (int32_t column : columns) {
            if (shortlist_.rules.unordered(column)) {
                search_levels(column, level_search);
            } else {
                outlines.push_back({column, runs});
                runs += runs_in(column);
            }
        }
        run_sums_.reset(new Lane[runs * scorer_.lanes()]);
        promising_.assign(runs, false);
        Shortlist<AnyScorer> rough = shortlist_.fork();  // Each column may raise a floor only once.
        for (Outline& outline : outlines) {
            sum_runs(outline);
            outline.top = top_between_runs(outline, rough.floor());
            rough.raise_floor(outline.top);
        }
        for (Outline& outline : outlines) {
            if (mark_promising(outline, std::max(rough.floor(outline.top), shortlist_.floor()))) raise_top(outline);
            shortlist_.raise_floor(outline.top);
        }
        std::vector<uint8_t> wanted;
        for (const Outline& outline : outlines) {
            add_between_bins(outline, wanted);
            if (!wanted.empty()) request(wanted, {slot, outline.column, zoom_, outline.top}, most_members, requests);
        }
    }

    // Sweeps the members of reopened bins, given in any order and any number of pieces. Cuts go to this
    // search's shortlist, and the values beside cuts between bins go to `between`.
    void sweep(const Reopening& reopened, std::span<const Piece> pieces, std::span<Candidate> between,
               SweepSpace<Member>& space) {
        const int32_t column = reopened.column;
        std::vector<uint32_t> ends = group_by_bin(column, pieces, space.by_bin);
        top_ = reopened.top;
        walk(at(column, 0), bins_.count(column, zoom_),
             [&](size_t bin, bool missing_left, size_t position, const Cut<AnyScorer>& before) {
                 if (ends[bin] == ends[bin - 1]) return;
                 std::span found(space.by_bin.data() + ends[bin - 1], space.by_bin.data() + ends[bin]);
                 if (!missing_left) {
                     space.sorter(found);
                     for (Candidate& cut : between) {
                         if (cut.column == column && cut.low_bin == int(bin)) cut.low = found.back().value;
                         if (cut.column == column && cut.high_bin == int(bin)) cut.high = found.front().value;
                     }
                 }
                 sweep_bin({column, position, missing_left, has_missing(column)}, before, found);
             });
    }

  private:
    static constexpr size_t kRun = 8;  // Bins.

    // An ordered column, seen a run of bins at a time. Its run 0 is the bin of missing values.
    struct Outline {
        int32_t column;
        size_t first_run;
        double top = 0;  // The best estimate among its allowed cuts so far, or a floor that was above it.
        bool promising = false;
    };

    size_t runs_in(int32_t column) const { return 1 + (bins_.count(column, zoom_) - 1 + kRun - 1) / kRun; }
    Lane* run_at(const Outline& outline, size_t run) const {
        return run_sums_.get() + (outline.first_run + run) * scorer_.lanes();
    }
    static size_t first_bin_of(size_t run) { return 1 + (run - 1) * kRun; }
    size_t end_of(int32_t column, size_t run) const {
        return std::min(first_bin_of(run) + kRun, bins_.count(column, zoom_));
    }
    const Lane* at(int32_t column, size_t bin) const {
        return histogram_ + (bins_.start(column, zoom_) + bin) * scorer_.lanes();
    }
    bool has_missing(int32_t column) const { return scorer_.rows(at(column, 0)) > 0; }

    // A counting sort. Gives where each bin ends.
    std::vector<uint32_t> group_by_bin(int32_t column, std::span<const Piece> pieces, Piece& out) const {
        std::vector<uint32_t> next(bins_.count(column, zoom_) + 1);
        for (const Piece& piece : pieces)
            for (const auto& found : piece) ++next[found.member.row + 1];
        std::partial_sum(next.begin(), next.end(), next.begin());
        if (out.size() < next.back()) out.resize(next.back());
        for (const Piece& piece : pieces)
            for (const auto& found : piece) out[next[found.member.row]++] = found;
        return next;
    }

    // Visits each bin from `bin` to `end` that has rows, with the cut just before it. `sums` are those of the first.
    template <class Visit>
    INLINED void step(const Lane* sums, size_t bin, size_t end, bool missing_left, size_t position,
                      Cut<AnyScorer>& before, Visit&& visit) const {
        for (; bin < end; ++bin) {
            if (int64_t rows = scorer_.rows(sums)) {
                visit(bin, missing_left, position, before);
                before.add(sums);
                position += rows;
            }
            sums += scorer_.lanes();
        }
    }

    // Steps through a column's bins or runs, which follow the sums of its missing values: first with those on the
    // right and then, if there are any, on the left.
    template <class Visit>
    INLINED void walk(const Lane* missing, size_t count, Visit&& visit) const {
        const int passes = scorer_.rows(missing) ? 2 : 1;
        Cut<AnyScorer> before(scorer_);
        for (int pass = 0; pass < passes; ++pass) {
            const bool missing_left = pass;
            before.restart(missing_left ? missing : nullptr);
            step(missing + scorer_.lanes(), 1, count, missing_left, 0, before, visit);
        }
    }

    template <class Visit>
    INLINED void walk_runs(const Outline& outline, Visit&& visit) const {
        walk(run_at(outline, 0), runs_in(outline.column), visit);
    }

    template <class Visit>
    INLINED void walk_promising_bins(const Outline& outline, Visit&& visit) const {
        Cut<AnyScorer> before(scorer_);
        walk_runs(outline, [&](size_t run, bool missing_left, size_t position, const Cut<AnyScorer>& cut) INLINED {
            if (!promising_[outline.first_run + run]) return;
            const size_t first = first_bin_of(run);
            before.restart(cut.sums());
            step(at(outline.column, first), first, end_of(outline.column, run), missing_left, position, before, visit);
        });
    }

    void sum_runs(const Outline& outline) {
        const size_t lanes = scorer_.lanes(), runs = runs_in(outline.column);
        std::copy_n(at(outline.column, 0), lanes, run_at(outline, 0));
        const Lane* bin = at(outline.column, 1);
        const Lane* column_end = at(outline.column, bins_.count(outline.column, zoom_));
        Cut<AnyScorer> sum(scorer_);
        for (size_t run = 1; run < runs; ++run) {
            const Lane* end = run + 1 < runs ? bin + kRun * lanes : column_end;
            sum.restart();
            for (; bin != end; bin += lanes) sum.add(bin);
            std::copy_n(sum.sums(), lanes, run_at(outline, run));
        }
    }

    // The cut that leaves only the missing values on the right, if there is one.
    OUT_OF_LINE std::optional<Cut<AnyScorer>> missing_alone(int32_t column) const {
        if (!has_missing(column) || scorer_.rows(at(column, 0)) == shortlist_.node.summary.rows) return {};
        Cut<AnyScorer> cut(scorer_);
        cut.restart(scorer_.total());
        cut.remove(at(column, 0));
        if (!shortlist_.allows(column, cut)) return {};
        return cut;
    }

    OUT_OF_LINE bool allows(int32_t column, Handed<Cut<AnyScorer>> cut) const { return shortlist_.allows(column, cut); }

    // A visit that raises `top` to the estimate of each allowed cut.
    auto raising(int32_t column, double& top) const {
        return [this, column, &top](size_t, bool, size_t position, const Cut<AnyScorer>& cut) INLINED {
            if (!position) return;
            double estimate = cut.estimate(top);
            if (estimate > top) [[unlikely]]
                top = allows(column, cut) ? estimate : top;
        };
    }

    double top_between_runs(const Outline& outline, double top) const {
        walk_runs(outline, raising(outline.column, top));
        auto alone = missing_alone(outline.column);
        return alone ? std::max(top, alone->estimate(top)) : top;
    }

    // Marks the runs whose bound reaches the floor, and gives whether there are any.
    bool mark_promising(Outline& outline, double floor) {
        const double reach = floor - scorer_.slack;
        walk_runs(outline, [&](size_t run, bool, size_t, const Cut<AnyScorer>& cut) INLINED {
            if (scorer_.bound(cut.sums(), run_at(outline, run), reach) < reach) return;
            promising_[outline.first_run + run] = true;
            outline.promising = true;
        });
        return outline.promising;
    }

    void raise_top(Outline& outline) const {
        double top = std::max(outline.top, shortlist_.floor());
        walk_promising_bins(outline, raising(outline.column, top));
        outline.top = top;
    }

    // Marks the bins to reopen, or leaves `wanted` empty. A candidate's two neighbours always are, unless their one
    // value is known, because the cut is a corner of both their bounds.
    void add_between_bins(const Outline& outline, std::vector<uint8_t>& wanted) {
        const int32_t column = outline.column;
        const double floor = shortlist_.floor(outline.top);
        const double reach = floor - scorer_.slack;
        auto visit = [&](size_t bin, bool missing_left, size_t position, const Cut<AnyScorer>& cut) INLINED {
            if (scorer_.bound(cut.sums(), at(column, bin), reach) >= reach)
                look_closer({column, position, missing_left}, bin, cut, floor, wanted);
        };
        wanted.clear();
        if (outline.promising) walk_promising_bins(outline, visit);
        auto alone = missing_alone(column);
        if (alone && alone->estimate(floor) >= floor)
            shortlist_.add({column, size_t(scorer_.rows(alone->sums())), false, true}, *alone);
    }

    // Asks for the wanted bins of one column, in copies of an empty request.
    OUT_OF_LINE void request(std::span<const uint8_t> wanted, const Reopening& empty, size_t most_members,
                             std::vector<Reopening>& requests) const {
        const double members_per_row = double(shortlist_.node.size) / double(shortlist_.node.summary.rows);
        const size_t earlier = requests.size();
        for (size_t bin = 1; bin < wanted.size(); ++bin) {
            if (!wanted[bin]) continue;
            if (requests.size() == earlier || requests.back().size >= most_members) requests.push_back(empty);
            requests.back().want(bin);
            requests.back().size += size_t(std::ceil(double(scorer_.rows(at(empty.column, bin))) * members_per_row));
        }
    }

    // `cut` lies just before `bin`, whose bound reaches the floor.
    OUT_OF_LINE void look_closer(Candidate candidate, size_t bin, Handed<Cut<AnyScorer>> cut, double floor,
                                 std::vector<uint8_t>& wanted) {
        const int32_t column = candidate.column;
        auto reopen = [&](size_t which) {
            if (bins_.single(column, which >> zoom_)) return;
            wanted.resize(bins_.count(column, zoom_));
            wanted[which] = true;
        };
        int64_t before = scorer_.rows(cut.sums());
        int64_t most_left = before + scorer_.rows(at(column, bin)), most_right = shortlist_.node.summary.rows - before;
        if (std::min(most_left, most_right) < shortlist_.rules.min_leaf) return;
        reopen(bin);
        if (!candidate.position || cut.estimate(floor) < floor || !shortlist_.allows(column, cut)) return;
        size_t low_bin = bin - 1;
        while (!scorer_.rows(at(column, low_bin))) --low_bin;
        reopen(low_bin);
        candidate.saw_missing = has_missing(column);
        candidate.low_bin = int(low_bin);
        candidate.high_bin = int(bin);
        candidate.low = bins_.top(column, low_bin >> zoom_);
        candidate.high = bins_.top(column, bin >> zoom_);
        shortlist_.add(candidate, cut);
    }

    // Finds the best estimate first, so that only the cuts near it have their gain worked out.
    void sweep_bin(Candidate first, const Cut<AnyScorer>& before, std::span<const Found<Member>> found) {
        typename AnyScorer::Sweep cut(scorer_);
        auto each_cut = [&](auto&& visit) {
            cut.restart(before.sums());
            for (size_t i = 0; i + 1 < found.size(); ++i) {
                cut.add(found[i].member);
                if (found[i].value != found[i + 1].value) visit(i);
            }
        };
        double floor = shortlist_.floor(top_);
        double top = floor;
        each_cut([&](size_t) {
            double estimate = cut.estimate(top);
            if (estimate > top && shortlist_.allows(first.column, cut)) [[unlikely]]
                top = estimate;
        });
        if (top == floor) return;
        top_ = std::max(top_, top);
        floor = shortlist_.floor(top_);
        each_cut([&](size_t i) {
            if (cut.estimate(floor) < floor || !shortlist_.allows(first.column, cut)) return;
            Candidate candidate = first;
            candidate.position += i + 1;
            candidate.low = found[i].value;
            candidate.high = found[i + 1].value;
            shortlist_.add(candidate, cut);
        });
    }

    void search_levels(int32_t column, LevelSearch<AnyScorer>& search) const {
        search.levels.clear();
        for (size_t bin = 0; bin < bins_.count(column); ++bin)
            if (scorer_.rows(at(column, bin))) search.levels.add(int32_t(bin) - 1, at(column, bin));
        search.run(column);
    }

    const Bins& bins_;
    const Lane* histogram_;
    Shortlist<AnyScorer>& shortlist_;
    const AnyScorer& scorer_;
    const int zoom_;
    double top_ = 0;
    std::unique_ptr<Lane[]> run_sums_;
    std::vector<uint8_t> promising_;  // For each run.
};

}  // namespace cleartree
