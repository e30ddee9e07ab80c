"""Real tar, Parquet and JSON shards of unequal size, and streams over them."""

import json
import random

import datasets
import pyarrow
import pyarrow.parquet
import webdataset

# The library's pause at the end of each worker's shuffled stream, which is 5 s.
datasets.config.SLEEP_TIME_ON_THREADS_SHUTDOWN = 0

SIZES = [300, 2600, 150, 900, 1800, 450, 3200, 700, 1200, 250, 2100, 550]
ROWS = sum(SIZES)


def write(folder):
    generator = random.Random(1)
    first = 0
    for number, size in enumerate(SIZES):
        rows = [
            {"id": first + row, "text": generator.randbytes(generator.randint(20, 600)).hex()}
            for row in range(size)
        ]
        first += size
        path = folder / f"{number:02}"
        table = pyarrow.Table.from_pylist(rows)
        pyarrow.parquet.write_table(table, f"{path}.parquet", row_group_size=1000)
        path.with_suffix(".jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        with webdataset.TarWriter(f"{path}.tar") as tar:
            for row in rows:
                tar.write({"__key__": str(row["id"]), "cls": row["id"], "txt": row["text"]})


def files(folder, suffix):
    return sorted(map(str, folder.glob(f"*.{suffix}")))


def tar_stream(folder, **options):
    return webdataset.WebDataset(files(folder, "tar"), **{"shardshuffle": False} | options)


def hub_stream(folder, kind="parquet"):
    paths = files(folder, "jsonl" if kind == "json" else kind)
    return datasets.load_dataset(kind, data_files=paths, split="train", streaming=True)
