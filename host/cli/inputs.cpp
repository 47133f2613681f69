// Gathers a model's inputs from the files that --input names, and makes up the rest.
#include "cli/inputs.hpp"

#include <algorithm>
#include <random>

#include "cli/data/files.hpp"
#include "cli/data/image.hpp"
#include "cli/data/npy.hpp"
#include "cli/failure.hpp"
#include "cli/image_input.hpp"
#include "cli/output.hpp"
#include "cli/text.hpp"

namespace tenon::cli {
namespace {

using Ports = std::span<const tenon_port>;
using Paths = std::vector<std::optional<std::string>>;

std::string names_text(Ports ports) {
  std::vector<std::string> names;
  for (const tenon_port& port : ports) names.push_back(fmt::format(R"("{}")", port.name));
  return names.empty() ? "none" : join(names, ", ");
}

/// Both a name and a path may hold '=', so the longest of the model's names, or the disk, decides.
std::optional<size_t> named_port(const std::string& word, Ports ports) {
  const size_t equals = word.find('=');
  if (equals == word.npos) return std::nullopt;
  for (size_t end = word.rfind('='); end != word.npos; end = word.substr(0, end).rfind('=')) {
    const auto port = std::ranges::find(ports, word.substr(0, end), &tenon_port::name);
    if (port != ports.end()) return port - ports.begin();
  }
  if (exists(word)) return std::nullopt;
  bad_input(R"(the model has no input "{}"; its inputs are {})", word.substr(0, equals),
            names_text(ports));
}

Paths assign_paths(const std::vector<std::string>& words, Ports ports) {
  Paths paths(ports.size());
  std::vector<std::string> unnamed;
  for (const std::string& word : words) {
    if (const std::optional<size_t> index = named_port(word, ports)) {
      const std::string_view name = ports[*index].name;
      if (paths[*index]) wrong_call(R"(input "{}" is given twice)", name);
      paths[*index] = word.substr(name.size() + 1);
    } else {
      unnamed.push_back(word);
    }
  }
  for (const std::string& path : unnamed) {
    const auto vacant = std::find(paths.begin(), paths.end(), std::nullopt);
    if (vacant == paths.end()) {
      bad_input(R"("{}" is one input too many; the model's are {})", path, names_text(ports));
    }
    *vacant = path;
  }
  return paths;
}

/// NumPy saves float64 unless it is told otherwise, and cannot save bfloat16 or narrow types.
Array adapt_npy(Array array, const tenon_port& port) {
  const bool narrows_double = array.dtype() == TENON_FLOAT64 && sdk::is_float(port.dtype);
  const bool is_stand_in = (port.dtype == TENON_BFLOAT16 || sdk::is_narrow(port.dtype)) &&
                           sdk::is_float(array.dtype()) == sdk::is_float(port.dtype);
  if (array.dtype() == port.dtype || !(narrows_double || is_stand_in)) return array;
  notice(fmt::format(R"(input "{}": converted from {} to {})", printable(port.name),
                     sdk::dtype_name(array.dtype()), sdk::dtype_name(port.dtype)));
  return array.converted(port.dtype);
}

Array zeros_at_hint_shape(const tenon_port& port) {
  const Dims dims(port.hint_dims, static_cast<size_t>(std::max(port.hint_rank, 0)));
  try {
    return {port.dtype, dims};
  } catch (const std::bad_alloc&) {
    bad_input(R"(input "{}": there is not enough memory to make up {} {})", port.name,
              sdk::dtype_name(port.dtype), shape_text(dims));
  }
}

/// Integers are 1, which suits an index, a mask and a count alike.
Array generate_input(const tenon_port& port, std::mt19937& random) {
  Array array = zeros_at_hint_shape(port);
  std::uniform_real_distribution<float> uniform(0, 1);
  const bool is_float = sdk::is_float(port.dtype);
  for (size_t i = 0, count = array.count(); i < count; ++i) {
    array.set(i, is_float ? uniform(random) : 1);
  }
  notice(fmt::format(R"(input "{}": generated {}, {})", printable(port.name), array.type_text(),
                     is_float ? "random from 0 to 1" : "all ones"));
  return array;
}

}  // namespace

/// The content decides where it can; a TensorProto has no signature.
Array read_input(const std::string& path, const tenon_port& port, const Arguments& arguments) {
  const std::string bytes = read_file(path);
  return concerning(path, [&] {
    if (is_image(bytes)) return image_input(bytes, port, arguments);
    if (is_npy(bytes)) return adapt_npy(parse_npy(bytes), port);
    if (bytes.empty()) bad_input("the file is empty");
    if (bytes.starts_with("version https://git-lfs")) {
      bad_input("it is a Git LFS pointer, not the data itself; run `git lfs pull`");
    }
    if (extension(path) == ".pb") return Array(*parse_onnx_tensor(bytes));
    if (bytes.starts_with("PK\x03\x04")) {
      bad_input("it is a zip archive, such as a .npz or .pt file; save the array with numpy.save");
    }
    bad_input("not a .npy, .pb, PNG or JPEG file");
  });
}

std::vector<Array> gather_inputs(const Model& model, const Arguments& arguments, Missing missing) {
  const std::vector<tenon_port> ports = model.inputs();
  const Paths paths = assign_paths(arguments.texts("input"), ports);
  std::mt19937 random;
  std::vector<Array> inputs;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (const std::optional<std::string>& path = paths[i]) {
      inputs.push_back(read_input(*path, ports[i], arguments));
    } else if (missing == Missing::generate) {
      inputs.push_back(generate_input(ports[i], random));
    } else {
      bad_input(R"(input "{0}" is missing: give it with --input {0}=FILE, or add --generate)",
                ports[i].name);
    }
  }
  return inputs;
}

void bind_inputs(Session& session, std::span<const Array> inputs) {
  const std::vector<tenon_port> ports = session.model().inputs();
  if (inputs.size() != ports.size()) {
    bad_input("the model has {} inputs, but {} were given", ports.size(), inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    session.set_input(ports[i].name, inputs[i].dtype(), inputs[i].bytes().data(), inputs[i].dims());
  }
}

}  // namespace tenon::cli
