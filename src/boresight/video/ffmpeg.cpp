#include "boresight/video/ffmpeg.h"

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <vector>

#include "boresight/core/text.h"
#include "boresight/video/ffmpeg_folder.h"

namespace boresight::detail {

#define BORESIGHT_ENTRY(name) extern const FfmpegLayout name;  // NOLINT(*-macro-parentheses)
#include "layouts.inc"
#undef BORESIGHT_ENTRY

namespace {

// The newest comes first.
constexpr std::array kLayouts = {
#define BORESIGHT_ENTRY(name) &(name),
#include "layouts.inc"
#undef BORESIGHT_ENTRY
};

std::mutex suggestion_mutex;
std::filesystem::path suggested_folder;

// Without a folder, a name for the system's loader. Wheels add a hash and a minor version to the
// names, as in libavformat-5b1d3c2e.so.62.3.100. Empty if the folder has none.
std::string library_in(const std::filesystem::path& folder, const std::string& stem, int major) {
  const std::string suffix = str(".so.{}", major);
  if (folder.empty()) return stem + suffix;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(folder, absent)) {
    const std::string name = entry.path().filename().native() + '.';
    if (name.starts_with(stem) && name.find(suffix + '.') != name.npos) return entry.path();
  }
  return {};
}

// Many builds, PyAV's older wheels among them, do not say that the libraries they need lie beside
// them. The loader's error starts with the one that it misses, so that one is opened first.
void* open_with_neighbours(const std::filesystem::path& file, std::string& problem, int depth = 0) {
  constexpr int kDeepest = 8;
  for (std::string tried;;) {
    if (void* const handle = dlopen(file.c_str(), RTLD_NOW)) return handle;
    problem = dlerror();
    const std::string needed = problem.substr(0, problem.find(':'));
    const std::filesystem::path neighbour = file.parent_path() / needed;
    if (std::error_code absent; depth == kDeepest || std::exchange(tried, needed) == needed ||
                                needed.find('/') != needed.npos || !exists(neighbour, absent) ||
                                open_with_neighbours(neighbour, problem, depth + 1) == nullptr)
      return nullptr;
  }
}

// The libraries are never unloaded, for their threads may outlive any owner. `problem` gets the
// reason why libraries that are there cannot be used.
std::optional<Ffmpeg> load_ffmpeg_from(const std::filesystem::path& folder, std::string& problem) {
  for (const FfmpegLayout* layout : kLayouts) {
    bool complete = true;
    const auto open = [&](const char* stem, int major) {
      const std::string file = library_in(folder, stem, major);
      void* const handle = folder.empty() ? dlopen(file.c_str(), RTLD_NOW)
                           : file.empty() ? nullptr
                                          : open_with_neighbours(file, problem);
      complete = handle != nullptr;
      return handle;
    };
    // A handle also finds the symbols of the libraries that it needs: libavcodec and libavutil.
    void* const format = open("libavformat", layout->avformat_major);
    if (!complete) continue;
    void* const scale = open("libswscale", layout->swscale_major);
    if (!complete) {
      problem = str("libavformat is there, but libswscale.so.{} is not", layout->swscale_major);
      continue;
    }
    Ffmpeg av{*layout};
    const auto find = [&]<typename T>(void* handle, const char* name, T& function) {
      function = reinterpret_cast<T>(dlsym(handle, name));
      if (function == nullptr) problem = str("its libraries lack {}", name);
      complete &= function != nullptr;
    };
#define BORESIGHT_FIND_FFMPEG(name) find(format, #name, av.name);
#define BORESIGHT_FIND_SWSCALE(name) find(scale, #name, av.name);
    BORESIGHT_FFMPEG_FUNCTIONS(BORESIGHT_FIND_FFMPEG)
    BORESIGHT_SWSCALE_FUNCTIONS(BORESIGHT_FIND_SWSCALE)
    if (complete) return av;
  }
  return {};
}

Ffmpeg load_ffmpeg() {
  const char* const chosen = std::getenv("BORESIGHT_FFMPEG");
  std::vector<std::filesystem::path> folders = {""};
  std::string problem = "none were found";
  if (chosen != nullptr && *chosen != 0) {
    folders = {chosen};
    problem = str("BORESIGHT_FFMPEG is {}, which holds none", chosen);
  } else if (const std::scoped_lock lock(suggestion_mutex); !suggested_folder.empty()) {
    folders.insert(folders.begin(), suggested_folder);
    problem = str("those in {} are of another version", suggested_folder.native());
  }
  for (const std::filesystem::path& folder : folders) {
    const std::optional<Ffmpeg> av = load_ffmpeg_from(folder, problem);
    if (!av) continue;
    av->av_log_set_level(AV_LOG_QUIET);  // Errors come back as codes, and we never print.
    return *av;
  }
  constexpr int kMajorBeforeVersionOne = 54;  // FFmpeg 5 has libavformat 59.
  throw Error(
      str("videos need the libraries of FFmpeg {} to {}, and {}. For Python, run `pip install "
          "\"av<19\"`. Otherwise install the system's ffmpeg package, or set "
          "BORESIGHT_FFMPEG to the folder that holds libavformat",
          kLayouts.back()->avformat_major - kMajorBeforeVersionOne,
          kLayouts.front()->avformat_major - kMajorBeforeVersionOne, printable(problem)));
}

}  // namespace

void suggest_ffmpeg_folder(const std::filesystem::path& folder) {
  const std::scoped_lock lock(suggestion_mutex);
  suggested_folder = folder;
}

const Ffmpeg& ffmpeg() {
  static const Ffmpeg loaded = load_ffmpeg();
  return loaded;
}

std::string Ffmpeg::reason(int status) const {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  av_strerror(status, text.data(), text.size());
  return text.data();
}

void FfmpegFree::operator()(AVPacket* packet) const { ffmpeg().av_packet_free(&packet); }
void FfmpegFree::operator()(AVFrame* frame) const { ffmpeg().av_frame_free(&frame); }
void FfmpegFree::operator()(AVCodecContext* codec) const { ffmpeg().avcodec_free_context(&codec); }
void FfmpegFree::operator()(AVCodecParameters* parameters) const {
  ffmpeg().avcodec_parameters_free(&parameters);
}
void FfmpegFree::operator()(SwsContext* scaler) const { ffmpeg().sws_freeContext(scaler); }
void FfmpegFree::operator()(AVIOContext* io) const {
  ffmpeg().av_free(io->*ffmpeg().io_buffer);
  ffmpeg().avio_context_free(&io);
}
void FfmpegFree::operator()(AVFormatContext* format) const {
  ffmpeg().avformat_close_input(&format);
}

FfmpegOptions::FfmpegOptions(std::initializer_list<std::pair<const char*, std::string>> options) {
  for (const auto& [name, value] : options) {
    if (av_.av_dict_set(&dictionary_, name, value.c_str(), 0) < 0) throw std::bad_alloc();
  }
}

FfmpegOptions::~FfmpegOptions() { av_.av_dict_free(&dictionary_); }

FfmpegPtr<SwsContext> make_scaler(const PixelLayout& from, const PixelLayout& to) {
  const Ffmpeg& av = ffmpeg();
  FfmpegPtr<SwsContext> scaler = owned(av.sws_alloc_context());
  const auto set = [&](const std::string& name, int value) {
    av.av_opt_set_int(scaler.get(), name.c_str(), value, 0);
  };
  set("sws_flags", SWS_BILINEAR);
  for (const auto& [side, layout] :
       {std::pair<std::string, PixelLayout>("src", from), {"dst", to}}) {
    set(side + "w", layout.size.width);
    set(side + "h", layout.size.height);
    set(side + "_format", layout.format);
    set(side + "_range", layout.full_range);
    int across = 0;
    int down = 0;
    av.av_pix_fmt_get_chroma_sub_sample(static_cast<AVPixelFormat>(layout.format), &across, &down);
    // Colour samples lie midway between those of brightness, but for these.
    const int location = layout.chroma_location;
    const bool top = location == AVCHROMA_LOC_TOPLEFT;
    if (across > 0 && (top || location == AVCHROMA_LOC_LEFT)) set(side + "_h_chr_pos", 0);
    if (down > 0 && top) set(side + "_v_chr_pos", 0);
  }
  if (av.sws_init_context(scaler.get(), nullptr, nullptr) < 0) return nullptr;
  constexpr int kOne = 1 << 16;  // Of contrast and saturation.
  av.sws_setColorspaceDetails(scaler.get(), av.sws_getCoefficients(from.matrix), from.full_range,
                              av.sws_getCoefficients(to.matrix), to.full_range, 0, kOne, kOne);
  return scaler;
}

}  // namespace boresight::detail
