#include "boresight/core/setting_spec.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

class Conversion {
 public:
  Conversion(const Setting& given, const SettingSpec& spec)
      : given_(given), spec_(spec), label_(str("`{}`", spec.name)) {}

  [[nodiscard]] Setting result() const {
    switch (spec_.kind) {
      case SettingSpec::kFlag:
        return need<bool>("true or false");
      case SettingSpec::kNumber:
        if (numbers().size() != 1) refuse("one number");
        return numbers()[0];
      case SettingSpec::kNumbers:
        return filled(numbers());
      case SettingSpec::kIds:
        return filled(ids());
      case SettingSpec::kRanges:
        return filled(ranges());
      default:
        return text();
    }
  }

 private:
  [[noreturn]] void refuse(const std::string& wanted) const {
    fail("{} must be {}", label_, wanted);
  }

  template <typename T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(&given_.value);
  }
  template <typename T>
  [[nodiscard]] const T& need(const char* wanted) const {
    if (as<T>() == nullptr) refuse(wanted);
    return *as<T>();
  }
  template <typename T>
  [[nodiscard]] std::vector<T> filled(std::vector<T> list) const {
    if (list.empty()) refuse("a list that is not empty");
    return list;
  }

  [[nodiscard]] std::string text() const {
    const auto& value = need<std::string>("text");
    if (spec_.choices.empty() || std::count(spec_.choices.begin(), spec_.choices.end(), value) > 0)
      return value;
    refuse(str("one of {}, not {}", joined(spec_.choices), quote(value)));
  }

  [[nodiscard]] std::vector<double> numbers() const {
    std::vector<double> list;
    if (const auto* spelled = as<std::string>()) {
      for (const std::string& item : split(*spelled, ','))
        list.push_back(parse_number(item, label_));
    } else if (const auto* whole = as<std::vector<Id>>()) {
      for (const Id& id : *whole) list.push_back(parse_number(id.str(), label_));
    } else {
      list = as<double>() != nullptr ? std::vector{*as<double>()}
                                     : need<std::vector<double>>("numbers");
    }
    if (std::any_of(list.begin(), list.end(), [](double v) { return !std::isfinite(v); }))
      refuse("finite");
    return list;
  }

  [[nodiscard]] std::vector<Id> ids() const {
    if (const auto* list = as<std::vector<Id>>()) return *list;
    std::vector<Id> list;
    if (const auto* spelled = as<std::string>()) {
      for (const std::string& item : split(*spelled, ',')) list.emplace_back(item);
    } else {
      for (const double number : numbers()) list.push_back(Id::from_number(str("{}", number)));
    }
    return list;
  }

  [[nodiscard]] std::vector<AreaRange> ranges() const {
    constexpr const char* kForm = "named ranges, as in all=0:1e10,small=0:1024";
    std::vector<AreaRange> list;
    if (as<std::string>() == nullptr) {
      list = need<std::vector<AreaRange>>(kForm);
    } else {
      for (const std::string& item : split(*as<std::string>(), ',')) {
        const size_t equals = item.find('=');
        const size_t colon = item.find(':', equals);
        if (colon == std::string::npos) refuse(kForm);
        list.push_back({item.substr(0, equals),
                        parse_number(item.substr(equals + 1, colon - equals - 1), label_),
                        parse_number(item.substr(colon + 1), label_)});
      }
    }
    for (const AreaRange& range : list) {
      const auto same = [&](const AreaRange& other) { return other.name == range.name; };
      if (!(range.low <= range.high) || std::count_if(list.begin(), list.end(), same) > 1) {
        refuse(
            str("ranges with distinct names and the low end first, unlike {}", quote(range.name)));
      }
    }
    return list;
  }

  const Setting& given_;
  const SettingSpec& spec_;
  std::string label_;
};

Setting read_setting(ByteReader& in) {
  switch (in.number<uint8_t>()) {
    case 0:
      return in.number<uint8_t>() != 0;
    case 1:
      return in.number<double>();
    case 2:
      return std::string(in.text());
    case 3:
      return in.numbers<double>();
    case 4: {
      std::vector<Id> ids(in.count());
      for (Id& id : ids) id = in.id();
      return ids;
    }
    default:
      std::vector<AreaRange> ranges(in.count());
      for (AreaRange& range : ranges)
        range = {std::string(in.text()), in.number<double>(), in.number<double>()};
      return ranges;
  }
}

struct SettingWriter {
  ByteWriter& out;

  void operator()(bool flag) const { out.number<uint8_t>(flag ? 1 : 0); }
  void operator()(double number) const { out.number(number); }
  void operator()(const std::string& text) const { out.text(text); }
  void operator()(const std::vector<double>& numbers) const { out.numbers<double>(numbers); }
  void operator()(const std::vector<Id>& ids) const {
    out.number<uint64_t>(ids.size());
    for (const Id& id : ids) out.id(id);
  }
  void operator()(const std::vector<AreaRange>& ranges) const {
    out.number<uint64_t>(ranges.size());
    for (const AreaRange& range : ranges) {
      out.text(range.name);
      out.number(range.low);
      out.number(range.high);
    }
  }
};

}  // namespace

std::string flag_of(std::string name) {
  std::replace(name.begin(), name.end(), '_', '-');
  return "--" + name;
}

Settings check_settings(const Settings& given, std::span<const SettingSpec> specs,
                        const std::string& protocol) {
  Settings checked;
  for (const auto& entry : given) {
    const auto spec = std::find_if(specs.begin(), specs.end(),
                                   [&](const auto& s) { return s.name == entry.first; });
    if (spec == specs.end()) {
      std::vector<std::string> names;
      for (const SettingSpec& known : specs) names.push_back(str("`{}`", known.name));
      fail("the {} protocol has no setting `{}`; it takes {}", protocol, printable(entry.first),
           joined(names));
    }
    const Setting value = Conversion(entry.second, *spec).result();
    if (value != Setting(false) && (spec->choices.empty() || value != Setting(spec->choices[0]))) {
      checked.emplace(entry.first, value);
    }
  }
  return checked;
}

void write_settings(ByteWriter& out, const Settings& settings) {
  out.number<uint64_t>(settings.size());
  for (const auto& [name, entry] : settings) {
    out.text(name);
    out.number<uint8_t>(entry.value.index());
    std::visit(SettingWriter{out}, entry.value);
  }
}

Settings read_settings(ByteReader& in) {
  Settings settings;
  for (size_t left = in.count(); left > 0; --left) {
    const std::string name(in.text());
    settings.emplace(name, read_setting(in));
  }
  return settings;
}

}  // namespace boresight::detail
