// Serves Tenon's API on stdin and stdout, so that tests on this machine can drive an emulated
// build.
//
// A list is its strings in order, each after its size in 8 bytes, and a string may hold a further
// list. A request is a string that holds [verb, argument...], and a reply [status, result...].
#include <tenon/tenon.hpp>

#include <cstdlib>
#include <cstring>
#include <iostream>
#include <map>
#include <string>
#include <vector>

namespace {

using List = std::vector<std::string>;

std::string join(const List& list) {
  std::string joined;
  for (const std::string& item : list) {
    const uint64_t size = item.size();
    joined.append(reinterpret_cast<const char*>(&size), sizeof size).append(item);
  }
  return joined;
}

List split(std::string_view joined) {
  List list;
  for (uint64_t size = 0; !joined.empty(); joined.remove_prefix(sizeof size + size)) {
    std::memcpy(&size, joined.data(), sizeof size);
    list.emplace_back(joined.substr(sizeof size, size));
  }
  return list;
}

tenon::Options parse_options(std::string_view joined) {
  tenon::Options options;
  for (const std::string& option : split(joined)) {
    const List key_and_value = split(option);
    options.set(key_and_value.at(0), key_and_value.at(1));
  }
  return options;
}

std::string describe(const tenon_step& step) {
  List refusals;
  for (const tenon_refusal* refusal : std::span(step.refusals, step.refusal_count)) {
    refusals.push_back(join({refusal->backend, refusal->reason}));
  }
  return join({step.name, step.op, step.sources, step.backend, step.kernel, step.format,
               std::to_string(step.dtype), std::to_string(step.at_resize),
               std::to_string(step.depth), step.algorithm, step.shape,
               join(List(step.inputs, step.inputs + step.input_count)),
               join(List(step.outputs, step.outputs + step.output_count)), join(refusals)});
}

/// [dtype, [dimension...], elements]
std::string describe(const tenon::Tensor& tensor) {
  List dims;
  for (const int64_t dim : tensor.dims()) dims.push_back(std::to_string(dim));
  std::string elements((tensor.count() * tenon_dtype_bits(tensor.dtype()) + 7) / 8, '\0');
  tenon::check(tenon_tensor_read(&tensor.abi(), elements.data(), elements.size()));
  return join({std::to_string(tensor.dtype()), join(dims), elements});
}

/// The client chooses the name of each model and session.
class Server {
 public:
  List answer(const List& request) {
    const std::string& verb = request.at(0);
    if (verb == "environment") return set_environment(request.at(1));
    if (verb == "backends") return backends();
    if (verb == "convert") return convert(request);
    if (verb == "load") return load(request);
    if (verb == "steps") return steps(models_.at(request.at(1)));
    if (verb == "run") return run(sessions_.at(request.at(1)), split(request.at(2)));
    if (verb == "session") {
      sessions_.emplace(request.at(1), models_.at(request.at(2)));
    } else if (verb == "release") {
      sessions_.erase(request.at(1));
      models_.erase(request.at(1));
    } else {
      tenon::sdk::fail(TENON_ERROR_INTERNAL, "the server has no verb ", verb);
    }
    return {};
  }

 private:
  static List set_environment(std::string_view joined) {
    clearenv();
    for (const std::string& variable : split(joined)) {
      const List name_and_value = split(variable);
      setenv(name_and_value.at(0).c_str(), name_and_value.at(1).c_str(), 1);
    }
    return {};
  }

  static List backends() {
    List described;
    const tenon::Plugins plugins;
    for (const tenon_backend_info* each : plugins.backends()) {
      described.push_back(
          join({each->name, each->path, each->plugin, each->version, each->device}));
    }
    return described;
  }

  /// [verb, source, target, options, "prepare" or ""]
  static List convert(const List& request) {
    tenon::convert(request.at(1), request.at(2), parse_options(request.at(3)),
                   request.at(4) == "prepare");
    return {};
  }

  /// [verb, name, "path" or "bytes", source, options]. Gives the inputs' names.
  List load(const List& request) {
    const std::string& source = request.at(3);
    const tenon::Options options = parse_options(request.at(4));
    const tenon::Model model = request.at(2) == "path"
                                   ? tenon::Model(source, options)
                                   : tenon::Model(std::as_bytes(std::span(source)), options);
    models_.emplace(request.at(1), model);
    List names;
    for (const tenon_port& port : model.inputs()) names.emplace_back(port.name);
    return names;
  }

  static List steps(const tenon::Model& model) {
    List described;
    for (const tenon_step* step : model.steps()) described.push_back(describe(*step));
    return described;
  }

  /// Each input is [name, dtype, [dimension...], elements].
  static List run(tenon::Session& session, const List& inputs) {
    std::vector<List> bound;
    bound.reserve(inputs.size());
    for (const std::string& joined : inputs) {
      const List& input = bound.emplace_back(split(joined));
      std::vector<int64_t> dims;
      for (const std::string& dim : split(input.at(2))) dims.push_back(std::stoll(dim));
      session.set_input(input.at(0).c_str(), std::stoi(input.at(1)), input.at(3).data(), dims);
    }
    session.run();
    List outputs;
    for (size_t index = 0; index < tenon_model_output_count(session.model().get()); ++index) {
      outputs.push_back(describe(session.output(index)));
    }
    return outputs;
  }

  std::map<std::string, tenon::Model> models_;
  std::map<std::string, tenon::Session> sessions_;
};

}  // namespace

int main() {
  Server server;
  for (uint64_t size = 0; std::cin.read(reinterpret_cast<char*>(&size), sizeof size);) {
    std::string request(size, '\0');
    std::cin.read(request.data(), std::ssize(request));
    List reply;
    try {
      reply = server.answer(split(request));
      reply.insert(reply.begin(), std::to_string(TENON_OK));
    } catch (const tenon::Error& error) {
      reply = {std::to_string(error.status()), error.what()};
    }
    std::cout << join({join(reply)}) << std::flush;
  }
}
