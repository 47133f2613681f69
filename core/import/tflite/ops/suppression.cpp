// Non-maximum suppression, and the post-processing of SSD and EfficientDet. Their outputs have
// fixed lengths, with zeros after the last detection.
#include <algorithm>
#include <cmath>

#include "core/import/tflite/ops/converters.hpp"
#include "core/import/tflite/ops/custom_options.hpp"
#include "core/ops/primitives/checks.hpp"

namespace tenon::core::tflite {
namespace {

/// Boxes that were kept, in a list of a fixed length.
struct Kept {
  /// Each of `rows` is an image, a class and a box; or is all -1.
  Kept(const Lowering& g, const Term& rows)
      : classes(g.at(rows, 1, 1)), boxes(g.at(rows, 1, 2)), is_used(g.compute(boxes >= 0)) {}

  /// The kept boxes' rows of a tensor that has one for every box.
  Term pick(const Lowering& g, const Term& all) const {
    return or_zero(g, g.gather(all, 0, boxes));
  }
  Term or_zero(const Lowering& g, const Term& rows) const {
    return g.compute(select(g.along(is_used, rows, 0), rows, 0));
  }
  Term count(const Lowering& g) const { return g.reduce_all("sum", cast(is_used, TENON_INT32)); }

  Term classes;
  Term boxes;
  Term is_used;
};

Term with_spare_rows(const Lowering& g, const Term& rows, const Term& count) {
  return g.concat({rows, g.fill(TENON_INT64, -1, {count, 3})}, 0);
}

Kept first_rows(const Lowering& g, const Term& rows, const Term& count) {
  return {g, g.reshape(g.slice(with_spare_rows(g, rows, count), 0, 0, count), {count, 3})};
}

Terms top_scores(const Lowering& g, const Term& scores, int64_t count) {
  const Values best =
      g.builder().add_many("TopK", {g.compute(scores).value(), Builder::integers({count})}, {}, 2);
  return {best[0], best[1]};
}

/// Returns the kept boxes' indices, their scores if `gives_scores`, and their count.
Operands suppress(const Call& call, bool gives_scores) {
  if (gives_scores && call.real(5).number() != 0.0)
    unsupported("soft suppression is not supported");
  const Term scores = call.real(1);
  const Term limit = call.scalar(call.integers(2), "the limit");
  // An overlap that equals the threshold suppresses too, so the float just below it is passed on.
  const Term overlap = clamp(call.real(3) * (1 - 0x1p-24), 0, 1);
  const Term rows =
      call.op("NonMaxSuppression", {call.unsqueeze(call.real(0), {0}),
                                    call.unsqueeze(scores, {0, 1}), limit, overlap, call.real(4)});
  const Kept kept = first_rows(call, rows, limit);
  if (!gives_scores) return {maximum(kept.boxes, 0), kept.count(call)};
  return {maximum(kept.boxes, 0), kept.pick(call, scores), kept.count(call)};
}

class PostProcess {
 public:
  explicit PostProcess(const Call& call)
      : call_(&call),
        options_(custom_attributes(call.custom_options())),
        most_boxes_(count("max_detections")),
        classes_per_box_(count("max_classes_per_detection")),
        class_count_(count("num_classes")),
        boxes_(decode_boxes()),
        scores_(call.slice(only_image(1, "the scores"), 1, -class_count_)) {}

  /// The boxes, classes, scores and count.
  Operands apply() const {
    const bool is_by_class = options_.has("use_regular_nms") && options_.flag("use_regular_nms");
    const Terms found = is_by_class ? suppress_each_class() : suppress_best_classes();
    const int64_t length = most_boxes_ * classes_per_box_;
    return {padded(found[0], {1, length, 4}), padded(cast(found[1], TENON_FLOAT32), {1, length}),
            padded(found[2], {1, length}), padded(cast(found[3], TENON_FLOAT32), {1})};
  }

 private:
  int64_t count(std::string_view name) const {
    return checked_count(options_.integer(name), 1, name);
  }

  float number(std::string_view name) const {
    const Attribute* found = options_.find(name);
    const bool is_whole = found != nullptr && !found->integers.empty();
    return is_whole ? static_cast<float>(options_.integer(name))
                    : static_cast<float>(options_.real(name));
  }

  Term only_image(size_t i, std::string_view role) const {
    return call_->squeeze(
        call_->with_shape(call_->real(i), {1, Dim::unknown(), Dim::unknown()}, role), {0});
  }

  /// From offsets to an anchor's centre and size, to top, left, bottom and right.
  Term decode_boxes() const {
    const Lowering& g = *call_;
    const Term codes = only_image(0, "the boxes");
    const Term anchors = g.with_shape(call_->real(2), {known_dim(codes, 0), 4}, "the anchors");
    const auto scaled = [&](int64_t first, const char* y_scale, const char* x_scale) {
      const std::array<float, 2> scales = {number(y_scale), number(x_scale)};
      return g.slice(codes, 1, first, first + 2) /
             make_constant(Tensor::copy_of(TENON_FLOAT32, {2}, scales.data()));
    };
    const Term sizes = g.slice(anchors, 1, 2);
    const Term centres =
        g.compute(scaled(0, "y_scale", "x_scale") * sizes + g.slice(anchors, 1, 0, 2));
    const Term halves = g.compute(exp(scaled(2, "h_scale", "w_scale")) * 0.5 * sizes);
    return g.concat({centres - halves, centres + halves}, 1);
  }

  /// `scores` is [classes, boxes]. A score that equals the threshold passes.
  Term suppress(const Term& scores, int64_t limit) const {
    const double below_threshold = std::nextafter(number("nms_score_threshold"), -INFINITY);
    return call_->op("NonMaxSuppression",
                     {call_->unsqueeze(boxes_, {0}), call_->unsqueeze(scores, {0}), limit,
                      double{number("nms_iou_threshold")}, below_threshold});
  }

  /// Boxes compete by their best class, and each that is kept gives several classes.
  Terms suppress_best_classes() const {
    const Lowering& g = *call_;
    if (classes_per_box_ > class_count_) invalid("it gives more classes for a box than there are");
    const Term best = g.reshape(g.reduce("max", scores_, 1), {1, -1});
    const Kept kept = first_rows(g, suppress(best, most_boxes_), most_boxes_);
    const Terms top = top_scores(g, kept.pick(g, scores_), classes_per_box_);
    const Term boxes = g.expand(g.unsqueeze(kept.pick(g, boxes_), {1}), {1, classes_per_box_, 1});
    return {boxes, kept.or_zero(g, top[1]), top[0], kept.count(g)};
  }

  Terms suppress_each_class() const {
    const Lowering& g = *call_;
    const int64_t limit =
        options_.has("detections_per_class") ? count("detections_per_class") : 100;
    const Term by_class = g.transpose(scores_, {1, 0});
    const Term rows = suppress(by_class, std::min(limit, most_boxes_));
    const Term scores = g.op("GatherND", {by_class, g.slice(rows, 1, 1)});
    const Terms top = top_scores(
        g, g.concat({scores, g.fill(TENON_FLOAT32, -INFINITY, {most_boxes_})}, 0), most_boxes_);
    const Kept kept(g, g.gather(with_spare_rows(g, rows, most_boxes_), 0, top[1]));
    return {kept.pick(g, boxes_), maximum(kept.classes, 0), kept.or_zero(g, top[0]), kept.count(g)};
  }

  /// With zeros after it.
  Term padded(const Term& x, const Dims& dims) const {
    const Term flat = call_->reshape(x, {-1});
    const Term missing = product(to_shape(dims)).value() - call_->dim(flat, 0);
    return call_->reshape(call_->op("Pad", {flat, call_->list({0, missing})}),
                          {Builder::integers(dims)});
  }

  const Call* call_;
  Attributes options_;
  int64_t most_boxes_;
  int64_t classes_per_box_;
  int64_t class_count_;
  Term boxes_;
  Term scores_;  // [boxes, classes], without the background
};

}  // namespace

Operands detection_post_process(const Call& call) {
  return PostProcess(call).apply();
}

void add_suppression(Converters& table) {
  table["NON_MAX_SUPPRESSION_V4"] = [](const Call& call) { return suppress(call, false); };
  table["NON_MAX_SUPPRESSION_V5"] = [](const Call& call) { return suppress(call, true); };
}

}  // namespace tenon::core::tflite
