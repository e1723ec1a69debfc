// The descent on the CPU: bands of rows, and then batches of candidates, are shared among the threads.
#include <algorithm>
#include <cstring>

#include "../errors.hpp"
#include "density.hpp"
#include "pyramid.hpp"
#include "vectors/choice.hpp"

namespace ead::templates {
namespace {

constexpr int BAND_ROWS = 48;
constexpr size_t BATCH_WORDS = 50'000;  // A batch of candidates compares about so many.

// A bank in the form that `Loops::compare` reads.
class Cut {
public:
    Cut(const Bank& bank, int vector_bytes) : pitch(bank.size.width + 2), vector_bytes_(vector_bytes) {
        for (const Pattern& pattern : bank.patterns) {
            starts_.push_back(int(offsets_.size()));
            int end = 0;
            for_each_pixel(bank, pattern, [&](int offset, u8 value) {
                if (offset >= end) {
                    offsets_.push_back(offset);
                    bytes_.resize(bytes_.size() + 2 * vector_bytes);
                    end = offset + vector_bytes;
                }
                u8* pixel = &bytes_[bytes_.size() - 2 * vector_bytes + (offset - offsets_.back())];
                pixel[0] = value, pixel[vector_bytes] = 0xFF;
            });
        }
        starts_.push_back(int(offsets_.size()));
    }

    Pieces pieces(int pattern) const {
        const int start = starts_[pattern];
        return {&offsets_[start], &bytes_[size_t(2) * vector_bytes_ * start], starts_[pattern + 1] - start};
    }

    // In rising order of their offsets from the canvas's corner.
    template <class Visit>
    void for_each_pixel(const Bank& bank, const Pattern& pattern, Visit visit) const {
        for (int index = 0; index < pattern.words; ++index) {
            const Word& word = bank.words[pattern.first_word + index];
            const int offset = (word.y + bank.size.height / 2) * pitch + word.x + bank.size.width / 2;
            for (int byte = 0; byte < 4; ++byte)
                if (word.mask >> 8 * byte & 1) visit(offset + byte, u8(word.pixels >> 8 * byte));
        }
    }

    const int pitch;

private:
    int vector_bytes_;
    std::vector<int> starts_, offsets_;
    std::vector<u8> bytes_;
};

using Cuts = std::map<const Bank*, Cut>;

// The so many highest ranks that it has seen.
class Leaders {
public:
    explicit Leaders(int count) : ranks_(count) {}

    u64 least() const { return ranks_.back(); }
    void add(u64 rank) {
        if (rank <= least() || std::count(ranks_.begin(), ranks_.end(), rank)) return;
        ranks_.back() = rank;
        std::sort(ranks_.rbegin(), ranks_.rend());
    }

private:
    std::vector<u64> ranks_;
};

void keep_worthy(std::vector<Candidate>& candidates, int kept, int width) {
    Leaders leaders(kept);
    for (const Candidate& each : candidates)
        if (each.prospect != OUTSIDE) leaders.add(rank(each, width));
    const auto is_dropped = [&](const Candidate& each) {
        return each.prospect == OUTSIDE || (each.prospect == WEAK && rank(each, width) < leaders.least());
    };
    candidates.erase(std::remove_if(candidates.begin(), candidates.end(), is_dropped), candidates.end());
}

// The canvas at a place, with a pixel more on every side.
void copy_window(const Plane& plane, Size canvas, int x, int y, u8* window) {
    const int width = canvas.width + 2, left = x - width / 2, top = y - canvas.height / 2 - 1;
    const int before = std::max(-left, 0), after = std::max(left + width - plane.width, 0);
    for (int down = 0; down < canvas.height + 2; ++down, window += width) {
        const u8* row = plane.row(clamped(top + down, plane.height));
        std::memcpy(window + before, row + left + before, width - before - after);
        if (before) std::memset(window, row[0], before);
        if (after) std::memset(window + width - after, row[plane.width - 1], after);
    }
}

class CpuEngine : public Engine {
public:
    CpuEngine(const Loops& loops, std::shared_ptr<const Cuts> cuts, int threads)
        : loops_(loops), cuts_(std::move(cuts)), workers_(threads) {}

    std::vector<Arrival> descend(const Picture& picture, const std::vector<Route>& routes, const Area& area,
                                 std::vector<Map>* maps) override {
        pyramid_.build(picture, routes, loops_, workers_);
        std::vector<std::vector<Candidate>> lists = find_peaks(routes, area, maps);
        std::vector<Arrival> arrivals;
        for (size_t stage = 1;; ++stage) {
            std::vector<Batch> batches;
            for (size_t route = 0; route < routes.size(); ++route)
                if (stage < routes[route].stages.size())
                    add_batches(routes[route], int(route), stage, lists[route], batches);
            if (batches.empty()) return arrivals;
            workers_.run(batches.size(),
                         [&](size_t task) { compare(batches[task], routes[batches[task].route], stage, area); });
            for (Batch& batch : batches)
                std::move(batch.arrivals.begin(), batch.arrivals.end(), std::back_inserter(arrivals));
        }
    }

private:
    struct Band {
        size_t route;
        int top;
        std::vector<Candidate> peaks;
    };

    struct Batch {
        int route;
        Candidate *begin, *end;
        std::vector<Arrival> arrivals;
    };

    std::vector<std::vector<Candidate>> find_peaks(const std::vector<Route>& routes, const Area& area,
                                                   std::vector<Map>* maps) {
        std::vector<Band> bands;
        if (maps) maps->clear();
        for (size_t route = 0; route < routes.size(); ++route) {
            const Plane& plane = pyramid_.plane_of(*routes[route].stages[0].bank);
            for (int top = 0; top < plane.height; top += BAND_ROWS) bands.push_back({route, top, {}});
            if (maps)
                maps->push_back({{plane.width, plane.height}, std::vector<float>(size_t(plane.width) * plane.height)});
        }
        workers_.run(bands.size(), [&](size_t task) {
            Band& band = bands[task];
            scan(band, routes[band.route].stages[0], area, maps ? (*maps)[band.route].scores.data() : nullptr);
        });
        std::vector<std::vector<Candidate>> lists(routes.size());
        for (const Band& band : bands)
            lists[band.route].insert(lists[band.route].end(), band.peaks.begin(), band.peaks.end());
        return lists;
    }

    // Only three rows of scores are held, and only the peaks that may be kept.
    void scan(Band& band, const Stage& stage, const Area& area, float* map) const {
        const Bank& bank = *stage.bank;
        const Plane& plane = pyramid_.plane_of(bank);
        const Words words = {bank.words.data(), bank.patterns.data(), int(bank.patterns.size()), bank.floor};
        const size_t pitch = size_t(plane.width) + MOST_VECTOR_BYTES;
        std::vector<float> recent(3 * pitch);
        const auto row = [&](int y) { return &recent[clamped(y, plane.height) % 3 * pitch]; };
        const auto fill = [&](int y) {
            if (y >= 0 && y < plane.height) loops_.dense(plane.row(y), plane.pitch, plane.width, words, row(y));
        };
        Leaders leaders(stage.kept);
        float least = LEAST_PEAK;
        fill(band.top - 1), fill(band.top);
        for (int y = band.top; y < std::min(band.top + BAND_ROWS, plane.height); ++y) {
            fill(y + 1);
            const float* rows[] = {row(y - 1), row(y), row(y + 1)};
            if (map) std::copy_n(rows[1], plane.width, map + size_t(y) * plane.width);
            for (int x = 0; x < plane.width; ++x) {
                const float score = rows[1][x];
                if (score < least || !is_peak(rows, x, plane.width) || !is_inspected(area, x, y, bank.level)) continue;
                band.peaks.push_back({x, y, score, score >= stage.needed[0] ? MAY_MATCH : WEAK});
                leaders.add(rank(band.peaks.back(), plane.width));
                least = std::max(least, std::min(stage.needed[0], least_score(leaders.least())));
            }
        }
    }

    static bool is_peak(const float* const* rows, int x, int width) {
        const int left = std::max(x - 1, 0), right = std::min(x + 1, width - 1);
        const auto highest = [&](const float* row) { return std::max({row[left], row[x], row[right]}); };
        return std::max({highest(rows[0]), highest(rows[1]), highest(rows[2])}) == rows[1][x];
    }

    void add_batches(const Route& route, int number, size_t stage, std::vector<Candidate>& list,
                     std::vector<Batch>& batches) const {
        const Stage& last = route.stages[stage - 1];
        const Bank& bank = *route.stages[stage].bank;
        keep_worthy(list, last.kept, pyramid_.plane_of(*last.bank).width);
        for (Candidate& each : list) each.x <<= last.bank->level - bank.level, each.y <<= last.bank->level - bank.level;
        const size_t size = BATCH_WORDS / bank.words.size() + 1;
        for (size_t start = 0; start < list.size(); start += size)
            batches.push_back({number, list.data() + start, list.data() + std::min(start + size, list.size()), {}});
    }

    void compare(Batch& batch, const Route& route, size_t stage, const Area& area) const {
        const Bank& bank = *route.stages[stage].bank;
        const Cut& cut = cuts_->at(&bank);
        const Plane& plane = pyramid_.plane_of(bank);
        const int patterns = int(bank.patterns.size());
        std::vector<u8> window(size_t(cut.pitch) * (bank.size.height + 2) + MOST_VECTOR_BYTES);
        std::vector<float> scores(patterns);
        std::vector<int> steps(patterns);
        for (Candidate* each = batch.begin; each != batch.end; ++each) {
            const Candidate start = *each;
            copy_window(plane, bank.size, start.x, start.y, window.data());
            for (int index = 0; index < patterns; ++index)
                steps[index] = loops_.compare(window.data(), cut.pitch, cut.pieces(index), bank.patterns[index],
                                              bank.floor, scores[index]);
            const int best = climb(*each, scores.data(), steps.data(), route.stages[stage].needed.data(), patterns,
                                   plane.width, plane.height, bank.level, area);
            if (stage + 1 < route.stages.size() || each->prospect == OUTSIDE) continue;
            u32 counts[256] = {};
            const u8* corner = &window[(each->y - start.y + 1) * cut.pitch + each->x - start.x + 1];
            cut.for_each_pixel(bank, bank.patterns[best], [&](int offset, u8) { ++counts[corner[offset]]; });
            batch.arrivals.push_back({batch.route, each->x, each->y, density_score(counts, route.tier->tail), scores});
        }
    }

    const Loops& loops_;
    std::shared_ptr<const Cuts> cuts_;
    Pyramid pyramid_;
    Workers workers_;
};

}  // namespace

std::vector<std::string> instruction_sets() {
    std::vector<std::string> names;
    for (const Loops* loops : usable_loops()) names.push_back(loops->name);
    return names;
}

EngineMaker open_cpu(const std::vector<Template>& templates, int threads, const std::string& instructions) {
    for (const Loops* loops : usable_loops()) {
        if (!instructions.empty() && instructions != loops->name) continue;
        const auto cuts = std::make_shared<Cuts>();
        for (const Template& owner : templates)
            for (const Tier& tier : owner.tiers)
                for (const Bank& bank : tier.banks) cuts->try_emplace(&bank, bank, loops->vector_bytes);
        return [=] { return std::make_unique<CpuEngine>(*loops, cuts, threads); };
    }
    fail(EDGE_AD_BACKEND_ERROR, "this processor or this build lacks the instructions ", instructions);
}

}  // namespace ead::templates
