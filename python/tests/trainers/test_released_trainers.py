"""Earlier releases' examples work with this package."""

from helpers import brief, samples, torchrun


def test_the_lightning_example_counts_its_samples(python, released_examples):
    status = python(released_examples / "custom_batches.py").finish()
    assert (samples(status, "train"), samples(status, "validation")) == (2000, 200)
    assert (status["state"], status["ranks"]) == ("done", 2)


def test_the_ddp_example_counts_epochs_and_batches(python, released_examples):
    status = python(released_examples / "ddp.py", launcher=torchrun(2)).finish()
    assert brief(status) == {"epochs": (1, 3, 3, "done"), "train": (3, 400, 400, "done")}
    assert (status["state"], status["ranks"]) == ("done", 2)
