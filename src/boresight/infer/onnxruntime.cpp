// ONNX Runtime through its C interface. The library is opened at run time, so that users choose
// its version and its providers, and need none until they run an ONNX model.
#include <dlfcn.h>
#include <fcntl.h>
#include <onnxruntime/core/session/onnxruntime_c_api.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <mutex>

#include "boresight/core/cpus.h"
#include "boresight/core/error.h"
#include "boresight/core/file.h"
#include "boresight/core/text.h"
#include "boresight/infer/metadata.h"
#include "boresight/infer/providers.h"
#include "boresight/infer/tensor.h"

namespace boresight {
namespace detail {
namespace {

// A loaded library. It is never unloaded, for its threads and its outputs may outlive any owner.
struct OrtLibrary {
  const OrtApi* api = nullptr;
  OrtEnv* environment = nullptr;
  std::string version;

  void check(OrtStatus* status, const std::string& context) const {
    if (status == nullptr) return;
    const std::string reason = api->GetErrorMessage(status);
    api->ReleaseStatus(status);
    fail("{}: {}", context, printable(reason));
  }
};

OrtLibrary load_ort_library(const std::string& file) {
  setenv("ORT_DISABLE_TELEMETRY", "1", 0);
  void* handle = dlopen(file.empty() ? "libonnxruntime.so.1" : file.c_str(), RTLD_NOW);
  if (handle == nullptr && file.empty()) handle = dlopen("libonnxruntime.so", RTLD_NOW);
  void* entry = handle == nullptr ? nullptr : dlsym(handle, "OrtGetApiBase");
  if (entry == nullptr) {
    throw Error(
        str("ONNX models need ONNX Runtime ({}). Install it with `pip install onnxruntime`, or set "
            "BORESIGHT_ONNXRUNTIME to the path of libonnxruntime",
            printable(dlerror())));
  }
  const OrtApiBase* base = reinterpret_cast<decltype(&OrtGetApiBase)>(entry)();
  OrtLibrary ort{base->GetApi(ORT_API_VERSION), nullptr, base->GetVersionString()};
  if (ort.api == nullptr) {
    throw Error(
        str("ONNX Runtime {} is too old; 1.{} or later is needed: `pip install -U "
            "onnxruntime`",
            ort.version, ORT_API_VERSION));
  }
  // Errors come back as statuses, so its log would only repeat them.
  ort.check(ort.api->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "boresight", &ort.environment),
            "ONNX Runtime cannot start");
  ort.check(ort.api->DisableTelemetryEvents(ort.environment), "ONNX Runtime cannot start");
  return ort;
}

const OrtLibrary& ort_library(const std::filesystem::path& wanted) {
  static std::mutex mutex;
  static auto* const loaded = new std::map<std::string, OrtLibrary>;
  const std::scoped_lock lock(mutex);
  const char* chosen = std::getenv("BORESIGHT_ONNXRUNTIME");
  const std::string file = chosen != nullptr && *chosen != 0 ? chosen : wanted.native();
  if (!loaded->contains(file)) loaded->emplace(file, load_ort_library(file));
  return loaded->at(file);
}

// In the order of TensorType.
constexpr std::array kOrtTypes = {
    ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8,  ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL};

class OrtBackend : public Backend {
 public:
  OrtBackend(const std::filesystem::path& model, const BackendOptions& options)
      : ort_(ort_library(options.library)), api_(*ort_.api), name_(printable(model.native())) {
    const File readable(model, O_RDONLY);
    const auto settings = make(api_.ReleaseSessionOptions, api_.CreateSessionOptions);
    check(api_.SetIntraOpNumThreads(settings.get(),
                                    static_cast<int>(runtime_thread_count(options.threads))));
    // Between calls its threads would spin on the CPUs that decode images.
    check(api_.AddSessionConfigEntry(settings.get(), "session.force_spinning_stop", "1"));
    const std::vector<OrtProvider> providers = ort_providers(options.provider);
    provider_ = providers[0].name;
    for (const OrtProvider& provider : providers) add_provider(settings.get(), provider);
    OrtSession* session = nullptr;
    ort_.check(api_.CreateSession(ort_.environment, model.c_str(), settings.get(), &session),
               name_ + ": ONNX Runtime cannot load this as an ONNX model");
    session_.reset(session, api_.ReleaseSession);
    memory_ = make(api_.ReleaseMemoryInfo, api_.CreateCpuMemoryInfo, OrtArenaAllocator,
                   OrtMemTypeDefault);

    outputs_ = names(api_.SessionGetOutputCount, api_.SessionGetOutputName);
    input_names_ = names(api_.SessionGetInputCount, api_.SessionGetInputName);
    if (input_names_.empty()) fail("{}: the model has no input; export it with one", name_);
    for (size_t i = 0; i < input_names_.size(); ++i) {
      const auto type = make(api_.ReleaseTypeInfo, api_.SessionGetInputTypeInfo, session, i);
      const OrtTensorTypeAndShapeInfo* info = nullptr;
      check(api_.CastTypeInfoToTensorInfo(type.get(), &info));
      inputs_.push_back(described(info, input_names_[i]));
    }
    metadata_ = own_metadata();
    if (!metadata_.contains("config.json")) metadata_.merge(configs_beside(model));
  }

  [[nodiscard]] std::vector<int64_t> input_shape() const override {
    return inputs_[image_input(inputs_)].shape;
  }
  [[nodiscard]] std::vector<TensorInfo> declared_inputs() const override { return inputs_; }
  [[nodiscard]] Metadata metadata() const override { return metadata_; }
  [[nodiscard]] std::string description() const override {
    return str("ONNX Runtime {} ({})", ort_.version, provider_);
  }

  [[nodiscard]] std::vector<Tensor> run(const Tensor& input) override {
    return as_floats(run_inputs(std::array{input.as(inputs_[0].type)}));
  }

  [[nodiscard]] std::vector<Tensor> run_inputs(std::span<const Tensor> inputs) override {
    if (inputs.size() != inputs_.size()) {
      fail("{}: the model has {} ({}), but was given {}", name_, counted(inputs_.size(), "input"),
           printable(joined(input_names_)), inputs.size());
    }
    std::vector<std::shared_ptr<OrtValue>> owners;
    std::vector<const OrtValue*> given;
    for (const Tensor& input : inputs) {
      const std::span<const std::byte> bytes = bytes_of_tensor(input);
      owners.push_back(make(api_.ReleaseValue, api_.CreateTensorWithDataAsOrtValue, memory_.get(),
                            const_cast<std::byte*>(bytes.data()), bytes.size(), input.shape.data(),
                            input.shape.size(), kOrtTypes.at(static_cast<size_t>(input.type))));
      given.push_back(owners.back().get());
    }
    std::vector<OrtValue*> results(outputs_.size());
    check(api_.Run(session_.get(), nullptr, c_strings(input_names_).data(), given.data(),
                   given.size(), c_strings(outputs_).data(), outputs_.size(), results.data()));
    std::vector<Tensor> tensors(outputs_.size());
    for (size_t i = 0; i < tensors.size(); ++i) {
      // The session's allocator holds the values.
      tensors[i].owner.reset(results[i], [release = api_.ReleaseValue, session = session_](
                                             OrtValue* result) { release(result); });
    }
    for (size_t i = 0; i < tensors.size(); ++i) {
      const auto info =
          make(api_.ReleaseTensorTypeAndShapeInfo, api_.GetTensorTypeAndShape, results[i]);
      const TensorInfo output = described(info.get(), outputs_[i]);
      void* data = nullptr;
      size_t count = 0;
      check(api_.GetTensorMutableData(results[i], &data));
      check(api_.GetTensorShapeElementCount(info.get(), &count));
      tensors[i] = tensor_over(
          output, {static_cast<const std::byte*>(data), count * element_size(output.type)},
          tensors[i].owner);
    }
    return tensors;
  }

 private:
  void check(OrtStatus* status) const { ort_.check(status, name_); }

  // Calls a function whose last parameter receives a new object.
  template <typename T>
  std::shared_ptr<T> make(void (*release)(T*), auto create, auto... arguments) const {
    T* made = nullptr;
    check(create(arguments..., &made));
    return {made, release};
  }

  static std::vector<const char*> c_strings(const std::vector<std::string>& texts) {
    std::vector<const char*> pointers;
    for (const std::string& text : texts) pointers.push_back(text.c_str());
    return pointers;
  }

  std::vector<std::string> names(decltype(OrtApi::SessionGetInputCount) get_count,
                                 decltype(OrtApi::SessionGetInputName) get_name) const {
    OrtAllocator* allocator = nullptr;
    size_t count = 0;
    check(api_.GetAllocatorWithDefaultOptions(&allocator));
    check(get_count(session_.get(), &count));
    std::vector<std::string> all;
    for (size_t i = 0; i < count; ++i) {
      char* name = nullptr;
      check(get_name(session_.get(), i, allocator, &name));
      all.emplace_back(name);
      allocator->Free(allocator, name);
    }
    return all;
  }

  [[nodiscard]] Metadata own_metadata() const {
    OrtAllocator* allocator = nullptr;
    check(api_.GetAllocatorWithDefaultOptions(&allocator));
    const auto model =
        make(api_.ReleaseModelMetadata, api_.SessionGetModelMetadata, session_.get());
    char** keys = nullptr;
    int64_t count = 0;
    check(api_.ModelMetadataGetCustomMetadataMapKeys(model.get(), allocator, &keys, &count));
    Metadata all;
    for (char* key : std::span(keys, count)) {
      char* value = nullptr;
      check(api_.ModelMetadataLookupCustomMetadataMap(model.get(), allocator, key, &value));
      if (value != nullptr) all.emplace(key, value);
      allocator->Free(allocator, value);
      allocator->Free(allocator, key);
    }
    allocator->Free(allocator, static_cast<void*>(keys));
    return all;
  }

  TensorInfo described(const OrtTensorTypeAndShapeInfo* info, const std::string& tensor) const {
    ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    if (info != nullptr) check(api_.GetTensorElementType(info, &type));
    const auto* const known = std::ranges::find(kOrtTypes, type);
    if (known == kOrtTypes.end()) {
      fail("{}: {} is of a type that we cannot pass; export the model with float32 at both ends",
           name_, quote(tensor));
    }
    size_t rank = 0;
    check(api_.GetDimensionsCount(info, &rank));
    std::vector<int64_t> shape(rank);
    check(api_.GetDimensions(info, shape.data(), rank));
    return {tensor, static_cast<TensorType>(known - kOrtTypes.begin()), shape};
  }

  // The library's own name for the provider.
  [[nodiscard]] std::string find_provider(const std::string& wanted) const {
    char** listed = nullptr;
    int count = 0;
    check(api_.GetAvailableProviders(&listed, &count));
    const std::vector<std::string> available(listed, listed + count);
    check(api_.ReleaseAvailableProviders(listed, count));
    std::vector<std::string> choices;
    for (const std::string& name : available) {
      choices.push_back(short_provider_name(name));
      if (choices.back() == wanted) return name;
    }
    fail(
        "ONNX Runtime {} has no provider {}; it has {}. For cuda and tensorrt, `pip install "
        "onnxruntime-gpu` in place of onnxruntime",
        ort_.version, quote(wanted), joined(choices));
  }

  void add_provider(OrtSessionOptions* settings, const OrtProvider& provider) {
    const std::string name = ort_registration_name(find_provider(provider.name));
    const std::vector<std::string>& keys = provider.keys;
    const std::vector<std::string>& values = provider.values;
    const auto append = [&](auto release, auto create, auto update, auto add) {
      const auto options = make(release, create);
      check(update(options.get(), c_strings(keys).data(), c_strings(values).data(), keys.size()));
      check(add(settings, options.get()));
    };
    if (provider.name == "cuda") {
      append(api_.ReleaseCUDAProviderOptions, api_.CreateCUDAProviderOptions,
             api_.UpdateCUDAProviderOptions, api_.SessionOptionsAppendExecutionProvider_CUDA_V2);
    } else if (provider.name == "tensorrt") {
      append(api_.ReleaseTensorRTProviderOptions, api_.CreateTensorRTProviderOptions,
             api_.UpdateTensorRTProviderOptions,
             api_.SessionOptionsAppendExecutionProvider_TensorRT_V2);
    } else if (provider.name != "cpu") {
      check(api_.SessionOptionsAppendExecutionProvider(
          settings, name.c_str(), c_strings(keys).data(), c_strings(values).data(), keys.size()));
    }
  }

  const OrtLibrary& ort_;
  const OrtApi& api_;
  std::string name_;
  std::string provider_;
  std::shared_ptr<OrtSession> session_;
  std::shared_ptr<OrtMemoryInfo> memory_;
  std::vector<std::string> input_names_;
  std::vector<TensorInfo> inputs_;
  std::vector<std::string> outputs_;
  Metadata metadata_;
};

}  // namespace
}  // namespace detail

std::shared_ptr<Backend> open_onnxruntime(const std::filesystem::path& model,
                                          const BackendOptions& options) {
  return std::make_shared<detail::OrtBackend>(model, options);
}

}  // namespace boresight
