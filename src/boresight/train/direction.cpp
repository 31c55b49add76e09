#include "boresight/train/direction.h"

#include <algorithm>
#include <string>
#include <vector>

namespace boresight::detail {
namespace {

constexpr std::string_view kLosses = " loss losses error errors err ";
constexpr std::string_view kFalling =
    " absrel abs ade asd assd bce bpd brier ce cer chamfer cost distance ece eer entropy epe fde "
    "fid fn fnr fp fpr frr fvd hausdorff hd idsw kid kl kld l1 l2 latency lpips mae mape masd "
    "mpjpe mpjve mpvpe msd mse msle niqe nll nme nmse pampjpe perplexity ppl pve rmse rmsle silog "
    "smape sqrel wer ";
constexpr std::string_view kRising =
    " aacc acc accuracy ap apl apm aps ar arl arm ars assa auc aupr auprc auroc bleu cider "
    "correlation deta dice dsc f1 fbeta fitness fscore hota idf1 iou jaccard kappa macc map mar "
    "mcc "
    "mdice meteor miou mota mrr ndcg nds nsd oks pck pckh pearson pq precision psnr r2 recall "
    "reward "
    "rouge rq sensitivity spearman specificity sq ssim tpr ";
constexpr std::string_view kNegations = " neg negative minus inv inverse ";
constexpr std::string_view kDoubts = " diff drop gap miss rel std var ";

bool is_ascii_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_ascii_lower(char c) { return c >= 'a' && c <= 'z'; }

// `word` is in `list`, as it is or without the digits at its end: "hd95", "AP50".
bool is_listed(std::string word, std::string_view list) {
  if (list.find(" " + word + " ") != std::string_view::npos) return true;
  word.erase(word.find_last_not_of("0123456789") + 1);
  return !word.empty() && list.find(" " + word + " ") != std::string_view::npos;
}

// In lower case. "valLoss" is two words and "mIoU" three, unless `whole`.
std::vector<std::string> words_of(std::string_view name, bool whole) {
  std::vector<std::string> words;
  bool open = false;
  for (size_t i = 0; i < name.size(); ++i) {
    const char c = name[i];
    const bool in_word = is_ascii_upper(c) || is_ascii_lower(c) || (c >= '0' && c <= '9');
    const bool hump = !whole && i > 0 && is_ascii_upper(c) && is_ascii_lower(name[i - 1]);
    if (in_word && (!open || hump)) words.emplace_back();
    if (in_word) words.back() += is_ascii_upper(c) ? static_cast<char>(c - 'A' + 'a') : c;
    open = in_word;
  }
  return words;
}

}  // namespace

Direction direction_of_name(std::string_view name) {
  for (const bool whole : {true, false}) {
    const std::vector<std::string> words = words_of(name, whole);
    const auto has = [&](std::string_view list) {
      return std::ranges::any_of(words, [&](const auto& word) { return is_listed(word, list); });
    };
    const bool falls = has(kLosses) || has(kFalling);
    if (!falls && !has(kRising)) continue;
    if (has(kNegations)) return {falls, true};
    // "dice_loss" and "loss_iou" are losses, but "error_recall" could be either.
    if (has(" loss losses ") || is_listed(words.back(), kLosses)) return {false, false};
    // In "dice_celoss" or "iou_std", the word that we know is not the whole story.
    const bool hides_loss = !was_higher_better(name) && !has(" gloss ");
    if (!falls && (hides_loss || has(kDoubts))) return {false, true};
    return {!falls, falls && has(kRising)};
  }
  return {was_higher_better(name), true};
}

bool was_higher_better(std::string_view name) {
  return name.find("loss") == std::string_view::npos &&
         name.find("error") == std::string_view::npos;
}

}  // namespace boresight::detail
