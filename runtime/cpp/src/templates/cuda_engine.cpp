// The descent on a GPU: the frame goes up, every stage is launched, and the host waits once.
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "../errors.hpp"
#include "cuda_driver.hpp"
#include "density.hpp"
#include "engine.hpp"
#include "kernels.h"

namespace ead::templates {
namespace {

constexpr size_t UPLOAD_BYTES = 400'000;  // One piece travels while the next is copied to pinned memory.
constexpr u32 FIRST_REPORTS = 256;
constexpr int PIXELS_A_PEAK = 8;  // Plateaus have more peaks, and then room is made for all.

size_t blocks_for(size_t threads) { return (threads + gpu::THREADS - 1) / gpu::THREADS; }

int whole_words(int bytes) { return (bytes + 3) / 4 * 4; }

// Every bank's words and patterns.
struct Uploaded {
    Uploaded(const std::vector<Template>& templates, const void* kernels)
        : memory(std::make_shared<CudaContext>(kernels)) {
        const CudaContext::Scope scope(*memory.context);
        for (const Template& owner : templates)
            for (const Tier& tier : owner.tiers) {
                add(tier.probes);
                for (const Bank& bank : tier.banks) add(bank);
            }
        memory.wait();
    }

    void add(const Bank& bank) {
        const std::string name = std::to_string(banks.size());
        banks[&bank] = {copy("words" + name, bank.words), copy("patterns" + name, bank.patterns)};
    }

    template <class Value>
    const Value* copy(const std::string& name, const std::vector<Value>& values) {
        Value* address = memory.on_device<Value>(name, values.size());
        memory.upload(address, values.data(), values.size() * sizeof(Value));
        return address;
    }

    CudaStream memory;
    std::map<const Bank*, std::pair<const Word*, const Pattern*>> banks;
};

class CudaEngine : public Engine {
public:
    explicit CudaEngine(std::shared_ptr<const Uploaded> uploaded)
        : uploaded_(std::move(uploaded)), stream_(uploaded_->memory.context) {}

    std::vector<Arrival> descend(const Picture& picture, const std::vector<Route>& routes, const Area& area,
                                 std::vector<Map>* maps) override {
        const CudaContext::Scope scope(*stream_.context);
        build_pyramid(picture, routes);
        const Area on_device = upload(area);
        while (!try_stages(routes, on_device)) continue;
        if (maps) download_maps(routes.size(), *maps);
        std::vector<Arrival> arrivals;
        for (const gpu::Report* each = reports_; each < reports_ + reported_; ++each) {
            const Tier& tier = *routes.at(each->route).tier;
            arrivals.push_back({each->route,
                                each->x,
                                each->y,
                                density_score(each->counts, tier.tail),
                                {each->scores, each->scores + tier.angles.size()}});
        }
        return arrivals;
    }

private:
    u8* upload(const Picture& picture) {
        const size_t row_bytes = size_t(picture.width) * picture.channels, bytes = row_bytes * picture.height;
        u8 *staged = stream_.pinned<u8>("frame", bytes), *frame = stream_.on_device<u8>("frame", bytes);
        size_t sent = 0;
        for (int y = 0; y < picture.height; ++y) {
            std::memcpy(staged + y * row_bytes, picture.row(y), row_bytes);
            const size_t copied = (y + 1) * row_bytes;
            if (copied - sent < UPLOAD_BYTES && copied < bytes) continue;
            stream_.upload(frame + sent, staged + sent, copied - sent);
            sent = copied;
        }
        return frame;
    }

    Area upload(Area area) {
        if (area.mask) area.mask = staged_copy("area", area.mask, size_t(area.mask_width) * area.mask_height);
        return area;
    }

    template <class Value>
    const Value* staged_copy(const std::string& name, const Value* values, size_t count) {
        Value *staged = stream_.pinned<Value>(name, count), *address = stream_.on_device<Value>(name, count);
        std::copy_n(values, count, staged);
        stream_.upload(address, staged, count * sizeof(Value));
        return address;
    }

    void build_pyramid(const Picture& picture, const std::vector<Route>& routes) {
        u8* frame = upload(picture);
        gpu::Plane finer = {};
        for (const auto& [key, reach] : plane_reaches(routes, SIZE_MAX)) {
            const auto [channel, level] = key;
            if (level == 0) finer = channel_of(frame, picture, channel);
            const int width = level_side(picture.width, level), height = level_side(picture.height, level);
            const int border = whole_words(reach + gpu::SPARE_BORDER), pitch = whole_words(width) + 2 * border;
            const size_t bytes = size_t(pitch) * (height + 2 * border);
            u8* start = stream_.on_device<u8>("plane" + std::to_string(level * CHANNELS + channel), bytes);
            const gpu::Plane plane = {start + size_t(border) * pitch + border, pitch, width, height, border};
            stream_.launch("smooth", blocks_for(bytes), 1, gpu::THREADS, finer, level ? 2 : 1, plane);
            finer = planes_[key] = plane;
        }
    }

    gpu::Plane channel_of(u8* frame, const Picture& picture, Channel channel) {
        gpu::Plane plane = {frame, picture.width, picture.width, picture.height, 0};
        if (picture.channels == 1 && channel == GREY) return plane;
        const int pixels = picture.width * picture.height;
        plane.origin = stream_.on_device<u8>("channel", pixels);
        stream_.launch("to_channel", blocks_for(pixels), 1, gpu::THREADS, frame, picture.channels, channel, pixels,
                       plane.origin);
        return plane;
    }

    // Stage after stage, each with a job for every route. `counts` has one for each, and then the reports'.
    void plan(const std::vector<Route>& routes, size_t stages, u32* counts) {
        std::vector<float> needed;
        for (const Route& route : routes)
            for (const Stage& stage : route.stages)
                needed.insert(needed.end(), stage.needed.begin(), stage.needed.end());
        const float* next_needed = staged_copy("needed", needed.data(), needed.size());
        jobs_.assign(stages * routes.size(), {});
        for (size_t route = 0; route < routes.size(); ++route) {
            const std::vector<Stage>& own = routes[route].stages;
            const gpu::Plane& first = planes_.at({own[0].bank->channel, own[0].bank->level});
            const u32 pixels = u32(first.width) * first.height, capacity = pixels / pixels_a_peak_ + 1;
            float* scores = stream_.on_device<float>("scores" + std::to_string(route), pixels);
            Candidate* lists = stream_.on_device<Candidate>("lists" + std::to_string(route), size_t(2) * capacity);
            for (size_t stage = 0; stage < own.size(); ++stage) {
                const Bank& bank = *own[stage].bank;
                const auto [words, patterns] = uploaded_->banks.at(&bank);
                const size_t number = stage * routes.size() + route;
                jobs_[number] = {planes_.at({bank.channel, bank.level}),
                                 words,
                                 patterns,
                                 int(bank.patterns.size()),
                                 bank.level,
                                 bank.floor,
                                 own[stage].kept,
                                 next_needed,
                                 scores,
                                 lists + stage % 2 * capacity,
                                 counts + number,
                                 capacity,
                                 stage + 1 == own.size()};
                next_needed += own[stage].needed.size();
            }
        }
    }

    // False if a list ran out of room. The next try then has more.
    bool try_stages(const std::vector<Route>& routes, const Area& area) {
        size_t stages = 0, quads = 0;
        for (const Route& route : routes) stages = std::max(stages, route.stages.size());
        const size_t rows = routes.size(), total = stages * rows;
        u32 *counts = stream_.on_device<u32>("counts", total + 1), *fetched = stream_.pinned<u32>("counts", total + 1);
        reports_ = stream_.pinned<gpu::Report>("reports", most_reports_);
        plan(routes, stages, counts);
        for (size_t route = 0; route < rows; ++route)
            quads = std::max(quads, size_t(jobs_[route].plane.width + 3) / 4 * jobs_[route].plane.height);
        const gpu::Job* jobs = staged_copy("jobs", jobs_.data(), total);
        stream_.clear(counts, (total + 1) * sizeof(u32));
        stream_.launch("dense_ncc", blocks_for(quads), rows, gpu::THREADS, jobs);
        stream_.launch("find_peaks", blocks_for(4 * quads), rows, gpu::THREADS, jobs, area);
        for (size_t stage = 1; stage < stages; ++stage, jobs += rows) {
            stream_.launch("keep_worthy", 1, rows, gpu::GROUP_THREADS, jobs, jobs + rows);
            stream_.launch("compare", stream_.context->multiprocessors, rows, gpu::GROUP_THREADS, jobs + rows, area,
                           gpu::Reports{reports_, counts + total, most_reports_});
        }
        stream_.download(fetched, counts, (total + 1) * sizeof(u32));
        stream_.wait();
        reported_ = fetched[total];
        for (size_t route = 0; route < rows; ++route)
            if (fetched[route] > jobs_[route].capacity) {
                if (std::exchange(pixels_a_peak_, 1) == 1)
                    fail(EDGE_AD_BACKEND_ERROR, "the GPU found more peaks than pixels");
                return false;
            }
        if (reported_ <= most_reports_) return true;
        most_reports_ = reported_ + reported_ / 2;
        return false;
    }

    void download_maps(size_t routes, std::vector<Map>& maps) {
        maps.resize(routes);
        for (size_t route = 0; route < routes; ++route) {
            const gpu::Plane& plane = jobs_[route].plane;
            maps[route] = {{plane.width, plane.height}, std::vector<float>(size_t(plane.width) * plane.height)};
            stream_.download(maps[route].scores.data(), jobs_[route].scores, maps[route].scores.size() * sizeof(float));
        }
        stream_.wait();
    }

    std::shared_ptr<const Uploaded> uploaded_;
    CudaStream stream_;
    std::map<std::pair<Channel, int>, gpu::Plane> planes_;
    std::vector<gpu::Job> jobs_;
    gpu::Report* reports_ = nullptr;
    u32 reported_ = 0, most_reports_ = FIRST_REPORTS, pixels_a_peak_ = PIXELS_A_PEAK;
};

}  // namespace

EngineMaker open_cuda(const std::vector<Template>& templates, const void* kernels) {
    return [uploaded = std::make_shared<const Uploaded>(templates, kernels)] {
        return std::make_unique<CudaEngine>(uploaded);
    };
}

}  // namespace ead::templates
