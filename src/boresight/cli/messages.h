// The library's messages name settings as Python does, in backticks. The command shows flags.
#pragma once

#include <ostream>
#include <set>
#include <string>

namespace boresight::detail {

/// A stream that writes to another, with `max_dets` as --max-dets, `split="val"` as --split val and
/// `normalised=True` as --normalised. Other text in backticks stays. Insert each message whole.
class FlagSpeller : private std::streambuf, public std::ostream {
 public:
  /// Under `json`, only the arrays of messages change: "warnings", "notes" and "skipped".
  FlagSpeller(std::ostream& target, const std::set<std::string>& flags, bool json);

  [[nodiscard]] const std::ostream& target() const { return target_; }

 private:
  std::streamsize xsputn(const char* text, std::streamsize count) override;
  int overflow(int character) override;
  int sync() override;

  [[nodiscard]] std::string spelled(std::string_view text) const;
  [[nodiscard]] std::string flag_for(std::string_view keyword) const;

  std::ostream& target_;
  const std::set<std::string>& flags_;
  bool json_;
};

}  // namespace boresight::detail
