// FlatBuffers as trees.
#pragma once

#include <memory>

#include "tree.hpp"

namespace flatbuffers {
class Parser;
}

namespace tenon::fuzz {

class FlatSchema {
 public:
  /// The path of a .fbs file, from the root of the checkout.
  explicit FlatSchema(const std::string& path);

  /// Nothing if it is malformed. A number that the buffer leaves out is there with its default.
  std::optional<Field> parse(std::string_view buffer) const;
  std::string write(const Field& root) const;

 private:
  std::shared_ptr<flatbuffers::Parser> parser_;
};

}  // namespace tenon::fuzz
