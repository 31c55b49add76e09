// Where a model runs, as users spell it: "cuda", or "tensorrt:device_id=1,trt_fp16_enable=1".
#pragma once

#include <string>
#include <vector>

namespace boresight::detail {

struct OrtProvider {
  std::string name;  ///< As from short_provider_name.
  std::vector<std::string> keys;
  std::vector<std::string> values;
};

/// "cuda" for "CUDAExecutionProvider" or "CUDA".
[[nodiscard]] std::string short_provider_name(const std::string& spelled);

/// The providers to register with ONNX Runtime, in order. TensorRT has CUDA behind it, on the same
/// GPU, for the nodes that it cannot run. Throws InvalidInput for a malformed option.
[[nodiscard]] std::vector<OrtProvider> ort_providers(const std::string& spelled);

/// What SessionOptionsAppendExecutionProvider calls the provider that the library lists as
/// `listed`. Older versions, such as 1.20, take only these short names.
[[nodiscard]] std::string ort_registration_name(const std::string& listed);

/// `spelled`, on the GPU `local_rank` if it means a GPU and does not say which.
[[nodiscard]] std::string provider_for_rank(const std::string& spelled, const std::string& backend,
                                            int local_rank);

}  // namespace boresight::detail
