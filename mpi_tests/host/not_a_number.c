// Gives rankbar NaNs, which it must notice whatever the project's flags are.

#include <math.h>
#include <rankbar/rankbar.h>

int main(void) {
  rankbar_job* job = NULL;
  rankbar_job_from_environment(NULL, &job);
  rankbar_bar_options options = RANKBAR_BAR_OPTIONS_INIT;
  options.source = 2;
  rankbar_bar* bar = NULL;
  rankbar_bar_open(job, "solve", &options, &bar);
  rankbar_bar_add(bar, 1);
  rankbar_bar_cover(bar, 1);
  rankbar_bar_cover(bar, NAN);
  rankbar_bar_residual(bar, NAN);
  rankbar_job_close(job);
  rankbar_bar_free(bar);
  rankbar_job_free(job);
}
