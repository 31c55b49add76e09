// A user's Decoder as a Head.
#pragma once

#include "boresight/infer/decoder.h"
#include "boresight/infer/head.h"

namespace boresight::detail {

[[nodiscard]] std::shared_ptr<const Head> make_decoder_head(std::shared_ptr<const Decoder> decoder,
                                                            const SettingReader& settings);

}  // namespace boresight::detail
