#include "boresight/checkpoint/keys.h"

#include <algorithm>
#include <map>
#include <set>

#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

// `component` ends in a dot, so the tensor's own name always stays.
std::string without_component(std::string name, std::string_view component) {
  for (size_t at = 0; (at = name.find(component, at)) != std::string::npos;) {
    if (at == 0 || name[at - 1] == '.') {
      name.erase(at, component.size());
    } else {
      ++at;
    }
  }
  return name;
}

std::vector<std::string> unwrapped_names(const std::vector<KeyShape>& keys) {
  std::vector<std::string> names;
  for (const KeyShape& key : keys) names.push_back(key.name);
  return unwrap_keys(std::move(names));
}

std::string shape_text(const KeyShape& key) {
  std::string text;
  for (const int64_t size : key.shape) text += str("{}{}", text.empty() ? "" : ", ", size);
  return "[" + text + "]";
}

// For each of the model's keys, the file's key that fills it, or null.
// Only the file's keys that start with `prefix` count, and without it.
std::vector<const KeyShape*> pair_keys(const std::vector<KeyShape>& file,
                                       const std::vector<KeyShape>& model,
                                       const std::string& source, const std::string& prefix = "") {
  const std::vector<std::string> from = unwrapped_names(file);
  const std::vector<std::string> to = unwrapped_names(model);
  std::map<std::string, std::vector<size_t>> places;
  for (size_t i = 0; i < to.size(); ++i) places[without_component(to[i], "module.")].push_back(i);

  std::vector<const KeyShape*> fillers(model.size());
  for (size_t i = 0; i < from.size(); ++i) {
    const std::string name = without_component(from[i], "module.");
    if (!name.starts_with(prefix)) continue;
    const auto found = places.find(name.substr(prefix.size()));
    if (found == places.end()) continue;
    // A model may have a real child named "module". Then only the very name will do.
    const std::vector<size_t>& options = found->second;
    const auto place = std::ranges::find_if(
        options, [&](size_t option) { return options.size() == 1 || to[option] == from[i]; });
    if (place == options.end()) {
      fail("{}: {} could be the model's {} or its {}; rename the file's keys", source,
           quote(file[i].name), quote(model[options[0]].name), quote(model[options[1]].name));
    }
    if (fillers[*place] != nullptr) {
      fail("{}: {} and {} collide: both would load into {}; drop one", source,
           quote(fillers[*place]->name), quote(file[i].name), quote(model[*place].name));
    }
    fillers[*place] = &file[i];
  }
  return fillers;
}

// The prefix under which the file has most of the model's keys, or empty if there is none.
std::string child_prefix(const std::vector<KeyShape>& file, const std::vector<KeyShape>& model,
                         const std::string& source) {
  std::set<std::string, std::less<>> wanted;
  for (const std::string& name : unwrapped_names(model)) {
    wanted.insert(without_component(name, "module."));
  }
  std::map<std::string, size_t> counts;
  for (const std::string& key : unwrapped_names(file)) {
    const std::string name = without_component(key, "module.");
    for (size_t at = 0; (at = name.find('.', at)) != std::string::npos;) {
      if (wanted.contains(std::string_view(name).substr(++at))) ++counts[name.substr(0, at)];
    }
  }
  std::vector<std::string> prefixes;
  std::vector<std::string> children;
  for (const auto& [prefix, count] : counts) {
    if (2 * count <= wanted.size()) continue;
    prefixes.push_back(prefix);
    children.push_back(quote(prefix.substr(0, prefix.size() - 1)));
  }
  if (prefixes.size() > 1) {
    fail("{}: it holds several networks that could be this model; pass one as `part`: {}", source,
         joined(children));
  }
  return prefixes.empty() ? "" : prefixes[0];
}

}  // namespace

std::vector<std::string> unwrap_keys(std::vector<std::string> names) {
  for (std::string& name : names) name = without_component(std::move(name), "_orig_mod.");
  const auto wrapped = [](const std::string& name) { return name.starts_with("module."); };
  while (!names.empty() && std::ranges::all_of(names, wrapped)) {
    for (std::string& name : names) name.erase(0, 7);
  }
  return names;
}

KeyMatch match_keys(const std::vector<KeyShape>& file, const std::vector<KeyShape>& model,
                    bool skip_mismatched, const std::string& source) {
  std::vector<const KeyShape*> fillers = pair_keys(file, model, source);
  if (std::ranges::none_of(fillers, std::identity())) {
    fillers = pair_keys(file, model, source, child_prefix(file, model, source));
  }
  KeyMatch match;
  std::vector<bool> used(file.size());
  std::string shapes;
  for (size_t i = 0; i < model.size(); ++i) {
    const std::string& name = model[i].name;
    if (fillers[i] == nullptr) {
      match.missing.push_back(name);
      match.skipped += str("\n  {}: not in the file", printable(name));
      continue;
    }
    used[fillers[i] - file.data()] = true;
    if (fillers[i]->shape == model[i].shape) {
      match.loaded.emplace_back(fillers[i]->name, name);
    } else {
      match.mismatched.push_back(name);
      shapes += str("\n  {}: {} in the file, {} in the model", printable(name),
                    shape_text(*fillers[i]), shape_text(model[i]));
    }
  }
  match.skipped += shapes;
  for (size_t i = 0; i < file.size(); ++i) {
    if (used[i]) continue;
    match.unexpected.push_back(file[i].name);
    match.skipped += str("\n  {}: not in the model", printable(file[i].name));
  }
  if (!shapes.empty() && !skip_mismatched) {
    fail("{}: shapes differ; pass skip_mismatched=True to load the rest:{}", source, shapes);
  }
  if (match.loaded.empty()) {
    const auto first = [](const std::vector<KeyShape>& keys) {
      return keys.empty() ? std::string("absent") : quote(keys[0].name);
    };
    fail("{}: no tensor fits the model. The file's first key is {}, and the model's is {}.{}",
         source, first(file), first(model), shapes);
  }
  return match;
}

}  // namespace boresight::detail
