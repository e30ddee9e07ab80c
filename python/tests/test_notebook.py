import nbformat
from nbclient import NotebookClient

WATCHING = """
    import rankbar, time
    from IPython.display import DisplayHandle
    drawn, update = [], DisplayHandle.update
    DisplayHandle.update = lambda *given, **rest: drawn.append(given) or update(*given, **rest)
    for step in rankbar.tqdm(range(4), "<b>first</b>"):
        while f" {step}/4 " not in str(drawn): time.sleep(0.02)
"""


def test_each_cell_shows_its_own_bars_while_they_run_and_as_they_ended(folder, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(folder))
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(folder))
    sources = [
        WATCHING,
        "for _ in rankbar.track(range(7), 'second'): pass",
        "for n in rankbar.track(range(9), 'second'): 1 / (n - 2)",
        "time.sleep(1)",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(each) for each in sources])
    NotebookClient(notebook, timeout=90, allow_errors=True).execute()
    [first], [second], [third, error], last = (cell.outputs for cell in notebook.cells)
    assert list(first.data) == ["text/plain"]
    for output, words in [
        (first, ["<b>first</b> 100%", "4/4", "done"]),
        (second, ["second 100%", "7/7", "done"]),
        (third, ["second #2", "2/9", "failed"]),
    ]:
        [line] = output.data["text/plain"].splitlines()
        assert all(word in line for word in words), line
    assert (error.ename, last) == ("ZeroDivisionError", [])
