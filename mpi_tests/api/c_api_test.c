// The C API from C99, in a job of one process.

#include <rankbar/rankbar.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int failures = 0;

static void check(int holds, const char* claim, int line) {
  if (holds) return;
  ++failures;
  fprintf(stderr, "line %d: not so: %s\n  last error: %s\n", line, claim, rankbar_last_error());
}
#define CHECK(claim) check((claim), #claim, __LINE__)

static int last_error_is(const char* text) { return strcmp(rankbar_last_error(), text) == 0; }

static rankbar_job* quiet_job(void) {
  rankbar_settings settings = RANKBAR_SETTINGS_INIT;
  settings.display = RANKBAR_DISPLAY_OFF;
  rankbar_job* job = NULL;
  CHECK(rankbar_job_from_environment(&settings, &job) == RANKBAR_OK);
  return job;
}

static rankbar_bar* open_bar(rankbar_job* job, const char* name, const void* options) {
  rankbar_bar* bar = NULL;
  CHECK(rankbar_bar_open(job, name, options, &bar) == RANKBAR_OK);
  return bar;
}

static rankbar_progress progress_of(const rankbar_job* job, const char* bar) {
  rankbar_progress progress = RANKBAR_PROGRESS_INIT;
  CHECK(rankbar_job_progress(job, bar, &progress) == RANKBAR_OK);
  return progress;
}

static int status_has(const rankbar_job* job, const char* text) {
  char* json = NULL;
  CHECK(rankbar_job_status_json(job, &json) == RANKBAR_OK);
  const int found = strstr(json, text) != NULL;
  if (!found) fprintf(stderr, "%s\n", json);
  free(json);
  return found;
}

static void every_option_reaches_the_bar(void) {
  rankbar_job* job = quiet_job();
  rankbar_bar_options options = RANKBAR_BAR_OPTIONS_INIT;
  options.work = RANKBAR_WORK_QUEUE;
  options.total = INT64_C(1) << 40;
  options.initial = 100;
  options.unit = "rows";
  options.pass = 0;
  rankbar_bar* bar = open_bar(job, "load", &options);
  rankbar_bar_add(bar, INT64_C(1) << 33);
  rankbar_bar_set_label(bar, "shard 7");
  rankbar_counter_add(rankbar_bar_counter(bar, "bytes"), 40);
  rankbar_counter_add(rankbar_bar_counter(bar, "bytes"), 2);
  rankbar_gauge_set(rankbar_bar_gauge(bar, "loss"), 2.5);
  CHECK(rankbar_bar_gauge(bar, "loss") == rankbar_bar_gauge(bar, "loss"));
  rankbar_bar_free(bar);
  rankbar_job_close(job);

  const rankbar_progress progress = progress_of(job, "load");
  CHECK(progress.state == RANKBAR_STATE_DONE && progress.ranks == 1 && progress.finished == 1);
  CHECK(progress.count == (INT64_C(1) << 33) + 100);
  CHECK(progress.total == INT64_C(1) << 40 && progress.estimated == 0);
  CHECK(progress.pass == 0 && progress.time_left == RANKBAR_UNKNOWN);
  CHECK(status_has(job, "\"unit\":\"rows\"") && status_has(job, "\"work\":\"queue\""));
  CHECK(status_has(job, "\"label\":\"shard 7\"") && status_has(job, "\"loss\":2.5"));
  CHECK(status_has(job, "\"bytes\":{\"count\":42"));
  rankbar_job_free(job);
}

static void a_stop_can_be_requested_or_declared(void) {
  rankbar_job* job = quiet_job();
  rankbar_bar* declared = open_bar(job, "declared", NULL);
  rankbar_bar_stop(declared);
  CHECK(progress_of(job, "declared").state == RANKBAR_STATE_STOPPED);
  rankbar_bar* asking = open_bar(job, "asking", NULL);
  CHECK(rankbar_bar_should_stop(asking) == 0);
  rankbar_job_request_stop(job);
  CHECK(rankbar_bar_should_stop(asking) == 1);
  rankbar_job_close(job);
  CHECK(progress_of(job, "asking").state == RANKBAR_STATE_STOPPED);
  rankbar_bar_free(declared);
  rankbar_bar_free(asking);
  rankbar_job_free(job);
}

static void zero_is_a_total_and_an_end_is_final(void) {
  rankbar_job* job = quiet_job();
  rankbar_bar_options options = RANKBAR_BAR_OPTIONS_INIT;
  options.total = 0;
  rankbar_bar* bars[] = {open_bar(job, "empty", &options), open_bar(job, "late", NULL),
                         open_bar(job, "broken", NULL)};
  rankbar_bar_set_total(bars[1], 9);
  rankbar_bar_finish(bars[1]);
  rankbar_bar_fail(bars[2]);
  for (int i = 0; i < 3; ++i) rankbar_bar_add(bars[i], 5);
  rankbar_job_close(job);

  CHECK(progress_of(job, "empty").total == 0 && progress_of(job, "empty").count == 5);
  CHECK(progress_of(job, "late").total == 9 && progress_of(job, "late").count == 0);
  CHECK(progress_of(job, "broken").state == RANKBAR_STATE_FAILED);
  rankbar_job_free(job);
  for (int i = 0; i < 3; ++i) {  // bars may outlive their job
    rankbar_bar_add(bars[i], 1);
    rankbar_bar_free(bars[i]);
  }
}

static void a_source_gives_an_estimated_total(void) {
  rankbar_job* job = quiet_job();
  rankbar_bar_options options = RANKBAR_BAR_OPTIONS_INIT;
  options.source = 1000;
  rankbar_bar* bar = open_bar(job, "stream", &options);
  rankbar_bar_add(bar, 5000);
  rankbar_bar_cover(bar, 900);
  rankbar_bar_cover_to(bar, 200);
  rankbar_bar_cover(bar, 50);
  rankbar_progress progress = RANKBAR_PROGRESS_INIT;
  while (progress.total != 20000) rankbar_job_progress(job, "stream", &progress);
  CHECK(progress.estimated == 1 && progress.state == RANKBAR_STATE_RUNNING);
  CHECK(progress.count == 5000 && progress.finished == 0 && progress.age >= 0);
  rankbar_bar_free(bar);
  rankbar_job_close(job);
  rankbar_job_free(job);
}

static void a_target_takes_the_place_of_a_total(void) {
  rankbar_job* job = quiet_job();
  rankbar_bar_options options = RANKBAR_BAR_OPTIONS_INIT;
  options.target = 0.5;
  options.limit = 99;
  rankbar_bar* bar = open_bar(job, "solve", &options);
  rankbar_bar_add(bar, 3);
  rankbar_bar_residual(bar, 0.25);
  rankbar_bar_free(bar);
  rankbar_job_close(job);
  rankbar_progress progress = RANKBAR_PROGRESS_INIT;
  rankbar_job_progress(job, "solve", &progress);
  CHECK(progress.count == 3 && progress.total == -1 && progress.state == RANKBAR_STATE_DONE);
  rankbar_job_free(job);
}

static void progress_has_the_pass_and_the_time_left(void) {
  rankbar_settings settings = RANKBAR_SETTINGS_INIT;
  settings.name = "limited";
  settings.display = RANKBAR_DISPLAY_OFF;
  settings.time_limit = 86400;
  rankbar_bar_options options = RANKBAR_BAR_OPTIONS_INIT;
  options.pass = 12;

  rankbar_job* job = NULL;
  CHECK(rankbar_job_from_environment(&settings, &job) == RANKBAR_OK);
  rankbar_bar* bar = open_bar(job, "work", &options);
  rankbar_progress progress = RANKBAR_PROGRESS_INIT;
  while (progress.pass != 12 || progress.time_left == RANKBAR_UNKNOWN) {
    rankbar_job_progress(job, "work", &progress);
  }
  CHECK(progress.time_left > 80000 && progress.time_left <= 86400);
  CHECK(progress.total == RANKBAR_UNKNOWN && progress.eta == RANKBAR_UNKNOWN);
  rankbar_bar_free(bar);
  rankbar_job_close(job);
  CHECK(status_has(job, "\"name\":\"limited\""));
  rankbar_job_free(job);
}

static void null_handles_do_nothing(void) {
  rankbar_bar* bar = (rankbar_bar*)&failures;
  CHECK(rankbar_bar_open(NULL, "work", NULL, &bar) == RANKBAR_OK && bar == NULL);
  rankbar_bar_add(NULL, 1);
  rankbar_bar_cover(NULL, 1);
  rankbar_bar_cover_to(NULL, 1);
  rankbar_bar_set_total(NULL, 1);
  rankbar_bar_set_label(NULL, NULL);
  rankbar_bar_finish(NULL);
  rankbar_bar_fail(NULL);
  rankbar_bar_stop(NULL);
  rankbar_job_request_stop(NULL);
  CHECK(rankbar_bar_should_stop(NULL) == 0);
  rankbar_bar_free(NULL);
  CHECK(rankbar_bar_counter(NULL, "a") == NULL && rankbar_bar_gauge(NULL, "a") == NULL);
  CHECK(rankbar_phase_begin(NULL, "a") == NULL);
  rankbar_counter_add(NULL, 1);
  rankbar_gauge_set(NULL, 1);
  rankbar_phase_end(NULL);
  rankbar_job_poll(NULL);
  rankbar_job_close(NULL);
  rankbar_job_free(NULL);
  CHECK(status_has(NULL, "\"bars\":[]"));
}

static void a_bad_argument_is_named(void) {
  rankbar_job* job = quiet_job();
  rankbar_bar* good = open_bar(job, "good", NULL);
  rankbar_bar* bar = good;
  rankbar_bar_options options = {0};
  CHECK(rankbar_bar_open(job, "a", &options, &bar) == RANKBAR_ERROR_USAGE && bar == NULL);
  CHECK(last_error_is(
      "rankbar_bar_open: the struct's size is 0; start it from RANKBAR_BAR_OPTIONS_INIT"));
  options.size = sizeof options - sizeof options.pass;
  CHECK(rankbar_bar_open(job, "a", &options, &bar) == RANKBAR_ERROR_USAGE);
  options.size = (size_t)1 << 30;
  CHECK(rankbar_bar_open(job, "a", &options, &bar) == RANKBAR_ERROR_USAGE);
  options.size = sizeof options;
  options.work = 3;
  CHECK(rankbar_bar_open(job, "a", &options, &bar) == RANKBAR_ERROR_USAGE);
  CHECK(last_error_is("rankbar_bar_open: work is 3, not a RANKBAR_WORK_ constant"));
  CHECK(rankbar_bar_open(job, NULL, NULL, &bar) == RANKBAR_ERROR_USAGE);
  CHECK(last_error_is("rankbar_bar_open: name is NULL"));
  CHECK(rankbar_bar_open(job, "a", NULL, NULL) == RANKBAR_ERROR_USAGE);
  CHECK(!rankbar_bar_counter(good, NULL) && last_error_is("rankbar_bar_counter: name is NULL"));
  CHECK(!rankbar_bar_gauge(good, NULL) && last_error_is("rankbar_bar_gauge: name is NULL"));
  CHECK(!rankbar_phase_begin(job, NULL) && last_error_is("rankbar_phase_begin: name is NULL"));
  CHECK(rankbar_job_status_json(job, NULL) == RANKBAR_ERROR_USAGE);
  CHECK(rankbar_job_progress(job, "good", NULL) == RANKBAR_ERROR_USAGE);
  rankbar_bar_set_label(good, NULL);
  rankbar_phase_end(rankbar_phase_begin(job, "a phase"));
  rankbar_bar_free(good);
  rankbar_job_close(job);

  rankbar_progress progress = progress_of(job, "good");
  CHECK(rankbar_job_progress(job, NULL, &progress) == RANKBAR_ERROR_USAGE);
  CHECK(rankbar_job_progress(job, "a", &progress) == RANKBAR_ERROR_NO_SUCH_BAR);
  CHECK(last_error_is("rankbar_job_progress: this rank has no numbers for a bar \"a\""));
  CHECK(progress.count == RANKBAR_UNKNOWN && progress.state == RANKBAR_UNKNOWN);

  rankbar_settings settings = RANKBAR_SETTINGS_INIT;
  settings.display = 4;
  rankbar_job* other = job;
  CHECK(rankbar_job_from_environment(&settings, &other) == RANKBAR_ERROR_USAGE && other == NULL);
  CHECK(
      last_error_is("rankbar_job_from_environment: display is 4, not a RANKBAR_DISPLAY_ constant"));
  CHECK(rankbar_job_from_environment(NULL, NULL) == RANKBAR_ERROR_USAGE);
  rankbar_job_free(job);
}

static void a_disabled_job_counts_nothing(void) {
  rankbar_settings settings = RANKBAR_SETTINGS_INIT;
  settings.disable = 1;
  rankbar_job* job = NULL;
  CHECK(rankbar_job_from_environment(&settings, &job) == RANKBAR_OK);
  rankbar_bar* bar = open_bar(job, "work", NULL);
  rankbar_counter_add(rankbar_bar_counter(bar, "bytes"), 1);
  rankbar_bar_free(bar);
  rankbar_job_close(job);
  CHECK(status_has(job, "\"bars\":[]"));
  rankbar_job_free(job);
}

int main(void) {
  CHECK(last_error_is(""));
  every_option_reaches_the_bar();
  zero_is_a_total_and_an_end_is_final();
  a_stop_can_be_requested_or_declared();
  a_source_gives_an_estimated_total();
  a_target_takes_the_place_of_a_total();
  progress_has_the_pass_and_the_time_left();
  null_handles_do_nothing();
  a_bad_argument_is_named();
  a_disabled_job_counts_nothing();
  return failures == 0 ? 0 : 1;
}
