// Choosing the backend for a file.
#pragma once

#include <filesystem>
#include <string>

#include "boresight/core/text.h"

namespace boresight::detail {

/// `asked`, once checked, or if that is empty the one that the suffix of `model` implies.
[[nodiscard]] inline std::string backend_name(const std::filesystem::path& model,
                                              const std::string& asked) {
  if (asked == "onnxruntime" || asked == "mnn" || asked == "torch") return asked;
  if (!asked.empty()) fail("the backend is {}; choose onnxruntime, mnn or torch", quote(asked));
  const std::string suffix = model.extension();
  if (suffix == ".onnx" || suffix == ".ort") return "onnxruntime";
  if (suffix == ".mnn") return "mnn";
  if (suffix == ".pt2" || suffix == ".pt" || suffix == ".pth") return "torch";
  fail("{}: a model's name should end in .onnx, .mnn or .pt2; or say what it is with `backend`",
       printable(model.native()));
}

}  // namespace boresight::detail
