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

/// What the network gave for a batch, and the item of the batch to read.
struct HeadOutputs {
  std::span<const Tensor> tensors;  ///< All converted to float32.
  size_t batch = 1;
  size_t item = 0;
  ImageSize input;
};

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

struct HeadSpec {
  std::string preset;
  /// Where it differs from the common settings, spelled as a user would override them.
  Settings defaults;
  /// Those that only this head reads. They become flags and keywords.
  std::vector<SettingSpec> settings;
  std::function<std::unique_ptr<Head>(const SettingReader&)> make;
};

/// For HeadSpec::make.
template <typename Kind>
[[nodiscard]] std::unique_ptr<Head> make_head(const SettingReader& settings) {
  return std::make_unique<Kind>(settings);
}

}  // namespace boresight::detail
