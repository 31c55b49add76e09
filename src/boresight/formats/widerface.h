// WIDER FACE's .mat ground truth and its tree of predictions. An image's id is its bare name.
#pragma once

#include <filesystem>

#include "boresight/labels/table.h"

namespace boresight::detail {

inline constexpr const char* kWiderFaces = "wider_face_val.mat";
/// In the order of Table::too_hard's bits.
inline constexpr std::array<const char*, 3> kWiderSubsets = {"easy", "medium", "hard"};

/// "0_Parade_1" for "0--Parade/0_Parade_1.jpg".
[[nodiscard]] std::string wider_name(std::string_view path);

/// From the folder of the four .mat files. Each image's file_name is "EVENT/NAME.jpg".
[[nodiscard]] Table read_wider_truth(const std::filesystem::path& folder, size_t threads);

/// `folder`/EVENT/ANY.txt: the image's name, a count, then rows of `x y w h score`.
[[nodiscard]] Table read_wider_predictions(const std::filesystem::path& folder, size_t threads);

}  // namespace boresight::detail
