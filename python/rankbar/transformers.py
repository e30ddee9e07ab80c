"""A progress bar for the Hugging Face Trainer that covers all ranks, and never waits for a GPU."""

from __future__ import annotations

import functools
import inspect
import math
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from transformers import PrinterCallback, TrainerCallback

from rankbar import _dashboards, _samples, _trainer_hooks
from rankbar._bar import Bar, length_of
from rankbar._loss import LossWatch
from rankbar._samples import BatchSize
from rankbar._steps import Follower, Phases, plan_evaluations

__all__ = ["ProgressBar"]

_DEFAULT_BARS = ("ProgressCallback", "NotebookProgressCallback", "PrinterCallback")


def _main_input(trainer: Any, inputs: Any) -> Any:
    name = getattr(trainer.model, "main_input_name", "input_ids")
    return inputs.get(name) if isinstance(inputs, Mapping) else None


def _has_own_batches(trainer: Any) -> bool:
    """Under tensor or context parallelism several ranks get the same batch, and one counts it."""
    replicas = 1
    for method in ("get_tp_size", "get_cp_size", "get_sp_size"):
        replicas *= getattr(trainer, method, lambda: 1)()
    return bool(trainer.args.process_index % replicas == 0)


def _plan_pauses(bar: Bar, args: Any, state: Any, eval_data: Any) -> None:
    """Tells the ETA of the evaluations and the saves that are to come."""

    def period_of(strategy: str, steps: float | None) -> float:
        epoch = state.max_steps / max(1, state.num_train_epochs)
        return (steps or 0) if strategy == "steps" else (round(epoch) if strategy == "epoch" else 0)

    sets = eval_data.values() if isinstance(eval_data, dict) else [eval_data]
    samples = sum(length_of(each) or 0 for each in sets)
    batches = math.ceil(samples / (args.eval_batch_size * args.world_size))
    if period := period_of(args.eval_strategy, state.eval_steps):
        plan_evaluations(bar, period, batches or 10, args.gradient_accumulation_steps)
    if period := period_of(args.save_strategy, state.save_steps):
        bar._plan_pause(period, 1, 5)


def _loggers_of(trainer: Any) -> list[_dashboards.Logger]:
    """Those that `report_to` names."""

    def logger_of(callback: Any) -> _dashboards.Logger:
        def write_numbers(numbers: dict[str, float]) -> None:
            if writer:  # the callback would put them under "train/"
                for name, value in numbers.items():
                    writer.add_scalar(name, value, trainer.state.global_step)
            else:
                given = (trainer.args, trainer.state, trainer.control)
                callback.on_log(*given, model=trainer.model, logs=numbers)

        if run := getattr(getattr(callback, "_wandb", None), "run", None):
            return _dashboards.wandb_logger(run)
        writer = getattr(callback, "tb_writer", None)
        write_alerts: Any = _dashboards.alerts_to_tensorboard(writer) if writer else None
        if (mlflow := getattr(callback, "_ml_flow", None)) and (run := mlflow.active_run()):
            write_alerts = _dashboards.alerts_to_mlflow(mlflow.MlflowClient(), run.info.run_id)
        return _dashboards.Logger(type(callback).__name__, write_numbers, write_alerts)

    return [
        logger_of(callback)
        for callback in trainer.callback_handler.callbacks
        if any(
            kind.__module__.startswith("transformers.integrations")
            for kind in type(callback).__mro__
        )
    ]


class _Run:
    """The state that belongs to one process, and is not pickled."""

    def __init__(self) -> None:
        self.train: Follower | None = None
        self.evaluation: Bar | None = None
        self.phases = Phases()
        self.loss = LossWatch()
        self.dashboards: _dashboards.Dashboards | None = None
        self.tokens_seen = 0
        self.last_loss_log = (0, 0.0)  # its step, and the sum of all losses until then
        self.has_stopped = False


class ProgressBar(TrainerCallback):
    """`ProgressBar().attach(trainer)`, on every rank.

    `metrics` names the logged values to show. `batch_size` is a function that gives a batch's
    number of samples, where its shapes do not. With `stop_in_time`, all ranks save a checkpoint and
    end at the same step when `should_stop` turns true.
    """

    _prints_logs = True

    def __init__(
        self,
        *,
        metrics: Sequence[str] = ("loss",),
        batch_size: BatchSize | None = None,
        stop_in_time: bool = False,
    ) -> None:
        self._metrics = [metrics] if isinstance(metrics, str) else list(metrics)
        self._batch_size = batch_size
        self._stop_in_time = stop_in_time
        self._trainer_class: type | None = None  # once it is attached
        self._find_trainer: weakref.ref[Any] | None = None  # so that `del trainer` frees the model
        self._calls: set[str] = set()  # the trainer's methods that are under way
        self._run = _Run()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_find_trainer": None, "_calls": set(), "_run": _Run()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._trainer_class:
            _hook_methods(self._trainer_class)

    @property
    def _trainer(self) -> Any:
        return self._find_trainer() if self._find_trainer else None

    def attach(self, trainer: Any) -> None:
        """Takes the place of the trainer's own bar, or of an earlier one of these."""
        callbacks = trainer.callback_handler.callbacks
        callbacks[:] = [
            each
            for each in callbacks
            if type(each).__name__ not in _DEFAULT_BARS and not isinstance(each, ProgressBar)
        ]
        self._add_to(trainer)

    def _add_to(self, trainer: Any) -> None:
        trainer.callback_handler.callbacks.append(self)
        self._trainer_class, self._find_trainer = type(trainer), weakref.ref(trainer)
        _hook_methods(type(trainer))

    def _count_batch(self, bar: Bar, inputs: Any, with_tokens: bool) -> None:
        if not _has_own_batches(self._trainer):
            return
        main = _main_input(self._trainer, inputs)
        batch = inputs if self._batch_size or main is None else main
        if (samples := _samples.count(batch, self._batch_size)) is not None:
            bar.counter("samples").add(samples)
        if with_tokens and getattr(main, "ndim", 0) == 2 and "int" in str(main.dtype):
            bar.counter("tokens").add(main.shape[0] * main.shape[1])

    def _before(self, method: str, inputs: Any) -> None:
        trainer, run = self._trainer, self._run
        if method == "training_step" and run.train:
            counts_tokens = trainer.args.include_num_input_tokens_seen not in (False, "no")
            self._count_batch(run.train.bar, inputs, with_tokens=not counts_tokens)
        elif method == "prediction_step":
            loader = trainer.callback_handler.eval_dataloader
            self._count_batch(self._evaluation_bar(loader), inputs, with_tokens=False)

    def _after_step(self, loss: Any) -> None:
        if self._run.train:
            self._run.loss.see(self._run.train.bar, loss)

    def _evaluation_bar(self, loader: object) -> Bar:
        if self._run.evaluation is None:
            self._run.phases.change_to(None)
            total = length_of(loader)
            self._run.evaluation = Bar("evaluation", work="lockstep", total=total, unit="batches")
        return self._run.evaluation

    def _end(self, error: type[BaseException] | None) -> None:
        run, self._run = self._run, _Run()
        run.phases.change_to(None)
        if run.dashboards:
            run.dashboards.close()
        for bar in (run.evaluation, run.train and run.train.bar):
            if bar:
                bar._conclude(error)

    def on_train_begin(self, args: Any, state: Any, control: Any, **rest: Any) -> None:
        self._end(Exception)  # an attempt that ran out of memory may still be open
        step = state.global_step
        bar = Bar("train", work="lockstep", total=state.max_steps, initial=step, unit="steps")
        _plan_pauses(bar, args, state, getattr(self._trainer, "eval_dataset", None))
        self._run.train = Follower(bar, step)
        if self._trainer is not None:
            self._run.dashboards = _dashboards.Dashboards(lambda: _loggers_of(self._trainer))
        self._run.tokens_seen = state.num_input_tokens_seen
        self._run.last_loss_log = (step, 0.0)
        self._run.phases.change_to("skipping to the resumed batch" if step else "between steps")

    def on_step_begin(self, args: Any, state: Any, control: Any, **rest: Any) -> None:
        self._run.phases.change_to("loop body")

    def on_step_end(self, args: Any, state: Any, control: Any, **rest: Any) -> None:
        run = self._run
        if run.train is None:
            return
        run.train.move_to(state.global_step)
        # The trainer's own count, if the user has asked for it, is already the sum over all ranks.
        if state.num_input_tokens_seen != run.tokens_seen and state.is_world_process_zero:
            run.train.bar.counter("tokens").add(state.num_input_tokens_seen - run.tokens_seen)
            run.tokens_seen = state.num_input_tokens_seen
        # Not "fetch": logging and checkpoints are here too, and may wait for other ranks.
        run.phases.change_to("between steps")
        if (
            self._stop_in_time
            and state.global_step < state.max_steps
            and run.train.bar.should_stop()
        ):
            run.has_stopped = control.should_save = control.should_training_stop = True
            control.should_evaluate = False  # which would come before the checkpoint

    def on_epoch_end(self, args: Any, state: Any, control: Any, **rest: Any) -> None:
        if self._run.has_stopped and state.epoch % 1 != 0:  # the epoch has not really ended
            control.should_evaluate = control.should_save = False

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **rest: Any) -> None:
        logs, run = dict(logs or {}), self._run
        if self._prints_logs and self._trainer is not None and state.is_world_process_zero:
            PrinterCallback().on_log(args, state, control, logs=dict(logs))  # as the old bar did
        if run.train is None:
            return
        if "loss" in logs:
            run.last_loss_log = (state.global_step, self._sum_of_losses() or 0.0)
        for name in self._metrics:
            if isinstance(logs.get(name), (int, float)):
                # The logged loss is a mean over the ranks, which leaves out each NaN by default.
                is_loss = name == "loss" and not run.loss.has_seen_one
                run.train.bar._gauge(name, is_loss).set(logs[name])
        if run.dashboards and "loss" in logs:
            run.dashboards.write_numbers()

    def _sum_of_losses(self) -> float | None:
        return getattr(self._trainer, "_total_loss_scalar", None)

    def on_train_end(self, args: Any, state: Any, control: Any, **rest: Any) -> None:
        # The trainer has just read the losses of the steps that no log has covered.
        (step, before), now = self._run.last_loss_log, self._sum_of_losses()
        steps = state.global_step - step
        if self._run.train and "loss" in self._metrics and steps > 0 and now is not None:
            self._run.train.bar._gauge("loss", False).set((now - before) / steps)
        self._end(None)

    def on_prediction_step(self, args: Any, state: Any, control: Any, **rest: Any) -> None:
        self._evaluation_bar(rest.get("eval_dataloader")).add()

    def on_evaluate(self, args: Any, state: Any, control: Any, **rest: Any) -> None:
        bar, self._run.evaluation = self._run.evaluation, None
        if bar is None:
            return
        for name, value in (rest.get("metrics") or {}).items():
            if name.endswith("_loss") and isinstance(value, float):
                bar._gauge("loss", False).set(value)
                break
        bar.finish()
        if self._run.train:
            self._run.phases.change_to("between steps")

    def on_predict(self, args: Any, state: Any, control: Any, metrics: Any, **rest: Any) -> None:
        self.on_evaluate(args, state, control, metrics=metrics)


class _Observer(ProgressBar):
    """For `python -m rankbar`. It stands beside the trainer's own bar, which prints the logs."""

    _prints_logs = False

    def attach(self, trainer: Any) -> None:
        self._add_to(trainer)

    def _give_up(self) -> None:
        self._run.phases.change_to(None)
        for bar in (self._run.evaluation, self._run.train.bar if self._run.train else None):
            if bar is not None:
                bar._withdraw()


_trainer_hooks.never_raising(
    _Observer,
    lambda name: name.startswith("on_") or name in ("_before", "_after_step"),
    _Observer._give_up,
)


def _hook_methods(trainer_class: type) -> None:
    """No event of the trainer's has the batch, or tells of an error."""
    for name in ("training_step", "prediction_step", "train"):
        owner = next(each for each in trainer_class.__mro__ if name in vars(each))
        if inspect.isfunction(method := vars(owner)[name]) and method not in _hooked_methods:
            setattr(owner, name, hooked := _through_bar(name, method))
            _hooked_methods.add(hooked)


_hooked_methods: weakref.WeakSet[Any] = weakref.WeakSet()


def _through_bar(name: str, method: Any) -> Any:
    @functools.wraps(method)
    def call(trainer: Any, /, *arguments: Any, **keywords: Any) -> Any:
        callbacks = getattr(getattr(trainer, "callback_handler", None), "callbacks", ())
        bars = (each for each in callbacks if isinstance(each, ProgressBar) and each._trainer_class)
        bar = next(bars, None)
        if bar is None or name in bar._calls:  # as from `super()`
            return method(trainer, *arguments, **keywords)
        bar._find_trainer = weakref.ref(trainer)
        bar._calls.add(name)
        try:
            if name != "train":
                bar._before(name, arguments[1] if len(arguments) > 1 else keywords.get("inputs"))
            result = method(trainer, *arguments, **keywords)
            if name == "training_step":
                bar._after_step(result)
            return result
        except BaseException as error:
            if name == "train":
                bar._end(type(error))
            raise
        finally:
            bar._calls.discard(name)

    return call
