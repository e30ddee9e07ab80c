// A bar that follows what a Python program prints, with the reader that `rankbar run` has.

#include <nanobind/stl/optional.h>

#include "api/access.hpp"
#include "bindings.hpp"
#include "logs/line_splitter.hpp"
#include "logs/output_reader.hpp"
#include "logs/position.hpp"
#include "logs/printed_bar.hpp"
#include "output/log.hpp"

namespace rankbar::python {
namespace {

/// The GIL guards it.
class PrintedProgress {
 public:
  /// Throws std::runtime_error for a bad pattern.
  PrintedProgress(const nb::str& pattern, const nb::str& name, std::optional<double> total)
      : rules_(std::make_shared<cli::ProgressRules>(
            cli::rules_for_match(text_of(pattern), text_of(name)))),
        reader_(rules_, {.end = total},
                [](const cli::ProgressReader& /*run*/) { return nullptr; }) {}

  /// `output` is 0 or 1. Returns whether there is something new to show.
  bool read(int output, const nb::str& text) {
    lines_.at(static_cast<std::size_t>(output)).add(text_of(text));
    const cli::Progress progress = reader_.run()->progress();
    return progress.lines > 0 && progress != shown_;
  }

  void show(nb::handle job) {
    if (!job.is(job_)) bar_.emplace(nb::cast<const Job&>(job_ = nb::borrow(job)), Work::shard);
    if (!bar_) return;
    shown_ = reader_.run()->progress();
    bar_->show(shown_, rules_->name, rules_->unit);
    if (const auto& pass = detail::Access::pass(bar_->bar())) pass->registry->set_observed(*pass);
  }

 private:
  cli::LineSplitter splitter_for(int output) {
    return cli::LineSplitter([this, output](std::string_view line) {
      if (!detail::is_log_line(line)) reader_.read_line(line, output);
    });
  }

  std::shared_ptr<const cli::ProgressRules> rules_;
  cli::OutputReader reader_;
  std::array<cli::LineSplitter, 2> lines_{splitter_for(0), splitter_for(1)};
  cli::Progress shown_;
  nb::object job_;
  std::optional<cli::PrintedBar> bar_;
};

}  // namespace

void bind_printed(nb::module_& module) {
  module.def("position_in", [](const nb::str& text) { return cli::position_in(text_of(text)); });
  nb::class_<PrintedProgress>(module, "PrintedProgress")
      .def(nb::init<const nb::str&, const nb::str&, std::optional<double>>(), nb::arg(), nb::arg(),
           nb::arg().none())
      .def("read", &PrintedProgress::read)
      .def("show", &PrintedProgress::show);
}

}  // namespace rankbar::python
