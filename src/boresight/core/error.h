// The exceptions that the library throws. It never prints and never exits.
#pragma once

#include <stdexcept>

namespace boresight {

/// The base of all our errors. A message says where, what was found, and what to try.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A file's content, an array or an argument cannot be used. The call has changed nothing.
class InvalidInput : public Error {
 public:
  using Error::Error;
};

/// The system refused to read or write a file.
class FileError : public Error {
 public:
  FileError(const std::string& message, int code) : Error(message), code_(code) {}

  /// The errno value.
  [[nodiscard]] int code() const { return code_; }

 private:
  int code_;
};

}  // namespace boresight
