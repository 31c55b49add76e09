// Adding many files to a folder, all of them or none.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace boresight::detail {

class NewFiles {
 public:
  explicit NewFiles(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Names are relative to the folder.
  void add_text(const std::filesystem::path& name, std::string text);
  void add_picture(const std::filesystem::path& name, const std::filesystem::path& source);

  /// Pictures become symbolic links; or copies, with `copy` or where the file system has no links.
  /// Nothing is ever replaced: a name that is taken throws InvalidInput before anything is written.
  /// After any other failure, the files written so far are removed.
  void write(bool copy, size_t threads) const;

 private:
  struct Entry {
    std::filesystem::path path;
    std::string text;
    std::filesystem::path source;  // Empty for a text.
  };

  std::filesystem::path folder_;
  std::vector<Entry> entries_;
};

}  // namespace boresight::detail
