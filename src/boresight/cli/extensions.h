// What a host, such as the Python package, adds to the command. Any of it may be absent.
#pragma once

#include <functional>

#include "boresight/core/communicator.h"
#include "boresight/infer/backend.h"
#include "boresight/quantize/quantizer.h"

namespace boresight::detail {

struct Extensions {
  /// `backend` is "onnxruntime", "mnn" or "torch".
  std::function<std::shared_ptr<Backend>(const std::string& backend,
                                         const std::filesystem::path& model,
                                         const BackendOptions& options)>
      open_backend;
  /// Joins the other ranks that torchrun started.
  std::function<std::shared_ptr<Communicator>()> join_ranks;
  std::function<std::unique_ptr<Quantizer>(const std::string& backend,
                                           const std::filesystem::path& model, int threads)>
      make_quantizer;
};

}  // namespace boresight::detail
