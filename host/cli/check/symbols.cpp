// Reads the dynamic symbol table from an ELF file.
#include "cli/check/symbols.hpp"

#include <cxxabi.h>
#include <link.h>

#include <algorithm>
#include <cstring>

#include "cli/data/files.hpp"
#include "cli/failure.hpp"
#include "cli/text.hpp"

namespace tenon::cli {
namespace {

struct Symbol {
  std::string name;
  bool is_defined;
  bool is_weak;
};

template <class Record>
Record record_at(const std::string& file, uint64_t table, uint64_t index = 0) {
  if (table > file.size() || index >= (file.size() - table) / sizeof(Record)) {
    bad_input("its tables lie outside the file");
  }
  Record record;
  std::memcpy(&record, &file[table + index * sizeof record], sizeof record);
  return record;
}

/// Those that are not local.
std::vector<Symbol> dynamic_symbols(const std::string& file) {
  const auto header = record_at<ElfW(Ehdr)>(file, 0);
  for (size_t i = 0; i < header.e_shnum; ++i) {
    const auto table = record_at<ElfW(Shdr)>(file, header.e_shoff, i);
    if (table.sh_type != SHT_DYNSYM) continue;
    const auto names = record_at<ElfW(Shdr)>(file, header.e_shoff, table.sh_link);
    std::vector<Symbol> symbols;
    for (size_t j = 0; j < table.sh_size / sizeof(ElfW(Sym)); ++j) {
      const auto symbol = record_at<ElfW(Sym)>(file, table.sh_offset, j);
      const int binding = ELF64_ST_BIND(symbol.st_info);
      // An absolute symbol is the name of a version.
      if (binding == STB_LOCAL || symbol.st_shndx == SHN_ABS) continue;
      record_at<char>(file, names.sh_offset, symbol.st_name);
      symbols.push_back({&file[names.sh_offset + symbol.st_name], symbol.st_shndx != SHN_UNDEF,
                         binding != STB_GLOBAL});
    }
    return symbols;
  }
  bad_input("it has no section of dynamic symbols to audit");
}

bool is_expected(std::string_view name) {
  constexpr std::array<std::string_view, 6> expected = {
      "tenon_plugin_entry", "_init", "_fini", "_edata", "_end", "__bss_start"};
  return std::ranges::find(expected, name) != expected.end();
}

/// Whether a mangled name lies in `std` or `__gnu_cxx`, or is a placement `new` or `delete`. Their
/// headers force them to be visible.
bool is_of_standard_library(std::string_view name) {
  if (!name.starts_with("_Z")) return false;
  name.remove_prefix(2);
  for (const std::string_view prefix : {"TI", "TS", "TV", "GV", "Z", "N", "K", "R", "O"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  return name.starts_with('S') || name.starts_with("9__gnu_cxx") || name == "nwmPv" ||
         name == "dlPvS_";
}

std::string demangled(const std::string& name) {
  const std::unique_ptr<char, void (*)(void*)> text(
      name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr)
                             : nullptr,
      std::free);
  return text ? text.get() : name;
}

std::string first_few(std::vector<std::string> names) {
  constexpr size_t shown = 4;
  const size_t count = names.size();
  names.resize(std::min(count, shown));
  return join(names, ", ") + (count > shown ? fmt::format(" and {} more", count - shown) : "");
}

}  // namespace

size_t audit_symbols(const std::string& library) {
  std::vector<std::string> strays;
  std::vector<std::string> borrowed;
  size_t standard = 0;
  for (const auto& [name, is_defined, is_weak] : dynamic_symbols(read_file(library))) {
    if (!is_defined) {
      if (name.starts_with("tenon_")) borrowed.push_back(name);
    } else if (is_weak && is_of_standard_library(name)) {
      ++standard;
    } else if (!is_expected(name)) {
      strays.push_back(demangled(name));
    }
  }
  if (!borrowed.empty()) {
    bad_input("it needs {}, but a plugin links nothing of Tenon", first_few(borrowed));
  }
  if (!strays.empty()) {
    bad_input("it exports {}; hide all but tenon_plugin_entry, as tenon_add_plugin() does",
              first_few(strays));
  }
  return standard;
}

}  // namespace tenon::cli
