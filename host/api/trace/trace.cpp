// Keeps spans of time, and writes them as "complete" trace events.
#include "host/api/trace/trace.hpp"

#include <unistd.h>
#include <nlohmann/json.hpp>
#include <tenon/sdk/tensor.hpp>

#include "core/error.hpp"
#include "core/registry/plugin.hpp"

namespace tenon::api {
namespace {

/// Bounds the memory of a trace that is never stopped, or of an endless Loop.
constexpr size_t most_spans = 1'000'000;

/// Names come from the model's file, and need not be UTF-8.
std::string json_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

double microseconds(Trace::Clock::duration duration) {
  return std::chrono::duration<double, std::micro>(duration).count();
}

std::string describe_step(const core::Step& step, const core::Dims& shape, double flops) {
  return fmt::format(
      R"("name":{},"cat":{},"args":{{"step":{},"node":{},"op":{},"kernel":{},"shape":"{}",)"
      R"("flops":{}}})",
      json_string(step.node.sources.empty() ? step.op_name() : step.node.sources),
      json_string(step.backend_name()), step.number, json_string(step.node.name),
      json_string(step.op_name()), json_string(step.kernel ? step.kernel->creator().name : ""),
      core::to_string(core::to_shape(shape)), flops);
}

}  // namespace

void Trace::add(Span span) {
  if (spans_.size() < most_spans) {
    spans_.push_back(std::move(span));
  } else {
    ++dropped_;
  }
}

void Trace::add_run(Clock::time_point start) {
  try {
    add({nullptr, start, Clock::now() - start, gettid()});
  } catch (const std::bad_alloc&) {
    ++dropped_;  // the run has succeeded, and its states will be taken
  }
}

void Trace::add_step(const core::TaskEvent& event) {
  const Clock::time_point end = Clock::now();
  const auto length =
      std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(event.seconds));
  Span span{event.task->step, end - length, length, gettid(), event.task->flops};
  if (const tenon_tensor* output = event.context->outputs[0]) {
    span.shape.assign(output->dims, output->dims + output->rank);
  }
  add(std::move(span));
}

std::string Trace::json() const {
  const int process = getpid();
  std::string text = fmt::format(R"({{"droppedEvents":{},"traceEvents":[)", dropped_);
  for (const Span& span : spans_) {
    text += fmt::format(R"({}{{"ph":"X","pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},{}}})",
                        &span == &spans_.front() ? "\n" : ",\n", process, span.thread,
                        microseconds(span.start.time_since_epoch()), microseconds(span.length),
                        span.step != nullptr ? describe_step(*span.step, span.shape, span.flops)
                                             : R"("name":"run","cat":"session")");
  }
  return text + "\n]}\n";
}

}  // namespace tenon::api
