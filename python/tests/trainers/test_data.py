"""rankbar.data.track on real shards."""

import copy
import pickle

import datasets
import pytest
import shards
import webdataset
from helpers import EXAMPLES, bars, brief, torchrun
from shards import ROWS, hub_stream, tar_stream
from torch.utils.data import DataLoader

import rankbar
import rankbar.data

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    shards.write(folder)
    return folder


def loader(dataset, workers=3, **options):
    return DataLoader(dataset, num_workers=workers, **{"batch_size": 32} | options)


def tar_ids(stream):
    return stream.shuffle(1000, seed=1).decode().to_tuple("cls")


def two_rows_for_each(batch):
    return {"id": [number for number in batch["id"] for _ in range(2)]}


STREAMS = {
    "tar": lambda data: loader(tar_ids(tar_stream(data))),
    "tar with no loader": lambda data: tar_ids(tar_stream(data)).batched(16),
    "tar, selected and mixed again": lambda data: (
        webdataset.WebLoader(
            tar_ids(tar_stream(data)).select(lambda row: row[0] % 3 == 0).batched(8),
            batch_size=None,
            num_workers=2,
        )
        .unbatched()
        .shuffle(500, seed=2)
        .batched(16)
    ),
    "tar pipeline": lambda data: loader(
        webdataset.DataPipeline(
            webdataset.SimpleShardList(shards.files(data, "tar")),
            webdataset.split_by_worker,
            webdataset.tarfile_to_samples(),
            webdataset.shuffle(1000, seed=1),
            webdataset.to_tuple("__key__"),
        )
    ),
    "tar with_epoch": lambda data: loader(tar_ids(tar_stream(data)).with_epoch(900)),
    "parquet": lambda data: loader(hub_stream(data).shuffle(seed=1, buffer_size=1000)),
    "parquet, spawned": lambda data: loader(hub_stream(data), 1, multiprocessing_context="spawn"),
    "parquet, filtered and mapped": lambda data: loader(
        hub_stream(data)
        .filter(lambda row: row["id"] % 4 != 0)
        .map(two_rows_for_each, batched=True, remove_columns="text")
        .shuffle(seed=1, buffer_size=2000)
    ),
    "parquet, a part": lambda data: loader(hub_stream(data).skip(500).take(9000), 0),
    "json": lambda data: loader(hub_stream(data, "json").shuffle(seed=1)),
    "interleaved": lambda data: loader(
        datasets.interleave_datasets([hub_stream(data), hub_stream(data, "json")], [0.7, 0.3], 1), 0
    ),
}


def plain(batches):
    return [repr(batch) for batch in batches]


@pytest.mark.parametrize("stream", STREAMS.values(), ids=STREAMS)
def test_the_length_is_within_10_percent_from_a_quarter_on_and_the_data_are_the_same(
    here, data, stream, monkeypatch
):
    expected = plain(stream(data))
    sources, seen = [None], []
    monkeypatch.setattr(rankbar.data, "_SECONDS_BETWEEN_ESTIMATES", 0)
    monkeypatch.setattr(rankbar.Bar, "_set_source", lambda _, source: sources.append(source))
    estimates = [
        seen.append(batch) or sources[-1] for batch in rankbar.data.track(stream(data), "epoch")
    ]
    assert plain(seen) == expected
    assert estimates[len(seen) // 4 :] == pytest.approx(
        [len(seen)] * (len(seen) - len(seen) // 4), rel=0.1
    )


def test_no_shard_is_opened_twice(here, data, monkeypatch):
    opened = []
    real_open = open
    streams = [tar_stream(data), hub_stream(data)]
    monkeypatch.setattr("builtins.open", lambda *a, **k: opened.append(a[0]) or real_open(*a, **k))
    for stream in streams:
        assert sum(1 for _ in rankbar.data.track(stream, "epoch")) == ROWS
    paths = sorted(str(path) for path in opened if str(path).startswith(str(data)))
    assert paths == sorted(shards.files(data, "tar") + shards.files(data, "parquet"))


@pytest.mark.parametrize("stream", [lambda data: tar_ids(tar_stream(data)), hub_stream])
def test_an_epoch_that_is_left_ends_short_and_later_ones_start_afresh(here, data, stream):
    batches = loader(stream(data), 2, batch_size=100, persistent_workers=True)
    for _ in range(2):
        for number, _ in enumerate(rankbar.data.track(batches, "epoch"), 1):
            if number == 71:
                break
        assert bars(rankbar.status())["epoch"]["fraction"] == pytest.approx(0.5, abs=0.06)
    assert sum(1 for _ in rankbar.data.track(batches, "epoch")) in (142, 143)
    bar = bars(rankbar.status())["epoch"]
    assert (bar["pass"], bar["fraction"]) == (3, 1)


def test_a_tracked_stream_keeps_its_state_and_leaves_its_parent_alone(here, data):
    parent = hub_stream(data)
    tracked, bare = (parent.filter(bool) for _ in range(2))
    for items in (iter(rankbar.data.track(tracked, "epoch")), iter(bare)):
        for _ in range(3000):
            next(items)
    assert tracked.state_dict() == bare.state_dict()
    assert b"rankbar" not in pickle.dumps(copy.copy(parent))


def test_shards_that_come_through_a_pipe_are_counted_whole(here, data):
    urls = [f"pipe:cat {shards.files(data, 'tar')[0]}"] * 10
    stream = webdataset.WebDataset(urls, shardshuffle=False)
    for number, _ in enumerate(rankbar.data.track(stream, "epoch"), 1):
        if number == 1500:
            break
    assert bars(rankbar.status())["epoch"]["fraction"] == pytest.approx(0.5, abs=0.01)


def test_a_stream_without_a_known_end_is_counted_and_the_reason_is_given(python, data, folder):
    job = python(f"""
        import rankbar.data, webdataset
        stream = webdataset.WebDataset("{data}/00.tar", resampled=True, shardshuffle=False)
        for number, _ in enumerate(rankbar.data.track(stream, "endless"), 1):
            if number == 700:
                time.sleep(0.5), save("fraction", rankbar.status()["bars"][0]["fraction"])
                break
        assert list(rankbar.data.track([1, 2], "list")) == [1, 2]
    """)
    status = job.finish()
    assert brief(status) == {"endless": (1, 700, 700, "done"), "list": (1, 2, 2, "done")}
    assert (folder / "fraction").read_text() == "null"
    assert len(job.lines('"endless" is unknown: ResampledShards is no fixed list')) == 1


def test_two_ranks_have_an_eta_in_their_first_epoch(python, data):
    job = python(
        f"""
        import datasets.distributed, rankbar.data, torch
        stream = datasets.load_dataset("parquet", data_files="{data}/*.parquet", streaming=True)
        rank, datasets.config.SLEEP_TIME_ON_THREADS_SHUTDOWN = int(os.environ["RANK"]), 0
        own = datasets.distributed.split_dataset_by_node(stream["train"], rank, 2)
        loader = torch.utils.data.DataLoader(own.shuffle(1), batch_size=50, num_workers=2)
        for batch in rankbar.data.track(loader, "epoch"):
            time.sleep(0 if os.path.exists("go") else 0.1)
        """,
        launcher=torchrun(2),
    )
    status = job.until(lambda status: status["bars"] and status["bars"][0]["count"] >= 70)
    [bar] = status["bars"]
    assert bar["eta"] > 0 and bar["count"] / bar["fraction"] == pytest.approx(ROWS / 50, rel=0.1)
    job.release()
    [bar] = job.finish()["bars"]
    assert (bar["fraction"], bar["state"]) == (1, "done")


def test_the_stateful_dataloader_example_resumes_where_it_stopped(python, data):
    example = EXAMPLES / "stateful_loader.py"
    first = python(example, data, RANKBAR_TIME_LIMIT=1000, RANKBAR_STOP_MARGIN=999).finish()
    [stopped] = first["bars"]
    assert first["state"] == "stopped" and 0 < stopped["count"] < ROWS / 32
    [bar] = python(example, data).finish()["bars"]
    assert (bar["state"], bar["fraction"]) == ("done", 1)
    assert bar["count"] in (444, 445)


def test_a_builder_whose_generator_calls_super_is_read_as_it_is(here, tmp_path):
    from datasets.packaged_modules.text.text import Text

    class Lines(Text):
        def _generate_tables(self, *arguments, **keywords):
            yield from super()._generate_tables(*arguments, **keywords)

    (tmp_path / "a.txt").write_text("line\n" * 50)
    builder = Lines(data_files=str(tmp_path / "a.txt"), cache_dir=str(tmp_path / "cache"))
    rows = rankbar.data.track(builder.as_streaming_dataset("train"), "lines")
    assert [row["text"] for row in rows] == ["line"] * 50
