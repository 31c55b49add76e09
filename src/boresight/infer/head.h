// A head reads one family of models' outputs. Each file heads/NAME.cpp defines
// `void add_NAME_heads(std::vector<HeadSpec>& specs)`, and so joins the presets by existing.
#pragma once

#include <functional>
#include <memory>

#include "boresight/core/setting_spec.h"
#include "boresight/geometry/survivors.h"
#include "boresight/infer/backend.h"
#include "boresight/infer/setting_reader.h"
#include "boresight/infer/view.h"

namespace boresight::detail {

struct Table;

using Xyxy = std::array<float, 4>;

[[nodiscard]] inline Xyxy box_around(float x, float y, float width, float height) {
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

/// What the network gave for a batch, and the item of the batch to read.
struct HeadOutputs {
  std::span<const Tensor> tensors;  ///< All converted to float32.
  size_t batch = 1;
  size_t item = 0;
  ImageSize input;

  /// The index of the first output with one of these names, or the number of outputs.
  [[nodiscard]] size_t find(std::initializer_list<std::string_view> names) const;
  /// Throws InvalidInput with the outputs' shapes and the `expected` ones.
  [[noreturn]] void misfit(const std::string& preset, const std::string& expected) const;
};

/// One item of an output of the shape [batch, rows, columns].
struct OutputMatrix {
  const float* values = nullptr;
  size_t rows = 0;
  size_t columns = 0;

  [[nodiscard]] const float* row(size_t index) const { return values + index * columns; }
};

/// It has no rows if there is no such output, or it is of another form.
[[nodiscard]] OutputMatrix output_matrix(const HeadOutputs& outputs, size_t index);

/// Whether it has this shape, where -1 is any size, and as many values as its shape says.
[[nodiscard]] bool has_shape(const Tensor& tensor, std::initializer_list<int64_t> shape);

/// What a head found in one item, before NMS. The functions may refer to the outputs.
struct Candidates {
  std::vector<Detection> boxes;  ///< In the pixels of the network's input.
  size_t classes = 0;            ///< How many the model has, or 0 if its outputs do not tell.
  /// Optional: what NMS goes by in place of the boxes' IoU, as for rotated boxes.
  ShapeOverlap overlap;
  /// Optional: fills further columns of `rows`, such as masks or keypoints, in the pixels of the
  /// image. Row i is candidate `kept[i]`, so shapes are made only for what survived NMS.
  std::function<void(std::span<const uint32_t> kept, const View& view, ImageSize image,
                     Table& rows)>
      add_shapes;

  std::vector<size_t> sources;  ///< For each box, its anchor or its row in the outputs.
  bool fast_nms = false;        ///< As for nms_survivors.
  bool needs_nms = true;

  /// Adds a box that scores at least `min_score`, unless it is inside out. Throws InvalidInput for
  /// a number that cannot be a corner, a score or a class.
  void add(size_t source, const Xyxy& box, float score, float label, float min_score);
};

/// Several threads use one head at once.
class Head {
 public:
  /// Makes an input for a batch of `batch` items, of which the first hold `views`.
  using InputMaker = std::function<Tensor(std::span<const View> views, size_t batch)>;

  virtual ~Head() = default;

  /// Throws InvalidInput, with both shapes, for outputs of another family, and for NaN.
  [[nodiscard]] virtual Candidates decode(const HeadOutputs& outputs) const = 0;

  /// For each of the model's inputs other than the image. Empty if the head does not know it.
  /// What it makes is converted to the input's type.
  [[nodiscard]] virtual InputMaker maker_of(const TensorInfo& /*input*/) const { return {}; }
};

/// For the DETR family's `pixel_mask` and `orig_target_sizes`. Empty for any other input.
[[nodiscard]] Head::InputMaker usual_input_maker(const TensorInfo& input);

/// What the model gave for a blank image, when nothing else tells what it is.
struct Probe : HeadOutputs {
  std::span<const TensorInfo> inputs;

  [[nodiscard]] bool has_input(std::string_view name) const;
};

enum class Resemblance { kNone, kPossible, kCertain };

struct HeadSpec {
  std::string preset;
  /// Where it differs from the common settings, spelled as a user would override them.
  Settings defaults;
  /// Those that only this head reads. They become flags and keywords.
  std::vector<SettingSpec> settings;
  std::function<std::unique_ptr<Head>(const SettingReader&)> make;
  /// Certain only if no model of another family is known to give such outputs.
  std::function<Resemblance(const Probe&)> recognize;
  /// Optional: adds what the outputs tell about a model whose metadata does not.
  std::function<void(const Probe&, ModelFacts&)> survey;
  /// The thresholds of the family's own validation, where they differ from the defaults.
  Settings validation;
  /// It keeps the behaviour of release 0.1.0 when it is named: its thresholds, and square inputs.
  bool released = false;
  /// As in ModelFacts, for every model of the family.
  std::string shape;
  bool labels_are_ids = false;
};

/// For HeadSpec::make.
template <typename Kind>
[[nodiscard]] std::unique_ptr<Head> make_head(const SettingReader& settings) {
  return std::make_unique<Kind>(settings);
}

}  // namespace boresight::detail
