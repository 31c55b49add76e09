#include "boresight/tracking/assignment.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "boresight/core/interrupt.h"
#include "boresight/labels/id_index.h"

namespace boresight::detail {

std::span<const uint32_t> Assigner::solve(std::span<const Link> links, size_t rows,
                                          size_t columns) {
  if (!take_favourites(links, &Link::column, columns, &Link::row, rows) &&
      !take_favourites(links, &Link::row, rows, &Link::column, columns)) {
    if (rows <= columns) {
      search(links, &Link::row, rows, &Link::column, columns);
    } else {
      search(links, &Link::column, columns, &Link::row, rows);
    }
  }
  return chosen_;
}

bool Assigner::take_favourites(std::span<const Link> links, End owner, size_t owners, End other,
                               size_t others) {
  constexpr double kClearLead = 1e-9;  // Far above the search's rounding errors.
  weights_.assign(owners, 0);
  for (const Link& link : links)
    weights_[link.*owner] = std::max(weights_[link.*owner], link.weight);
  other_of_.assign(owners, kNone);
  owner_of_.assign(others, kNone);
  chosen_.clear();
  for (uint32_t i = 0; i < links.size(); ++i) {
    const Link& link = links[i];
    if (link.weight < weights_[link.*owner] - kClearLead) continue;
    if (link.weight < kClearLead || std::exchange(other_of_[link.*owner], link.*other) != kNone ||
        std::exchange(owner_of_[link.*other], link.*owner) != kNone)
      return false;
    chosen_.push_back(i);
  }
  return true;
}

void Assigner::search(std::span<const Link> links, End owner, size_t owners, End other,
                      size_t others) {
  first_link_.assign(owners + 2, 0);
  for (const Link& link : links) ++first_link_[link.*owner + 2];
  std::partial_sum(first_link_.begin(), first_link_.end(), first_link_.begin());
  links_by_owner_.resize(links.size());
  for (uint32_t i = 0; i < links.size(); ++i)
    links_by_owner_[first_link_[links[i].*owner + 1]++] = i;

  other_of_.assign(owners, kNone);
  owner_of_.assign(others, kNone);
  owner_price_.assign(owners, 0);
  other_price_.assign(others, 0);
  weights_.assign(others, 0);
  reached_from_.resize(others);
  open_.resize(others);
  for (uint32_t start = 0; start < owners; ++start) {
    if (start % 64 == 63) check_interrupt();
    augment(links, other, start);
  }
  chosen_.clear();
  for (uint32_t i = 0; i < links.size(); ++i) {
    if (other_of_[links[i].*owner] == links[i].*other) chosen_.push_back(i);
  }
}

// Dijkstra's search from `start` to a free partner, with minus the weights as costs. The order of
// `open_` and of the arithmetic decide ties, and are SciPy's.
void Assigner::augment(std::span<const Link> links, End other, uint32_t start) {
  std::iota(open_.rbegin(), open_.rend(), 0);
  distance_.assign(open_.size(), HUGE_VAL);
  size_t remaining = open_.size();
  double length = 0;
  for (uint32_t owner = start; owner != kNone; owner = owner_of_[open_[remaining]]) {
    const std::span own(links_by_owner_.data() + first_link_[owner],
                        links_by_owner_.data() + first_link_[owner + 1]);
    for (const uint32_t i : own) weights_[links[i].*other] = links[i].weight;
    size_t nearest = 0;
    double least = HUGE_VAL;
    for (size_t place = 0; place < remaining; ++place) {
      const uint32_t next = open_[place];
      const double through = length - weights_[next] - owner_price_[owner] - other_price_[next];
      if (through < distance_[next]) {
        distance_[next] = through;
        reached_from_[next] = owner;
      }
      if (distance_[next] < least || (distance_[next] == least && owner_of_[next] == kNone)) {
        least = distance_[next];
        nearest = place;
      }
    }
    for (const uint32_t i : own) weights_[links[i].*other] = 0;
    length = least;
    std::swap(open_[nearest], open_[--remaining]);
  }

  owner_price_[start] += length;
  for (const uint32_t passed : std::span(open_).subspan(remaining + 1)) {
    owner_price_[owner_of_[passed]] += length - distance_[passed];
    other_price_[passed] -= length - distance_[passed];
  }
  for (uint32_t partner = open_[remaining]; partner != kNone;) {
    const uint32_t owner = owner_of_[partner] = reached_from_[partner];
    partner = std::exchange(other_of_[owner], partner);
  }
}

double Assigner::best_total(std::span<const Link> links, size_t rows, size_t columns) {
  // Union-find over the rows, and after them the columns.
  std::vector<uint32_t> parent(rows + columns);
  std::iota(parent.begin(), parent.end(), 0);
  const auto root = [&](uint32_t node) {
    while (parent[node] != node) node = parent[node] = parent[parent[node]];
    return node;
  };
  for (const Link& link : links) parent[root(rows + link.column)] = root(link.row);

  struct Part {
    std::vector<Link> links;
    uint32_t rows = 0;
    uint32_t columns = 0;
  };
  std::vector<Part> parts(rows);
  std::vector<uint32_t> number(rows + columns, kNone);  // Within its part.
  for (const Link& link : links) {
    Part& part = parts[root(link.row)];
    if (number[link.row] == kNone) number[link.row] = part.rows++;
    if (number[rows + link.column] == kNone) number[rows + link.column] = part.columns++;
    part.links.push_back({number[link.row], number[rows + link.column], link.weight});
  }
  double total = 0;
  for (const Part& part : parts) {
    for (const uint32_t i : solve(part.links, part.rows, part.columns))
      total += part.links[i].weight;
  }
  return total;
}

}  // namespace boresight::detail
