#include "preparation.hpp"

#include "limits.hpp"

namespace ead {
namespace {

constexpr double MOST_SCALED_PER_TILE = 24;
const cv::Size CONTRAST_BLUR(15, 15);

}  // namespace

Preparation::Preparation(const Field& given)
    : bits(given["bits"].whole(8, 16)),
      tile(given["tile_wh"].size(MAX_TILE_SIDE, MAX_TILE_PIXELS)),
      frame_(given["frame_wh"].size(MAX_FRAME_PIXELS, MAX_FRAME_PIXELS)),
      scaled_(given["scaled_wh"].size(4 * MAX_TILE_SIDE, MOST_SCALED_PER_TILE * tile.area())),
      aspect_range_(given["aspect_range"].range(1e-30, 1e30)),
      blank_contrast_(given["blank_contrast"].positive()),
      is_mirrored_(given.has("mirrored") && given["mirrored"].flag()),
      quick_resize_(given.has("quick_resize") && given["quick_resize"].flag()) {
    expect(tile.width % BLOCK_SIDE == 0 && tile.height % BLOCK_SIDE == 0, "the tile's sides are not multiples of 16");
    expect(!is_mirrored_ || (scaled_.width <= tile.width && scaled_.height <= tile.height),
           "a mirrored frame must fit on the tile");
    if (given.has("crop")) crop_ = cv::Vec4d(given["crop"].numbers(0, 1, 4, 4).data());
    expect(crop_[0] < crop_[2] && crop_[1] < crop_[3], "the crop is empty");
    if (given.has("roi")) roi = given["roi"].array(scaled_, CV_8U, "roi");
    if (given.has("alignment")) alignment.emplace(given["alignment"], tile, roi);
    if (given.has("appearance")) appearance.emplace(given["appearance"], tile);

    canvas_ = alignment ? alignment->canvas : Canvas::plain(tile);
    if (alignment) grid_ = canvas_.grid();
    weights_ = is_mirrored_
                   ? as_weights(resized(mirrored(cv::Mat1b(scaled_, 255), cv::BORDER_CONSTANT), tile / MAP_STRIDE) > 0)
                   : canvas_.weights();
    contrast_size_ = alignment && scaled_.area() > 2 * tile.area() ? scaled_ / 2 : scaled_;
    expect(!contrast_size_.empty(), "scaled_wh is too thin");
    if (!roi.empty()) {
        // The factor that takes the black outside back out of the blur.
        const cv::Mat share = resized(roi, contrast_size_);
        cv::Mat blurred;
        cv::blur(cv::Mat1f(share), blurred, CONTRAST_BLUR);
        contrast_inside_ = share == 255, contrast_spread_ = to_bgr(255 / cv::max(blurred, 1));
    }
}

void Preparation::check_shape(cv::Size source) const {
    const auto refuse = [&](const std::string& before, const std::string& after) {
        fail(EDGE_AD_FRAME_ERROR, "the frame is ", source.width, " x ", source.height, ", ", before, frame_.width,
             " x ", frame_.height, after);
    };
    const double aspect = double(source.width) / source.height;
    if (aspect < aspect_range_[0] || aspect > aspect_range_[1]) refuse("a shape unlike the training frames' ", "");
    const double judged = alignment ? std::nearbyint(alignment->size.width / canvas_.columns.step()) : scaled_.width;
    const int least_width = int(std::fmin(frame_.width, judged / (crop_[2] - crop_[0]))) / 2;
    if (source.width < least_width || crop_box(source).empty())
        refuse("too small to show a defect: the model was fitted on ",
               joined(" and needs a width of at least ", least_width));
}

cv::Rect Preparation::crop_box(cv::Size source) const {
    // Inwards, so that nothing outside gets in.
    const int left = cvCeil(crop_[0] * source.width - 1e-6), top = cvCeil(crop_[1] * source.height - 1e-6);
    return {left, top, cvFloor(crop_[2] * source.width + 1e-6) - left, cvFloor(crop_[3] * source.height + 1e-6) - top};
}

cv::Mat Preparation::scale(const Frame& frame) const {
    check_shape(frame.pixels.size());
    const cv::Mat cropped = to_8_bits(frame.pixels(crop_box(frame.pixels.size())), bits);
    const cv::Mat scaled = to_bgr(resized(cropped, scaled_, quick_resize_), frame.is_rgb);
    if (roi.empty()) return scaled;
    cv::Mat masked = cv::Mat::zeros(scaled_, CV_8UC3);
    scaled.copyTo(masked, roi);
    return masked;
}

View Preparation::view(const cv::Mat& scaled) const {
    View made;
    cv::Mat inside;
    made.overview = alignment && can_halve(scaled_, alignment->size) ? resized(scaled, contrast_size_) : scaled;
    if (alignment) {
        made.match = alignment->find(made.overview);
        const cv::Mat xy = transformed(grid_, alignment->canvas_matrix(*made.match, scaled_));
        const Places places(xy, alignment->fixed_point);
        made.tile = places.sample(scaled);
        cv::inRange(xy, cv::Scalar(-0.5, -0.5), cv::Scalar(scaled_.width - 0.5, scaled_.height - 0.5), inside);
        inside &= alignment->known;
        if (!roi.empty()) inside &= places.sample(roi) == 255;
    } else if (is_mirrored_) {
        made.tile = mirrored(scaled);
        if (!roi.empty()) inside = mirrored(roi);
    } else if (scaled_ == tile) {
        made.tile = scaled, inside = roi;
    } else {  // The paper's preset crops the frame, or pads it with black.
        cv::warpAffine(scaled, made.tile, cv::Matx23d(1, 0, offset().x, 0, 1, offset().y), tile, cv::INTER_NEAREST);
    }
    const cv::Mat cover = inside.empty() ? inside : resized(inside, weights_.size());
    if (appearance) made.look = appearance->compare(made.tile, cover);
    if (appearance && !inside.empty()) made.tile = appearance->fill(made.tile, inside, made.look->gain);
    made.mask = inside.empty() ? weights_ : cv::Mat(weights_.mul(as_weights(cover > 0)));
    return made;
}

const char* Preparation::fault(const cv::Mat& scaled, const View& view) const {
    if (is_blank(view.overview)) {
        const double level = cv::sum(cv::mean(scaled, roi))[0] / 3;
        return appearance && appearance->is_bare_background(level) ? "missing" : "blank";
    }
    if (view.look && view.look->presence < appearance->least_presence) return "missing";
    if (!view.match) return nullptr;
    if (view.match->likeness < alignment->least_likeness) return "missing";
    return alignment->tolerates(*view.match) ? nullptr : "pose";
}

Placement Preparation::placement(const std::optional<Match>& match, cv::Size source) const {
    const auto shift = [](cv::Point2d by) { return cv::Matx33d(1, 0, by.x, 0, 1, by.y, 0, 0, 1); };
    const cv::Rect crop = crop_box(source);
    const cv::Matx33d to_crop =
        match ? alignment->canvas_matrix(*match, crop.size()) : resize_matrix(scaled_, crop.size()) * shift(-offset());
    return {&canvas_, shift(crop.tl()) * to_crop, source};
}

void Preparation::clear_outside_roi(cv::Mat& source_map) const {
    if (!has_roi()) return;
    const cv::Rect crop = crop_box(source_map.size());
    cv::Mat inspected = cv::Mat::zeros(source_map.size(), CV_8U);
    if (roi.empty())
        inspected(crop) = 255;
    else
        cv::resize(roi, inspected(crop), crop.size());
    source_map.setTo(0, inspected <= 127);
}

bool Preparation::is_blank(const cv::Mat& overview) const {
    const cv::Mat image = resized(overview, contrast_size_);
    const int rim = CONTRAST_BLUR.height / 2, top = image.rows * 3 / 8 + rim, bottom = image.rows * 5 / 8 - rim;
    if (roi.empty() && top < bottom) {
        // The middle of a usual frame alone has more detail than the whole of a blank one. The filter reads past it.
        const cv::Mat band = image.rowRange(top, bottom);
        cv::Mat smooth;
        cv::blur(band, smooth, CONTRAST_BLUR);
        if (cv::norm(band, smooth) > blank_contrast_ * std::sqrt(3.0 * double(image.total()))) return false;
    }
    return contrast(image) <= blank_contrast_;
}

// The root mean square of the detail, in grey levels. Uneven light is not detail.
double Preparation::contrast(const cv::Mat& image) const {
    cv::Mat smooth;
    cv::blur(image, smooth, CONTRAST_BLUR);
    if (roi.empty()) return cv::norm(image, smooth) / std::sqrt(3.0 * double(image.total()));
    cv::multiply(smooth, contrast_spread_, smooth, 1, CV_8U);
    return cv::norm(image, smooth, cv::NORM_L2, contrast_inside_) /
           std::sqrt(std::max(3.0 * cv::countNonZero(contrast_inside_), 1.0));
}

cv::Mat Preparation::mirrored(const cv::Mat& scaled, int border) const {
    const cv::Point before = offset(), after = cv::Point(tile - scaled_) - before;
    cv::Mat padded;
    cv::copyMakeBorder(scaled, padded, before.y, after.y, before.x, after.x, border);
    return padded;
}

cv::Point Preparation::offset() const {
    return {cvFloor((tile.width - scaled_.width) / 2.0), cvFloor((tile.height - scaled_.height) / 2.0)};
}

}  // namespace ead
