// A model's backends in order of preference, and the asking of their creators.
#pragma once

#include <set>

#include "core/options.hpp"
#include "core/schedule/assignment.hpp"
#include "core/schedule/declines.hpp"

namespace tenon::core {

struct Backend;
class Host;
class NodeView;
class Registry;

/// Backends of equal rank, which compete on cost.
using Tier = std::vector<const Backend*>;

/// Opens the backends that the options ask for. Throws if one is missing or cannot start.
std::vector<Tier> rank_backends(const Registry& registry, const Options& options);

class Tiers {
 public:
  Tiers(std::vector<Tier> tiers, const Host& host);

  /// Those that constants are folded on: only host memory and the plain format.
  Tiers for_folding() const;

  size_t size() const { return tiers_.size(); }
  const Tier& operator[](size_t tier) const { return tiers_[tier]; }
  /// The tier that does shape arithmetic, if there is one.
  std::optional<size_t> last_resort() const;
  bool has_creator(size_t tier, std::string_view op) const;
  bool takes_partitions(size_t tier) const { return !partitioners_[tier].empty(); }
  /// No creator is asked about a node that it has declined here. Copies of the tiers share them.
  Declines& declines() const { return *declines_; }

  /// The offers of a tier for a node's own op. There are no choices if all decline.
  Assignment ask(const Node& node, size_t tier) const;
  /// Those of one creator, for a node from an Encloser.
  Assignment ask_about_subgraph(const Node& node, size_t tier, const Creator& creator) const;
  /// By the op's name, and failing that as a Raster.
  Assignment claim(const Node& node, size_t tier) const;
  /// Finds a creator that supports the node as a part, and that has not given it back `earlier`.
  Assignment ask_as_part(const Node& node, size_t tier, const Refusals& earlier) const;
  /// For a conversion between a backend's own format and the plain one.
  Assignment converter(Format own) const;

 private:
  void ask_creators(const Node& node, const NodeView& view, std::span<const Creator> creators,
                    Assignment& assignment) const;

  std::vector<Tier> tiers_;
  std::vector<std::vector<const Creator*>> partitioners_;  // of each tier
  const Host* host_;
  std::shared_ptr<Declines> declines_ = std::make_shared<Declines>();
  std::set<Format> formats_ = {TENON_FORMAT_PLAIN};  // those that any creator is registered for
};

}  // namespace tenon::core
