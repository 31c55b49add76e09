#include "boresight/loader/ava_clock.h"

#include <algorithm>
#include <cmath>

#include "boresight/core/text.h"

namespace boresight::detail {
namespace {

constexpr double kCutSeconds = 901;
constexpr double kLongestCut = 902;  // A cut without re-encoding is longer, as it starts too early.
constexpr double kEndSlack = 0.1;    // Seconds by which a key frame may lie past the end.

// Returns the film's second at which the video starts.
double set_ava_clock(ClipVideo& video, double seconds, const ClipOptions& options) {
  const double start = options.first_second.value_or(seconds <= kLongestCut ? kAvaFirstSecond : 0);
  video.step = 1.0 / kAvaFramesPerSecond;
  video.first_time = kAvaFirstSecond - start;
  const double frames = (seconds - video.first_time + kEndSlack) * kAvaFramesPerSecond;
  video.length = static_cast<int>(std::clamp(frames, 1.0, 1e9));
  return start;
}

VideoFit describe_start(double seconds, double start, const ClipOptions& options) {
  if (options.first_second) return {};
  if (start == 0) return {.note = "it is taken for the whole film"};
  if (seconds >= kCutSeconds - 2) return {.note = "it is taken for the cut from second 900"};
  return {.warning = str("it lasts {:.1f} s, where the usual cut lasts 901, so its start cannot be "
                         "checked. Second 900 is assumed; state it with `first_second`",
                         seconds)};
}

// The frame rate at which so many pictures are a cut of 901 or 900 seconds. Otherwise 0.
double rate_of_cut(int pictures) {
  constexpr double kNtsc = 1000.0 / 1001;
  // At 29.97 a second, the longer cut has only three pictures more than the shorter has at 30.
  if (pictures >= 27'000 && pictures <= 27'002) return kAvaFramesPerSecond;
  for (const double seconds : {kCutSeconds, kCutSeconds - 1}) {
    for (const double rate : {30.0, 30 * kNtsc, 25.0, 24.0, 24 * kNtsc, 60.0, 60 * kNtsc, 50.0,
                              20.0, 15.0, 12.0, 10.0}) {
      if (std::abs(pictures - seconds * rate) <= 6) return rate;
    }
  }
  return 0;
}

}  // namespace

VideoFit fit_ava_file(ClipVideo& video, const VideoFacts& facts, int last_key,
                      const ClipOptions& options) {
  // Where the rate varies, the average says little of how long the last frame is shown.
  const double seconds = facts.times.back() + std::min(1 / facts.frame_rate, 1.0);
  const double start = set_ava_clock(video, seconds, options);
  if (last_key <= video.length) return describe_start(seconds, start, options);
  return {.refusal = str("it lasts {:.1f} s, so from second {} it does not reach its last "
                         "annotation, at second {}. Use the whole film or its 901 seconds from "
                         "second 900, state another start with `first_second`",
                         seconds, start, kAvaFirstSecond + last_key / kAvaFramesPerSecond)};
}

VideoFit fit_ava_folder(ClipVideo& video, const ClipOptions& options) {
  video.pictures_per_second = options.frame_rate.value_or(kAvaFramesPerSecond);
  const double seconds = video.pictures / video.pictures_per_second;
  const double start = set_ava_clock(video, seconds, options);
  const double rate = rate_of_cut(video.pictures);
  if (options.frame_rate) {
    // A rate that is too low makes a cut look like a whole film.
    if (rate == 0 || options.first_second || std::abs(rate / *options.frame_rate - 1) < 0.002)
      return describe_start(seconds, start, options);
    return {.refusal =
                str("its {} frames are the usual cut at {:.5g} a second, but `frame_rate` is "
                    "{}. Correct that, or confirm it by giving `first_second` too",
                    video.pictures, rate, *options.frame_rate)};
  }
  if (start != kAvaFirstSecond && options.first_second)
    return {.refusal = "its frame rate cannot be checked; give `frame_rate` with `first_second`"};
  if (rate == kAvaFramesPerSecond) return {};
  const std::string found = str("it has {}, where 30 a second from second 900 to 1801 make 27030",
                                counted(video.pictures, "frame"));
  if (rate > 0) {
    return {.refusal =
                str("{}. If it has {:.5g} a second, give `frame_rate={:.5g}`", found, rate, rate)};
  }
  if (seconds > kLongestCut) {
    return {.refusal = found + ". If it is the whole film, or has another rate, give `frame_rate`"};
  }
  return {.warning = found +
                     ". That rate and start are assumed, and cannot be checked; state "
                     "them with `frame_rate` and `first_second`"};
}

}  // namespace boresight::detail
