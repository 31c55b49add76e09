#include "boresight/metrics/joint_errors.h"

#include <cmath>

namespace boresight::detail {
namespace {

using Quaternion = std::array<double, 4>;
using Symmetric4 = std::array<Quaternion, 4>;

void move_to_origin(Skeleton& pose, Joint origin) {
  for (Joint& joint : pose) {
    for (size_t axis = 0; axis < 3; ++axis) joint[axis] -= origin[axis];
  }
}

Joint centre_of(const Skeleton& pose) {
  Joint sum{};
  for (const Joint& joint : pose) {
    for (size_t axis = 0; axis < 3; ++axis) sum[axis] += joint[axis];
  }
  for (double& value : sum) value /= static_cast<double>(pose.size());
  return sum;
}

double mean_distance(const Skeleton& a, const Skeleton& b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i)
    sum += std::hypot(a[i][0] - b[i][0], a[i][1] - b[i][1], a[i][2] - b[i][2]);
  return sum / static_cast<double>(a.size());
}

// The largest eigenvalue and its unit vector, by Jacobi's rotations.
std::pair<double, Quaternion> leading_eigenpair(Symmetric4 m) {
  Symmetric4 vectors = {{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}}};
  bool turned = true;
  for (int sweep = 0; sweep < 32 && turned; ++sweep) {
    turned = false;
    for (size_t p = 0; p < 3; ++p) {
      for (size_t q = p + 1; q < 4; ++q) {
        if (std::abs(m[p][q]) <= 1e-17 * (std::abs(m[p][p]) + std::abs(m[q][q]))) continue;
        turned = true;
        const double theta = (m[q][q] - m[p][p]) / (2 * m[p][q]);
        const double tangent =
            std::copysign(1.0, theta) / (std::abs(theta) + std::sqrt(theta * theta + 1));
        const double cosine = 1 / std::sqrt(tangent * tangent + 1);
        const auto turn = [&](double& a, double& b) {
          const double was = a;
          a = cosine * (was - tangent * b);
          b = cosine * (tangent * was + b);
        };
        for (size_t k = 0; k < 4; ++k) turn(m[k][p], m[k][q]);
        for (size_t k = 0; k < 4; ++k) turn(m[p][k], m[q][k]);
        for (size_t k = 0; k < 4; ++k) turn(vectors[p][k], vectors[q][k]);
        m[p][q] = m[q][p] = 0;
      }
    }
  }
  size_t top = 0;
  for (size_t i = 1; i < 4; ++i) top = m[i][i] > m[top][top] ? i : top;
  return {m[top][top], vectors[top]};
}

Joint rotated(const Joint& point, const Quaternion& turn) {
  const auto cross = [&](const Joint& v) {
    return Joint{turn[2] * v[2] - turn[3] * v[1], turn[3] * v[0] - turn[1] * v[2],
                 turn[1] * v[1] - turn[2] * v[0]};
  };
  const Joint once = cross(point);
  const Joint twice = cross(once);
  Joint result = point;
  for (size_t axis = 0; axis < 3; ++axis) result[axis] += 2 * (turn[0] * once[axis] + twice[axis]);
  return result;
}

}  // namespace

double pelvis_aligned_error(Skeleton found, Skeleton truth) {
  for (Skeleton* pose : {&found, &truth})
    move_to_origin(*pose, centre_of({(*pose)[2], (*pose)[3]}));
  return mean_distance(found, truth);
}

// Horn's quaternion method gives the same fit as the references' SVD, and can never reflect.
double procrustes_aligned_error(Skeleton found, Skeleton truth) {
  for (Skeleton* pose : {&found, &truth}) move_to_origin(*pose, centre_of(*pose));
  std::array<Joint, 3> k{};
  double spread = 0;
  for (size_t joint = 0; joint < found.size(); ++joint) {
    for (size_t a = 0; a < 3; ++a) {
      spread += found[joint][a] * found[joint][a];
      for (size_t b = 0; b < 3; ++b) k[a][b] += found[joint][a] * truth[joint][b];
    }
  }
  const auto [fit, turn] = leading_eigenpair({{
      {k[0][0] + k[1][1] + k[2][2], k[1][2] - k[2][1], k[2][0] - k[0][2], k[0][1] - k[1][0]},
      {k[1][2] - k[2][1], k[0][0] - k[1][1] - k[2][2], k[0][1] + k[1][0], k[2][0] + k[0][2]},
      {k[2][0] - k[0][2], k[0][1] + k[1][0], k[1][1] - k[0][0] - k[2][2], k[1][2] + k[2][1]},
      {k[0][1] - k[1][0], k[2][0] + k[0][2], k[1][2] + k[2][1], k[2][2] - k[0][0] - k[1][1]},
  }});
  const double scale = spread > 0 ? fit / spread : 0;
  for (Joint& joint : found) {
    joint = rotated(joint, turn);
    for (double& value : joint) value *= scale;
  }
  return mean_distance(found, truth);
}

}  // namespace boresight::detail
