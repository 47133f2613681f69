// Turns the structs that the C API reports into dictionaries, keyed by the names of their fields.
#pragma once

#include <nanobind/nanobind.h>
#include <tenon/tenon.h>

#include <algorithm>
#include <cstring>

namespace tenon::python {

namespace nb = nanobind;

/// Names in a model need not be UTF-8; such bytes survive the trip back.
inline nb::object report(const char* text) {
  const char* start = text == nullptr ? "" : text;
  const auto size = static_cast<Py_ssize_t>(std::strlen(start));
  PyObject* decoded = PyUnicode_DecodeUTF8(start, size, "surrogateescape");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal(decoded);
}

inline nb::object report(int64_t number) {
  return nb::int_(number);
}

inline nb::object report(const tenon_refusal* refusal) {
  nb::dict fields;
  fields["backend"] = report(refusal->backend);
  fields["reason"] = report(refusal->reason);
  return fields;
}

inline nb::object report(const tenon_kernel_info* kernel) {
  nb::dict fields;
  fields["name"] = report(kernel->name);
  fields["op"] = report(kernel->op);
  fields["dtype"] = kernel->dtype;
  fields["format"] = report(kernel->format);
  fields["priority"] = kernel->priority;
  return fields;
}

inline nb::object report(const tenon_skipped_plugin* skipped) {
  nb::dict fields;
  fields["path"] = report(skipped->path);
  fields["reason"] = report(skipped->reason);
  return fields;
}

inline nb::object report(const tenon_backend_info* backend);
inline nb::object report(const tenon_step* step);

template <class Item>
nb::object report_each(const Item* items, size_t count) {
  nb::list reports;
  for (size_t i = 0; i < count; ++i) reports.append(report(items[i]));
  return nb::tuple(reports);
}

/// None for an unknown rank.
template <class Item>
nb::object report_axes(const Item* items, int32_t rank) {
  return rank < 0 ? nb::object(nb::none()) : report_each(items, static_cast<size_t>(rank));
}

inline nb::object report(const tenon_backend_info* backend) {
  nb::dict fields;
  fields["name"] = report(backend->name);
  fields["path"] = report(backend->path);
  fields["plugin"] = report(backend->plugin);
  fields["version"] = report(backend->version);
  fields["device"] = report(backend->device);
  fields["kernels"] = report_each(backend->kernels, backend->kernel_count);
  return fields;
}

inline nb::object report(const tenon_plugin_report* plugins) {
  nb::dict fields;
  fields["folders"] = report_each(plugins->folders, plugins->folder_count);
  fields["backends"] = report_each(plugins->backends, plugins->backend_count);
  fields["skipped"] = report_each(plugins->skipped, plugins->skipped_count);
  return fields;
}

inline nb::object report(const tenon_step* step) {
  nb::dict fields;
  fields["name"] = report(step->name);
  fields["op"] = report(step->op);
  fields["sources"] = report(step->sources);
  fields["backend"] = report(step->backend);
  fields["kernel"] = report(step->kernel);
  fields["format"] = report(step->format);
  fields["dtype"] = step->dtype;
  fields["at_resize"] = step->at_resize != 0;
  fields["depth"] = step->depth;
  fields["algorithm"] = report(step->algorithm);
  fields["shape"] = report(step->shape);
  fields["inputs"] = report_each(step->inputs, step->input_count);
  fields["outputs"] = report_each(step->outputs, step->output_count);
  fields["refusals"] = report_each(step->refusals, step->refusal_count);
  return fields;
}

inline nb::object report(const tenon_port* port) {
  nb::dict fields;
  fields["name"] = report(port->name);
  fields["dtype"] = port->dtype;
  fields["dims"] = report_axes(port->dims, port->rank);
  fields["dim_names"] = report_axes(port->dim_names, std::max(port->rank, port->declared_rank));
  fields["declared_dims"] = report_axes(port->declared_dims, port->declared_rank);
  fields["hint_dims"] = report_axes(port->hint_dims, port->hint_rank);
  fields["device"] = report(port->device);
  fields["dlpack_device"] = nb::make_tuple(port->dlpack_type, port->dlpack_id);
  fields["scale"] = port->scale;
  fields["zero_point"] = port->zero_point;
  return fields;
}

inline nb::object report(const tenon_property* property) {
  return nb::make_tuple(report(property->key), report(property->value));
}

}  // namespace tenon::python
