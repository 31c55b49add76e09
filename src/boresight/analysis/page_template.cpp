#include "boresight/analysis/page_template.h"

namespace boresight::detail {

std::string_view page_template() {
  return
#include "page.inc"
      ;
}

}  // namespace boresight::detail
