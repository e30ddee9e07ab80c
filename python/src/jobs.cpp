#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include "api/access.hpp"
#include "bindings.hpp"
#include "join/from_environment.hpp"
#include "runtime/engine.hpp"

namespace rankbar::python {
namespace {

using namespace nb::literals;
using detail::Access;
using detail::Engine;

/// Null for a Job that does nothing here.
Engine* engine_of(const Job& job) {
  Engine* engine = Access::engine(job).get();
  return engine != nullptr && !engine->in_forked_child() ? engine : nullptr;
}

/// Returns the number of the pass, or None if it does not count.
std::optional<std::int64_t> open_bar(const Job& job, NativeBar& into, const nb::str& name,
                                     const BarOptions& options, bool shown, std::uintptr_t opener) {
  Engine* engine = engine_of(job);
  if (engine == nullptr) return std::nullopt;
  const auto seen = shown || engine->rank() != 0 ? detail::Shown::yes : detail::Shown::no;
  const std::string text = text_of(name);
  into.bar = detail::harmless(engine->registry(), [&] {
    return Access::bar(engine->registry().open(text, options, seen, opener));
  });
  const auto& pass = Access::pass(into.bar);
  if (!pass) return std::nullopt;
  follow_in_xla(into.bar);
  return pass->settled.pass;
}

/// Ctrl-C ends the wait for the other ranks, where the exchange can do without them.
void close_job(const Job& job) {
  if (const auto& engine = Access::engine(job)) {
    const nb::gil_scoped_release unlocked;
    Engine::close({engine}, Engine::Until::deferred, [] {
      const nb::gil_scoped_acquire locked;
      return PyErr_CheckSignals() != 0;
    });
  }
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
}

void bind_options(nb::module_& module) {
  nb::enum_<Work>(module, "Work")
      .value("shard", Work::shard)
      .value("queue", Work::queue)
      .value("lockstep", Work::lockstep);
  using Count = std::optional<std::int64_t>;
  nb::class_<BarOptions>(module, "BarOptions")
      .def(
          "__init__",
          [](BarOptions* self, Work work, Count total, std::optional<double> source, Count initial,
             const nb::str& unit, Count pass) {
            new (self) BarOptions{work, total, source, initial, text_of(unit), pass};
          },
          "work"_a, "total"_a.none(), "source"_a.none(), "initial"_a.none(), "unit"_a,
          "pass_"_a.none());

  nb::enum_<Display>(module, "Display")
      .value("auto", Display::automatic)
      .value("live", Display::live)
      .value("log", Display::log)
      .value("off", Display::off);
  nb::class_<Settings>(module, "Settings")
      .def(nb::init<>())
      .def_rw("name", &Settings::name)
      .def_rw("display", &Settings::display)
      .def_rw("interval", &Settings::interval)
      .def_rw("log_interval", &Settings::log_interval)
      .def_rw("stall_after", &Settings::stall_after)
      .def_rw("time_limit", &Settings::time_limit)
      .def_rw("status", &Settings::status)
      .def_rw("history", &Settings::history)
      .def_rw("prometheus", &Settings::prometheus)
      .def_rw("dir", &Settings::dir)
      .def_rw("job", &Settings::job)
      .def_rw("disable", &Settings::disable);

  nb::class_<detail::Group>(module, "Group").def(nb::init<int, int, std::string>());
  nb::class_<detail::StoreAddress>(module, "StoreAddress")
      .def("__init__", [](detail::StoreAddress* self, const nb::str& host, int port,
                          bool served_by_a_rank, const nb::str& worker, std::int64_t restarts) {
        new (self)
            detail::StoreAddress{text_of(host), port, served_by_a_rank, text_of(worker), restarts};
      });
}

}  // namespace

void bind_jobs(nb::module_& module) {
  bind_options(module);
  nb::class_<Job>(module, "Job")
      .def(nb::init<>())
      .def("open", open_bar)
      .def("status", [](const Job& job) { return to_json(job.status()); })
      .def("poll", &Job::poll)
      .def("close", close_job)
      .def("hurry",
           [](const Job& job) {
             if (Engine* engine = engine_of(job)) engine->hurry();
           })
      .def("defer",
           [](const Job& job) {
             const nb::gil_scoped_release unlocked;
             if (Engine* engine = engine_of(job)) engine->defer();
           })
      .def("pause",
           [](const Job& job) {
             if (Engine* engine = engine_of(job)) engine->pause();
           })
      .def("leave",
           [](const Job& job, int exit_code) {
             if (Engine* engine = engine_of(job)) engine->leave(exit_code);
           })
      .def("fail",
           [](const Job& job) {
             if (Engine* engine = engine_of(job)) engine->registry().fail();
           })
      .def("warn",
           [](const Job& job, const std::string& topic, const nb::str& text) {
             if (Engine* engine = engine_of(job))
               engine->registry().context().warn(topic, text_of(text));
           })
      .def("cadence",
           [](const Job& job) -> std::pair<std::int64_t, double> {
             const Engine* engine = engine_of(job);
             if (engine == nullptr) return {};
             const detail::RefreshSchedule& cadence = *engine->console().stderr_info().cadence;
             return {cadence.shown, cadence.next_at};
           })
      .def_prop_ro("rank", [](const Job& job) {
        const Engine* engine = engine_of(job);
        return engine == nullptr ? std::nullopt : std::optional(engine->rank());
      });

  module.def(
      "join_environment",
      [](const Settings& settings, double timeout, const nb::str& program,
         std::optional<detail::Group> group, std::optional<detail::StoreAddress> store,
         bool only_to_close) {
        return detail::join_environment(
            settings,
            {timeout, true, text_of(program), std::move(group), std::move(store), only_to_close});
      },
      "settings"_a, "patience"_a, "program"_a, "group"_a.none(), "store"_a.none(),
      "only_to_close"_a);
  module.def("launched_as", [] {
    const detail::Launch launch = detail::read_launch(detail::variable);
    return std::pair(launch.rank, launch.ranks);
  });
}

}  // namespace rankbar::python
