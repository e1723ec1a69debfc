// The template core for Python. _core.pyi describes it. Whatever takes time runs without the GIL.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <mutex>

#include "errors.hpp"
#include "templates/density.hpp"
#include "templates/matches.hpp"
#include "templates/reading.hpp"
#include "templates/self_check.hpp"
#include "templates/vectors/choice.hpp"
#include "templates/view.hpp"

namespace nb = nanobind;
using namespace nb::literals;
using namespace ead;
using namespace ead::templates;

namespace {

using Pixels = nb::ndarray<const u8, nb::c_contig, nb::device::cpu>;
using Mask = std::optional<nb::ndarray<const u8, nb::ndim<2>, nb::c_contig, nb::device::cpu>>;
using Sides = std::array<int, 2>;
using Corner = std::array<int, 4>;
using Row = std::tuple<Corner, double, std::string, double, double>;

// A dataclass, or one of its values.
struct Attribute {
    bool is_null() const { return value.is_none(); }
    Attribute operator[](const char* name) const { return {value.attr(name)}; }
    std::vector<Attribute> items() const {
        std::vector<Attribute> listed;
        for (nb::handle item : value) listed.push_back({nb::borrow(item)});
        return listed;
    }
    template <class Value>
    Value as() const {
        return nb::cast<Value>(value);
    }
    Bytes bytes() const {
        const Pixels array = as<Pixels>();
        expect(array.ndim() == 3, "a template's shape is not valid");
        return {{array.data(), array.data() + array.size()},
                {int(array.shape(0)), int(array.shape(1)), int(array.shape(2))}};
    }

    nb::object value;
};

Picture picture_of(const Pixels& array) {
    expect(array.size() && (array.ndim() == 2 || (array.ndim() == 3 && array.shape(2) == 3)),
           "expected a mono or BGR picture");
    const int channels = array.ndim() == 2 ? 1 : 3;
    return {array.data(), int(array.shape(1)), int(array.shape(0)), channels, array.shape(1) * channels};
}

Area area_of(const std::optional<Corner>& box, const Mask& mask) {
    if (!box) return {};
    const auto [x, y, width, height] = *box;
    expect(width > 0 && height > 0 && (!mask || mask->size()), "the area is empty");
    return {x,
            y,
            width,
            height,
            mask ? mask->data() : nullptr,
            mask ? int(mask->shape(1)) : 0,
            mask ? int(mask->shape(0)) : 0};
}

template <class Value>
nb::object as_array(std::vector<Value> values, size_t rows, size_t columns) {
    auto* held = new std::vector<Value>(std::move(values));
    const nb::capsule owner(held, [](void* each) noexcept { delete static_cast<std::vector<Value>*>(each); });
    return nb::cast(nb::ndarray<nb::numpy, Value>(held->data(), {rows, columns}, owner));
}

std::vector<Row> rows_of(const std::vector<Match>& matches) {
    std::vector<Row> rows;
    for (const auto& [box, score, label, angle, scale] : matches)
        rows.emplace_back(Corner{box.x, box.y, box.width, box.height}, score, label, angle, scale);
    return rows;
}

std::vector<Match> matches_of(const std::vector<Row>& rows) {
    std::vector<Match> matches;
    for (const auto& [box, score, label, angle, scale] : rows)
        matches.push_back({{box[0], box[1], box[2], box[3]}, score, label, angle, scale});
    return matches;
}

class Searcher {
public:
    Searcher(nb::object templates, double threshold, int threads, const std::optional<nb::bytes>& kernels,
             const std::string& instructions, const std::optional<std::vector<int>>& kept)
        : templates_(read_templates(Attribute{templates})), threshold_(threshold) {
        Query query = {threshold};
        if (kept) query.kept = *kept;
        expect(
            !templates_.empty() && !query.kept.empty() && *std::min_element(query.kept.begin(), query.kept.end()) > 0,
            "there is nothing to search for");
        const char* image = kernels ? kernels->c_str() : nullptr;
        const nb::gil_scoped_release released;
        for (bool is_exhaustive : {false, true})
            query.is_exhaustive = is_exhaustive, routes_[is_exhaustive] = routes_of(templates_, query);
        engine_ = (image ? open_cuda(templates_, image) : open_cpu(templates_, threads, instructions))();
    }

    nb::tuple find(const Pixels& pixels, Sides source, bool is_alone, const std::optional<Corner>& box,
                   const Mask& mask, bool is_exhaustive) {
        const Picture picture = picture_of(pixels);
        const Area area = area_of(box, mask);
        std::vector<Map> maps;
        const char* fault = nullptr;
        const auto matches = with_engine([&](Engine& engine) {
            check_colour(picture, templates_);
            if (is_alone) fault = fault_of(picture, templates_);
            const auto found = search(engine, picture, routes_[is_exhaustive], area, is_exhaustive ? &maps : nullptr);
            return best_matches(found, threshold_, {picture.width, picture.height}, {source[0], source[1]});
        });
        nb::list arrays;
        for (Map& map : maps) arrays.append(as_array(std::move(map.scores), map.size.height, map.size.width));
        return nb::make_tuple(rows_of(matches), fault ? nb::cast(fault) : nb::object(nb::none()), arrays);
    }

    nb::list candidates(const Pixels& pixels, const std::optional<Corner>& box, const Mask& mask, bool is_exhaustive) {
        const Picture picture = picture_of(pixels);
        const Area area = area_of(box, mask);
        const std::vector<Route>& routes = routes_[is_exhaustive];
        const auto found = with_engine([&](Engine& engine) {
            check_colour(picture, templates_);
            return search(engine, picture, routes, area);
        });
        nb::list tiers;
        auto each = found.begin();
        for (const Route& route : routes) {
            std::vector<int> places;
            std::vector<double> similarities;
            for (; each != found.end() && each->route == &route; ++each) {
                places.insert(places.end(), {each->x, each->y});
                similarities.insert(similarities.end(), each->similarities.begin(), each->similarities.end());
            }
            const size_t count = places.size() / 2;
            tiers.append(nb::make_tuple(as_array(std::move(places), count, 2),
                                        as_array(std::move(similarities), count, route.tier->angles.size())));
        }
        return tiers;
    }

    std::array<double, 3> best_in_probe() {
        const Best best =
            with_engine([&](Engine& engine) { return templates::best_in_probe(templates_[0], engine, false); });
        return {best.similarity, best.x, best.y};
    }

    std::vector<double> probe_differences() {
        return with_engine([&](Engine& engine) {
            std::vector<double> differences;
            for (const Template& each : templates_) differences.push_back(probe_difference(each, engine));
            return differences;
        });
    }

    void check_against_cpu() {
        with_engine([&](Engine& engine) { templates::check_against_cpu(templates_, engine); });
    }

    void check_probes() {
        with_engine([&](Engine& engine) { templates::check_probes(templates_, engine); });
    }

    void close() {
        const nb::gil_scoped_release released;
        const std::lock_guard lock(turn_);
        engine_.reset();
    }

private:
    template <class Work>
    auto with_engine(Work work) -> decltype(work(std::declval<Engine&>())) {
        const nb::gil_scoped_release released;
        const std::lock_guard lock(turn_);
        if (!engine_) fail(EDGE_AD_BACKEND_ERROR, "this Inspector is closed");
        return work(*engine_);
    }

    const std::vector<Template> templates_;
    const double threshold_;
    std::vector<Route> routes_[2];  // from coarse to fine, and exhaustive
    std::mutex turn_;
    std::unique_ptr<Engine> engine_;
};

void translate(const std::exception_ptr& thrown, void*) {
    try {
        std::rethrow_exception(thrown);
    } catch (const Failure& failure) {
        const char* kind = dynamic_cast<const Unavailable*>(&failure) ? "UnavailableError"
                           : failure.status == EDGE_AD_FRAME_ERROR    ? "FrameError"
                                                                      : "BackendError";
        PyErr_SetString(nb::module_::import_("edge_ad_runtime.errors").attr(kind).ptr(), failure.what());
    }
}

}  // namespace

NB_MODULE(_core, module) {
    nb::set_leak_warnings(false);  // An Inspector may well live until the program ends.
    nb::register_exception_translator(translate);
    module.attr("PROBE_TOLERANCE") = PROBE_TOLERANCE;
    module.attr("FAULT_SCORE") = FAULT_SCORE;

    nb::class_<Searcher>(module, "Searcher")
        .def(nb::init<nb::object, double, int, const std::optional<nb::bytes>&, const std::string&,
                      const std::optional<std::vector<int>>&>(),
             "templates"_a, "threshold"_a = 1.0, "threads"_a = 1, "kernels"_a = nb::none(), "instructions"_a = "",
             "kept"_a = nb::none())
        .def("find", &Searcher::find, "picture"_a, "source_wh"_a, "is_alone"_a, "box"_a = nb::none(),
             "mask"_a = nb::none(), "exhaustive"_a = false)
        .def("candidates", &Searcher::candidates, "picture"_a, "box"_a = nb::none(), "mask"_a = nb::none(),
             "exhaustive"_a = false)
        .def("best_in_probe", &Searcher::best_in_probe)
        .def("probe_differences", &Searcher::probe_differences)
        .def("check_against_cpu", &Searcher::check_against_cpu)
        .def("check_probes", &Searcher::check_probes)
        .def("close", &Searcher::close);

    module.def("instruction_sets", instruction_sets);
    module.def("check_templates", [](nb::object templates) { read_templates(Attribute{templates}); });
    module.def("load_kernels", [](const nb::bytes& kernels) { open_cuda({}, kernels.c_str()); });
    module.def("name_regions", [](const std::vector<Row>& regions, const std::vector<Row>& matches) {
        return rows_of(name_regions(matches_of(regions), matches_of(matches)));
    });
    module.def("searched_size", [](Sides source, nb::object given, int width) {
        std::vector<View> views;
        for (const Attribute& each : Attribute{given}.items()) views.push_back(read_view(each));
        const Size size = searched_size({source[0], source[1]}, views, width);
        return std::tuple(size.width, size.height);
    });
    module.def("survey", [](const Pixels& pixels) {
        const Survey found = survey(picture_of(pixels));
        return std::tuple(found.mean, found.deviation, found.neutral);
    });
    module.def("texture", [](const Pixels& pixels, int step) {
        expect(step > 0, "expected a step above 0");
        const Texture found = texture(picture_of(pixels), step);
        return std::tuple(found.focus, found.edges, found.detail, found.flat, found.uniform);
    });
    module.def("to_channel", [](const Pixels& pixels, const std::string& channel) {
        const Picture picture = picture_of(pixels);
        std::vector<u8> values(size_t(picture.width) * picture.height);
        usable_loops()[0]->to_channel(picture.pixels, picture.channels, channel_named(channel), int(values.size()),
                                      values.data());
        return as_array(std::move(values), picture.height, picture.width);
    });
    module.def("tail_length", [](const std::array<u32, 256>& counts, bool bright, double share) {
        return tail_length(counts.data(), bright, share);
    });
}
