#include "boresight/formats/poses.h"

#include "boresight/core/error.h"
#include "boresight/core/text.h"
#include "boresight/io/json_file.h"
#include "boresight/io/npy.h"

namespace boresight::detail {
namespace {

// Nested lists, of one length at each depth. `leaf_depth` is where the numbers were found.
void read_nested(JsonScanner& json, size_t depth, size_t& leaf_depth, NumberArray& array) {
  constexpr const char* kUneven = "the lists differ in length or depth; give [N][J][3] numbers";
  if (json.peek() != '[') {
    if (array.values.empty()) leaf_depth = depth;
    if (depth != leaf_depth) json.refuse(kUneven);
    array.values.push_back(json.take("true") ? 1 : json.take("false") ? 0 : json.number("a value"));
    return;
  }
  if (depth == 3) json.refuse(kUneven);
  if (array.shape.size() == depth) array.shape.push_back(SIZE_MAX);
  size_t count = 0;
  json.elements("a list", [&] {
    read_nested(json, depth + 1, leaf_depth, array);
    ++count;
  });
  if (array.shape[depth] == SIZE_MAX) array.shape[depth] = count;
  if (array.shape[depth] != count) json.refuse(kUneven);
}

// The file's one array, or its object's under `key`. Likewise `flags`, if it has any.
NumberArray read_numbers_file(const std::filesystem::path& path, const std::string& key,
                              std::optional<NumberArray>& flags) {
  std::string bytes = read_file(path);
  const std::string name = printable(path.native());
  if (bytes.starts_with(kNpyMagic)) return parse_npy(bytes, name);
  if (bytes.starts_with("PK"))
    fail("{}: this is an archive; save the one array with numpy.save", name);
  const Input input(std::move(bytes), name);
  JsonFile file(input);
  const auto read = [&](std::optional<NumberArray>& array) {
    file.scan([&](JsonScanner& json) {
      size_t leaf_depth = 0;
      read_nested(json, 0, leaf_depth, array.emplace());
      if (!array->values.empty() && leaf_depth != array->shape.size())
        json.refuse("the lists differ in depth; give [N][J][3] numbers");
    });
  };
  std::optional<NumberArray> array;
  if (file.peek() != '{') {
    read(array);
  } else {
    file.members([&](const std::string& member) {
      if (member == key) return read(array);
      if (member == "has_3d_joints") return read(flags);
      file.skip_value();
    });
  }
  file.finish();
  if (!array) fail("{}: the object has no \"{}\"; put the array under that key", name, key);
  return std::move(*array);
}

}  // namespace

Table read_poses(const std::filesystem::path& path, Side side, const std::filesystem::path& valid) {
  const std::string name = printable(path.native());
  std::optional<NumberArray> flags;
  const NumberArray poses = read_numbers_file(path, side == Side::kTruth ? "gt" : "pred", flags);
  if (poses.shape.size() != 3 || poses.shape[2] < 3 || poses.values.empty()) {
    std::vector<std::string> sides;
    for (const size_t length : poses.shape) sides.push_back(std::to_string(length));
    fail("{}: the array has the shape [{}]; it must be [samples, joints, 3]", name, joined(sides));
  }
  if (std::optional<NumberArray> unused; !valid.empty())
    flags = read_numbers_file(valid, "has_3d_joints", unused);

  std::vector<Id> ids;
  for (size_t sample = 0; sample < poses.shape[0]; ++sample) ids.emplace_back(sample);
  std::vector<uint8_t> ignore;
  if (flags && side == Side::kTruth) {
    const std::string holder = valid.empty() ? name : printable(valid.native());
    if (flags->values.size() != ids.size()) {
      fail("{}: there are {} for {}; give one for each", holder,
           counted(flags->values.size(), "validity flag"), counted(ids.size(), "pose"));
    }
    for (const double flag : flags->values) {
      if (flag != 0 && flag != 1)
        fail("{}: the flag of sample {} is {}; each must be 0 or 1", holder, ignore.size(), flag);
      ignore.push_back(flag == 0 ? 1 : 0);
    }
  }
  std::vector<double> joints;
  for (size_t at = 0; at < poses.values.size(); at += poses.shape[2])
    joints.insert(joints.end(), {poses.values[at], poses.values[at + 1], poses.values[at + 2]});
  try {
    Table table = table_from(ids, {.ignore = ignore, .joints = joints}, side);
    table.source = name;
    for (CategoryInfo& category : table.categories) category.listed = true;
    return table;
  } catch (const InvalidInput& error) {
    fail("{}: {}", name, error.what());
  }
}

}  // namespace boresight::detail
