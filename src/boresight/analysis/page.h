// The report's page: page/report.html, with its styles, its scripts and its data.
#pragma once

#include "boresight/analysis/report_parts.h"

namespace boresight::detail {

/// The page's member "rows", or null. Adds warnings about pictures, and throws as pictures_for
/// does.
[[nodiscard]] std::string rows_json(const ReportParts& parts, const ReportOptions& options,
                                    std::vector<std::string>& warnings);

/// `report` is the report's JSON, and `rows` is from rows_json.
[[nodiscard]] std::string page_of(const ReportParts& parts, std::string_view report,
                                  std::string_view rows);

}  // namespace boresight::detail
