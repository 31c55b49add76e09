// Communicators that are written in Python.
#pragma once

#include "bindings/support.h"
#include "boresight/core/communicator.h"

namespace boresight::python {

/// A reference that may be dropped without the GIL.
inline std::shared_ptr<nb::object> hold(nb::handle object) {
  return {new nb::object(nb::borrow(object)), [](const nb::object* held) {
            const Locked locked;
            delete held;
          }};
}

/// From any object with `rank`, `size` and `all_gather`.
class PythonCommunicator : public Communicator {
 public:
  explicit PythonCommunicator(nb::handle object)
      : object_(hold(object)),
        rank_(nb::cast<int>(object.attr("rank"))),
        size_(nb::cast<int>(object.attr("size"))) {}

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  std::vector<std::string> all_gather(std::string_view bytes) override {
    if (size_ == 1) return Communicator::all_gather(bytes);
    const Locked locked;
    std::vector<std::string> all;
    for (const nb::handle item :
         object_->attr("all_gather")(nb::bytes(bytes.data(), bytes.size()))) {
      const nb::bytes one(item);
      all.emplace_back(one.c_str(), one.size());
    }
    return all;
  }

 private:
  std::shared_ptr<nb::object> object_;
  int rank_;
  int size_;
};

}  // namespace boresight::python
