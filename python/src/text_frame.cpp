#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings.hpp"
#include "output/frame.hpp"

namespace rankbar::python {
namespace {

/// For a display that is not a terminal.
class TextFrame {
 public:
  std::vector<std::string> draw(const Job& job, const std::vector<nb::str>& names) {
    constexpr detail::WindowSize room{100, 24};
    Status status = job.status();
    std::erase_if(status.bars, [&](const BarStatus& bar) {
      return std::ranges::count(names, bar.name, text_of) == 0;
    });
    return frame_.draw(status, room);
  }

 private:
  detail::Frame frame_{{.unicode = true}};
};

}  // namespace

void bind_text_frame(nb::module_& module) {
  nb::class_<TextFrame>(module, "TextFrame").def(nb::init<>()).def("draw", &TextFrame::draw);
}

}  // namespace rankbar::python
