// `tenon run`: runs a model once, and prints or saves its outputs.
#include <algorithm>

#include "cli/classes.hpp"
#include "cli/commands/commands.hpp"
#include "cli/data/files.hpp"
#include "cli/data/npy.hpp"
#include "cli/failure.hpp"
#include "cli/image_input.hpp"
#include "cli/inputs.hpp"
#include "cli/model_flags.hpp"
#include "cli/text.hpp"

namespace tenon::cli {
namespace {

std::string first_elements(const Array& array) {
  constexpr size_t shown = 6;
  std::vector<std::string> texts;
  for (size_t i = 0; i < std::min(array.count(), shown); ++i) {
    texts.push_back(array.element_text(i));
  }
  if (array.count() > shown) texts.emplace_back("...");
  return join(texts, ", ");
}

void save(const std::vector<Array>& outputs, const std::string& folder) {
  make_folder(folder);
  for (size_t i = 0; i < outputs.size(); ++i) {
    write_npy(fmt::format("{}/output_{}.npy", folder, i), outputs[i]);
  }
}

int run(const Arguments& arguments) {
  const std::optional<ClassRequest> classes = class_request(arguments);
  const Model model(arguments.operands()[0], model_options(arguments));
  const Missing missing = arguments.has("generate") ? Missing::generate : Missing::fail;
  const std::vector<Array> inputs = gather_inputs(model, arguments, missing);
  Session session(model);
  bind_inputs(session, inputs);
  const auto trace = arguments.text("trace");
  if (trace) session.start_trace();
  session.run();
  if (trace) write_file(*trace, {session.stop_trace()});

  const std::vector<Array> outputs = read_outputs(session);
  if (const auto folder = arguments.text("output")) save(outputs, *folder);
  const std::vector<tenon_port> ports = model.outputs();
  for (size_t i = 0; i < outputs.size(); ++i) {
    fmt::print("{}: {} [{}]\n", printable(ports[i].name), outputs[i].type_text(),
               first_elements(outputs[i]));
  }
  if (classes && !outputs.empty()) print_top_classes(outputs[0], ports[0], *classes);
  return exit_success;
}

}  // namespace

Command run_command() {
  const FlagGroup files{"Inputs and outputs",
                        {
                            input_flag,
                            {"generate", nullptr, "make up the inputs that are not given"},
                            {"output,o", "DIR", "save the outputs as DIR/output_<index>.npy"},
                            {"trace", "FILE", "save the steps' times in Chrome trace format"},
                        }};
  return {"run",
          "MODEL",
          "Run a model once",
          {files, image_flags(), class_flags(), model_flags()},
          run};
}

}  // namespace tenon::cli
