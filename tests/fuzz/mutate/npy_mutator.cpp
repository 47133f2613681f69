// Changes the words of a .npy header, and keeps its length right.
#include <array>

#include "mutators.hpp"
#include "tree.hpp"

namespace tenon::fuzz {

bool mutate_npy(std::string& file, std::string_view /*donor*/, Dice& dice) {
  static constexpr std::array words = {
      "0,", "1,", "1,1,1,1,1,1,1,1,", "True", ">", "f2", "i8", "u8", "b1", "(", ")", "'", "L", ""};
  constexpr size_t length_at = 8;
  constexpr size_t header_at = 10;  // in version 1
  const size_t end = file.find('\n', header_at);
  if (end == file.npos || dice.one_in(3)) return false;
  std::string header = file.substr(header_at, end + 1 - header_at);
  const size_t shape_at = header.find('(') + 1;
  if (dice.one_in(3)) {
    header.insert(shape_at, dice.one_in(2) ? std::to_string(dice.extreme_integer()) + "," : "0,");
  } else if (dice.one_in(2)) {
    header.replace(dice.below(header.size()), dice.below(3), dice.pick(words));
  } else {
    mutate_bytes(header);
  }
  file.replace(header_at, end + 1 - header_at, header);
  file[length_at] = static_cast<char>(header.size() % 256);
  file[length_at + 1] = static_cast<char>(header.size() / 256);
  return true;
}

}  // namespace tenon::fuzz
