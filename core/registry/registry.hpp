// The backends and ops that a search of the plugin folders found.
#pragma once

#include "core/options.hpp"
#include "core/registry/plugin.hpp"

namespace tenon::core {

class Registry {
 public:
  struct Skipped {
    std::string path;
    std::string reason;
  };

  /// A file that is named must be a plugin; one that is found in a folder may be skipped.
  explicit Registry(const PluginSources& sources);

  const std::vector<std::string>& folders() const { return folders_; }
  /// In order of finding; none is opened yet.
  const std::vector<const Backend*>& backends() const { return backends_; }
  const std::vector<Skipped>& skipped() const { return skipped_; }

  /// Null if there is none of that name.
  const Backend* find_backend(std::string_view name) const;
  const Op* find_op(std::string_view name) const;

  /// Throws unless "backend.key" is an option that a backend has declared.
  void check_option(std::string_view option) const;

  /// Where it looked and what it skipped, for an error message.
  std::string describe_search() const;

 private:
  void admit_named(const std::string& file);
  void discover();
  void search(const std::string& folder);
  void admit_linked(PluginEntry* entry);
  void admit(const Plugin& plugin);

  std::vector<std::string> folders_;
  std::vector<const Plugin*> plugins_;
  std::vector<const Backend*> backends_;
  std::vector<Skipped> skipped_;
};

}  // namespace tenon::core
