"""A progress bar for Lightning that covers all ranks."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from rankbar import _dashboards, _job, _lightning_stop, _trainer_hooks
from rankbar._bar import Bar, Work, open_bar, options_of, pass_for
from rankbar._loss import LossWatch
from rankbar._samples import BatchSize
from rankbar._steps import Follower, Phases, Steps, plan_evaluations

# Lightning has two package names, and each rejects callbacks derived from the other's classes.
if not TYPE_CHECKING and "pytorch_lightning" in sys.modules and "lightning" not in sys.modules:
    import pytorch_lightning as pl
else:
    import lightning.pytorch as pl

__all__ = ["ProgressBar"]


def _finite(batches: float | Sequence[float]) -> int | None:
    total = sum(batches) if isinstance(batches, Sequence) else batches
    return int(total) if math.isfinite(total) else None


def _time_left(trainer: pl.Trainer) -> float | None:
    """Until `max_time` ends the training."""
    callbacks = getattr(trainer, "callbacks", [])
    timers = [each for each in callbacks if isinstance(each, pl.callbacks.Timer)]
    # A timer that looks only between epochs lets the epoch run on.
    times = [
        timer.time_remaining() for timer in timers if getattr(timer, "_interval", "") == "step"
    ]
    return min((left for left in times if left is not None), default=None)


def _loggers_of(trainer: pl.Trainer) -> list[_dashboards.Logger]:
    def logger_of(logger: Any) -> _dashboards.Logger:
        def write_numbers(numbers: dict[str, float]) -> None:
            logger.log_metrics(numbers, step=trainer.fit_loop.epoch_loop._batches_that_stepped)

        write_alerts: Any = None
        if isinstance(logger, pl.loggers.WandbLogger):
            return _dashboards.wandb_logger(logger.experiment)
        if isinstance(logger, pl.loggers.TensorBoardLogger):
            write_alerts = _dashboards.alerts_to_tensorboard(logger.experiment)
        if isinstance(logger, pl.loggers.MLFlowLogger):
            write_alerts = _dashboards.alerts_to_mlflow(logger.experiment, logger.run_id or "")
        return _dashboards.Logger(type(logger).__name__, write_numbers, write_alerts)

    return list(map(logger_of, trainer.loggers))


class _Readings:
    """Reading a metric waits for the device, so it is done only just before each displayed line."""

    def __init__(self) -> None:
        self._for_line = -1
        self._read_at = -math.inf
        self._asked_at = time.time()

    def due(self) -> bool:
        now = time.time()
        step, self._asked_at = now - self._asked_at, now
        job = _job.current()
        shown, next_at = (
            (math.floor(now), now) if job.in_notebook else job.native.refresh_schedule()
        )
        if shown in (0, self._for_line) or now < max(self._read_at + 1, next_at - 2 * step - 0.5):
            return False
        self._for_line, self._read_at = shown, now
        return True


class _Run:
    """The state that belongs to one process, and is not pickled."""

    def __init__(self) -> None:
        self.epochs: Follower | None = None
        self.steps: Follower | None = None
        self.train: Steps | None = None
        self.evaluation: Steps | None = None
        self.phases = Phases()
        self.readings = _Readings()
        self.loss = LossWatch()
        self.dashboards: _dashboards.Dashboards | None = None
        self.epoch_is_whole = False
        self.step_at_batch_start = 0
        self.restore_minimums: Callable[[], None] | None = None  # set once it has stopped

    def bars(self) -> list[Bar]:
        return [own.bar for own in (self.evaluation, self.train, self.steps, self.epochs) if own]


class _Hooks(pl.Callback):
    """Follows a trainer with rankbar's bars."""

    def __init__(
        self,
        *,
        metrics: Sequence[str] = (),
        batch_size: BatchSize | None = None,
        stop_in_time: bool = False,
    ) -> None:
        super().__init__()
        self._stop_in_time = stop_in_time
        self._metrics = [metrics] if isinstance(metrics, str) else list(metrics)
        self._batch_size = batch_size
        self._enabled = True
        self._run = _Run()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_run": _Run()}

    def _open(self, name: str, work: Work, unit: str, **options: Any) -> Bar:
        return open_bar(name, options_of(work, unit=unit, **options), self._enabled)

    def _follow(self, unit: str, total: int | None, count: int) -> Follower:
        return Follower(self._open(unit, "lockstep", unit, total=total, initial=count), count)

    def _show(self, bar: Bar, name: str, value: float) -> None:
        """A logged loss may be old, so it is watched only where the step's own cannot be."""
        (bar._gauge(name, False) if self._run.loss.has_seen_one else bar.gauge(name)).set(value)

    def _show_metrics(self, trainer: pl.Trainer, bar: Bar) -> None:
        logged = trainer.callback_metrics if self._metrics else {}
        for name in self._metrics:
            if name in logged:
                self._show(bar, name, float(logged[name]))

    def _begin_epoch(self, trainer: pl.Trainer, automatic: bool, done: int) -> Steps:
        run = self._run
        batches = _finite(trainer.num_training_batches)
        epochs = trainer.max_epochs if trainer.max_epochs and trainer.max_epochs > 0 else None
        steps = trainer.max_steps if trainer.max_steps > 0 else None
        if steps and automatic:
            group = trainer.accumulate_grad_batches
            # The batch at which max_steps would end this epoch, if the epoch were long enough.
            last_batch = (done // group + steps - trainer.global_step) * group
            if epochs and batches:
                left = (epochs - trainer.current_epoch) * math.ceil(batches / group) * group
                epochs, steps = (None, steps) if last_batch < left else (epochs, None)
            batches = min(batches, last_batch) if batches is not None else None
        time_left = _time_left(trainer)
        is_endless = epochs is None and steps is None
        if run.epochs is None and run.steps is None:
            if is_endless and (self._stop_in_time or time_left is not None):
                run.epochs = self._follow("epochs", None, trainer.current_epoch)
            if epochs and epochs > 1:
                run.epochs = self._follow("epochs", epochs, trainer.current_epoch)
            if steps:
                run.steps = self._follow("steps", steps, trainer.global_step)
        number = pass_for("train", trainer.current_epoch + 1)
        bar = self._open("train", "lockstep", "batches", total=batches, initial=done, pass_=number)
        checks_every = trainer.val_check_batch if trainer.enable_validation else None
        if checks_every and checks_every < (batches or 0) and trainer.check_val_every_n_epoch == 1:
            plan_evaluations(bar, checks_every, _finite(trainer.num_val_batches) or 10)
        if time_left is not None:
            bar._set_deadline(time_left, False)
            for outer in filter(None, (run.epochs, run.steps)):
                outer.bar._set_deadline(time_left, is_endless)
        return Steps(bar, self._batch_size)

    # A resume may skip the epoch-start hook, and its position is known only at its first batch.
    def on_train_batch_start(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, batch: Any, batch_idx: int
    ) -> None:
        if self._run.train is None:
            self._run.train = self._begin_epoch(
                trainer, pl_module.automatic_optimization, batch_idx
            )
        if self._run.dashboards is None:
            self._run.dashboards = _dashboards.Dashboards(lambda: _loggers_of(trainer))
        self._run.step_at_batch_start = trainer.global_step
        self._run.phases.change_to("loop body")

    def on_train_batch_end(
        self,
        trainer: pl.Trainer,
        pl_module: pl.LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
    ) -> None:
        run = self._run
        if run.train is None:
            return
        run.loss.see(run.train.bar, outputs.get("loss") if isinstance(outputs, dict) else outputs)
        run.train.add(batch)
        if run.dashboards and trainer._logger_connector.should_update_logs:
            run.dashboards.write_numbers()
        if run.steps:
            run.steps.move_to(trainer.global_step)
        run.epoch_is_whole = trainer.is_last_batch or batch_idx + 1 >= trainer.num_training_batches
        # Not "fetch": logging and checkpoints are here too, and may wait for other ranks.
        run.phases.change_to("between batches")
        if self._enabled and run.readings.due():
            self._show_metrics(trainer, run.train.bar)
        # A checkpoint does not hold gradients that are still being accumulated.
        may_stop = self._stop_in_time and trainer.global_step != run.step_at_batch_start
        if may_stop and run.restore_minimums is None and run.train.bar.should_stop():
            run.restore_minimums = _lightning_stop.save_and_stop(trainer)

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        run = self._run
        run.phases.change_to(None)
        if run.train:
            if self._enabled:
                self._show_metrics(trainer, run.train.bar)
            run.train.bar.finish()
            run.train = None
        if run.epochs and (run.epoch_is_whole or not trainer.should_stop):
            run.epochs.move_to(trainer.current_epoch + 1)

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self._run.dashboards:
            self._run.dashboards.close()
        for bar in self._run.bars():
            bar.finish()
        if self._run.restore_minimums:
            self._run.restore_minimums()
        self._run = _Run()

    def on_exception(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, exception: BaseException
    ) -> None:
        if self._run.dashboards:
            self._run.dashboards.close()
        for bar in self._run.bars():
            bar.fail()
        self._run = _Run()

    # The ranks may have different numbers of these batches, and need not wait for each other.
    def _begin_evaluation(self, name: str, batches: float | Sequence[float]) -> None:
        self._run.phases.change_to(None)
        bar = self._open(name, "shard", "batches", total=_finite(batches))
        self._run.evaluation = Steps(bar, self._batch_size)

    def on_validation_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if trainer.sanity_checking:
            self._begin_evaluation("sanity check", trainer.num_sanity_val_batches)
        else:
            self._begin_evaluation("validation", trainer.num_val_batches)

    def on_test_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._begin_evaluation("test", trainer.num_test_batches)

    def on_predict_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._begin_evaluation("predict", trainer.num_predict_batches)

    def on_validation_batch_end(
        self,
        trainer: pl.Trainer,
        pl_module: pl.LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        if self._run.evaluation:
            self._run.evaluation.add(batch)

    def on_validation_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self._run.evaluation:
            self._run.evaluation.bar.finish()
            self._run.evaluation = None

    on_test_batch_end = on_predict_batch_end = on_validation_batch_end
    on_test_end = on_predict_end = on_validation_end


class ProgressBar(_Hooks, pl.callbacks.ProgressBar):
    """Takes the place of the default bar: `Trainer(callbacks=[ProgressBar()])`.

    `metrics` names logged values to show, as rank 0 has them. `batch_size` is a function that gives
    a batch's number of samples, where its shapes do not. With `stop_in_time`, all ranks save a
    checkpoint and end at the same step when `should_stop` turns true.
    """

    @property
    def is_enabled(self) -> bool:
        return self._enabled

    @property
    def is_disabled(self) -> bool:
        return not self._enabled

    def enable(self) -> None:
        self._enabled = True

    def disable(self) -> None:
        """Lightning calls this on all ranks but 0, so it hides the bars and they still count."""
        self._enabled = False

    def print(self, *arguments: Any, **keywords: Any) -> None:
        if self._enabled:
            print(*arguments, **keywords)


class _Observer(_Hooks):
    """For `python -m rankbar`. It stands beside the trainer's own bar, with the same metrics."""

    def setup(self, trainer: pl.Trainer, pl_module: pl.LightningModule, stage: str) -> None:
        self._enabled = trainer.is_global_zero

    def _show_metrics(self, trainer: pl.Trainer, bar: Bar) -> None:
        for name, value in trainer.progress_bar_metrics.items():
            if isinstance(value, (int, float)):
                self._show(bar, name, value)

    def _give_up(self) -> None:
        self._run.phases.change_to(None)
        for bar in self._run.bars():
            bar._withdraw()


_trainer_hooks.never_raising(_Observer, lambda name: name.startswith("on_"), _Observer._give_up)
