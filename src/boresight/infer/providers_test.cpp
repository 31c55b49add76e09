#include "boresight/infer/providers.h"

#include "boresight/core/testing.h"

namespace boresight::detail {
namespace {

TEST(Providers, EachRankGetsItsOwnGpuUnlessOneIsNamed) {
  const auto on_third = [](const char* spelled) {
    return provider_for_rank(spelled, "onnxruntime", 2);
  };
  EXPECT_EQ(on_third("CUDAExecutionProvider"), "CUDAExecutionProvider:device_id=2");
  EXPECT_EQ(on_third("tensorrt:trt_fp16_enable=1"), "tensorrt:trt_fp16_enable=1,device_id=2");
  EXPECT_EQ(on_third("cuda:use_tf32=0,device_id=0"), "cuda:use_tf32=0,device_id=0");
  EXPECT_EQ(on_third("cpu"), "cpu");
  EXPECT_EQ(provider_for_rank("cuda", "torch", 2), "cuda:2");
  EXPECT_EQ(provider_for_rank("cuda", "mnn", 2), "cuda");
}

TEST(Providers, TensorRtHasCudaBehindItOnTheSameGpu) {
  const std::vector<OrtProvider> both = ort_providers("TensorRT:device_id=3,trt_fp16_enable=1");
  ASSERT_EQ(both.size(), 2);
  EXPECT_THAT(both[0].keys, testing::ElementsAre("device_id", "trt_fp16_enable"));
  EXPECT_EQ(both[1].name, "cuda");
  EXPECT_THAT(both[1].values, testing::ElementsAre("3"));
}

TEST(Providers, AreRegisteredByTheNamesThatEveryVersionKnows) {
  EXPECT_EQ(ort_registration_name("XnnpackExecutionProvider"), "XNNPACK");
  EXPECT_EQ(ort_registration_name("NewExecutionProvider"), "NewExecutionProvider");
}

}  // namespace
}  // namespace boresight::detail
