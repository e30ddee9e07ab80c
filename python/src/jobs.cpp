#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include "api/access.hpp"
#include "bindings.hpp"
#include "runtime/engine.hpp"
#include "runtime/join_environment.hpp"
#include "settings/table.hpp"

namespace rankbar::python {
namespace {

using namespace nb::literals;
using detail::Access;
using detail::Engine;
using Cause = detail::Ending::Cause;

/// Null for a Job that does nothing here.
Engine* engine_of(const Job& job) {
  Engine* engine = Access::engine(job).get();
  return engine != nullptr && !engine->in_forked_child() ? engine : nullptr;
}

/// Returns the number of the pass, or None if it does not count.
std::optional<std::int64_t> open_bar(const Job& job, NativeBar& into, const nb::str& name,
                                     const BarOptions& options, detail::Shown shown,
                                     std::uintptr_t opener) {
  Engine* engine = engine_of(job);
  if (engine == nullptr) return std::nullopt;
  const std::string text = text_of(name);
  into.bar = detail::catch_all(engine->registry(), [&] {
    return Access::bar(engine->registry().open(text, options, shown, opener));
  });
  const auto& pass = Access::pass(into.bar);
  if (!pass) return std::nullopt;
  follow_in_xla(into.bar);
  return pass->base_sample.pass;
}

void end_job(const Job& job, const detail::Ending& ending) {
  Engine::end({&Access::engine(job), 1}, ending);
}

bool was_interrupted() {
  const nb::gil_scoped_acquire locked;
  return PyErr_CheckSignals() != 0;
}

/// Ctrl-C ends the wait for the other ranks, where the exchange can do without them.
void close_job(const Job& job) {
  {
    const nb::gil_scoped_release unlocked;
    end_job(job, {.cause = Cause::close, .interrupted = was_interrupted});
  }
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
}

/// Whether no rank needs an invitation from this one, nor this one from rank 0.
bool is_linked(const Job& job) {
  const Engine* engine = engine_of(job);
  if (engine == nullptr) return true;
  const detail::LinkEnds& link = engine->link();
  return link.server ? link.server->unheard() == 0 : !link.client || link.client->invitation();
}

nb::bytes invitation_of(const Job& job) {
  const Engine* engine = engine_of(job);
  const bool has_one = engine != nullptr && engine->link().server;
  const std::string bytes = has_one ? encode(engine->link().server->invitation()) : "";
  return nb::bytes(bytes.data(), bytes.size());
}

void offer(const Job& job, const nb::bytes& invitation) {
  const Engine* engine = engine_of(job);
  if (engine != nullptr && engine->link().client)
    engine->link().client->offer(
        detail::decode_invitation({invitation.c_str(), invitation.size()}));
}

void bind_options(nb::module_& module) {
  nb::enum_<Work>(module, "Work")
      .value("shard", Work::shard)
      .value("queue", Work::queue)
      .value("lockstep", Work::lockstep);
  nb::enum_<detail::Shown>(module, "Shown")
      .value("no", detail::Shown::no)
      .value("yes", detail::Shown::yes)
      .value("on_no_rank", detail::Shown::on_no_rank);
  using Count = std::optional<std::int64_t>;
  nb::class_<BarOptions>(module, "BarOptions")
      .def(
          "__init__",
          [](BarOptions* self, Work work, Count total, std::optional<double> source, Count initial,
             const nb::str& unit, Count pass, std::optional<double> target, Count limit) {
            new (self) BarOptions{work, total, source, initial, text_of(unit), pass, target, limit};
          },
          "work"_a, "total"_a.none(), "source"_a.none(), "initial"_a.none(), "unit"_a,
          "pass_"_a.none(), "target"_a.none(), "limit"_a.none());

  nb::enum_<Display>(module, "Display")
      .value("auto", Display::automatic)
      .value("live", Display::live)
      .value("log", Display::log)
      .value("off", Display::off);
  nb::class_<Settings> settings(module, "Settings");
  settings.def(nb::init<>()).def_rw("name", &Settings::name);
  detail::for_each_setting(
      [&](const char* variable, auto /*member*/, auto field, auto... /*rest*/) {
        // RANKBAR_LOG_INTERVAL becomes log_interval.
        const nb::str name(nb::str(variable).attr("removeprefix")("RANKBAR_").attr("lower")());
        if constexpr (!std::is_null_pointer_v<decltype(field)>)
          settings.def_rw(name.c_str(), field);
      });

  nb::class_<detail::Group>(module, "Group").def(nb::init<int, int, std::string>());
}

}  // namespace

void bind_jobs(nb::module_& module) {
  bind_options(module);
  nb::class_<Job>(module, "Job")
      .def(nb::init<>())
      .def("open", open_bar)
      .def("status", [](const Job& job) { return to_json(job.status()); })
      .def("poll", &Job::poll)
      .def("request_stop", &Job::request_stop)
      .def("close", close_job)
      .def("stop_waiting_for_peers",
           [](const Job& job) {
             if (Engine* engine = engine_of(job)) engine->stop_waiting_for_peers();
           })
      .def("hand_over",
           [](const Job& job) {
             if (Engine* engine = engine_of(job)) engine->hand_over();
           })
      .def("close_deferred",
           [](const Job& job) {
             const nb::gil_scoped_release unlocked;
             end_job(job, {Cause::close_deferred});
           })
      .def("begin_exit", [](const Job& job) { end_job(job, {Cause::exit_begins}); })
      .def("exit",
           [](const Job& job, int exit_code) {
             end_job(job, {Cause::exit, exit_code});
           })
      .def("fail",
           [](const Job& job) {
             if (Engine* engine = engine_of(job)) engine->registry().fail();
           })
      .def("set_error",
           [](const Job& job, const nb::str& text, double time, bool is_of_communication) {
             if (Engine* engine = engine_of(job))
               engine->registry().set_error(engine->rank(), {time, is_of_communication},
                                            text_of(text));
           })
      .def("warn",
           [](const Job& job, const std::string& topic, const nb::str& text) {
             if (Engine* engine = engine_of(job))
               engine->registry().context().warn(topic, text_of(text));
           })
      .def("is_linked", is_linked)
      .def("invitation", invitation_of)
      .def("offer", offer)
      .def("refresh_schedule",
           [](const Job& job) -> std::pair<std::int64_t, double> {
             const Engine* engine = engine_of(job);
             if (engine == nullptr) return {};
             const detail::RefreshSchedule& refresh_schedule =
                 *engine->console().stderr_info().refresh_schedule;
             return {refresh_schedule.shown, refresh_schedule.next_at};
           })
      .def_prop_ro("rank", [](const Job& job) {
        const Engine* engine = engine_of(job);
        return engine == nullptr ? std::nullopt : std::optional(engine->rank());
      });

  module.def(
      "join_environment",
      [](const Settings& settings, double timeout, const nb::str& program,
         std::optional<detail::Group> group, bool has_store, bool only_to_close, bool is_unasked) {
        return Access::job(detail::start_from_environment(
            settings, {timeout, true, text_of(program), std::move(group), has_store, only_to_close,
                       is_unasked}));
      },
      "settings"_a, "timeout"_a, "program"_a, "group"_a.none(), "has_store"_a, "only_to_close"_a,
      "is_unasked"_a);
  module.def("is_disabled", [](const Settings& settings) {
    return detail::configure(settings, detail::variable).disable;
  });
  module.def("launched_as", [] {
    const detail::Launch launch = detail::read_launch(detail::variable);
    return std::pair(launch.rank, launch.ranks);
  });
}

}  // namespace rankbar::python
