"""The help, the error reports and the demo of the `topiclink` command, and the researcher's guide."""

import json
import re
import subprocess
import sys
from importlib.metadata import version

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from tests.support.guides import DOCS, run_guide
from tests.support.kbs import build_entity_kb, build_kb
from tests.support.wiki import write_dump
from topiclink import Linker
from topiclink.cli.main import app
from topiclink.indexer.database import open_database, query_scalar
from topiclink.indexer.settings import VectorSettings
from topiclink.linker.strategies import STRATEGY_NAMES
from topiclink.resources import Resources


def iterate_commands(command, path=()):
    yield pytest.param(path, command, id=" ".join(["topiclink", *path]))
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from iterate_commands(subcommand, (*path, name))


for_every_command = pytest.mark.parametrize(("path", "command"), list(iterate_commands(get_command(app))))


@for_every_command
def test_every_help_has_an_example_of_its_command(path, command):
    assert f"topiclink {' '.join(path)}" in f"{command.help}{command.epilog}"


@for_every_command
def test_help_succeeds_and_describes_every_parameter(path, command):
    result = CliRunner().invoke(app, [*path, "--help"])
    assert result.exit_code == 0
    assert result.stdout.startswith("Usage:")
    assert [parameter.name for parameter in command.params if not parameter.help] == []


def test_defaults_in_the_help_are_those_of_the_library(demo_kb):
    commands = get_command(app).commands
    help_texts = {parameter.name: parameter.help for name in ("index", "link") for parameter in commands[name].params}
    assert help_texts["threshold"].endswith(f"Default: {Linker.open(demo_kb).threshold}.")
    for name, default in vars(VectorSettings()).items():
        expected = ("on" if default else "off") if isinstance(default, bool) else default
        assert re.search(rf"Default for a new KB: {expected}\b", help_texts[name])


def test_version_is_printed(cli):
    assert cli("--version").stdout == f"topiclink {version('topiclink')}\n"


def test_invalid_memory_limit_is_refused_before_the_build(tmp_path, cli):
    dump = write_dump(tmp_path / "wiki.xml", {"Oslo": "A city."})
    assert "such as 4GB" in cli("index", dump, "--kb", tmp_path / "kb", "--memory", "lots", status=1).stderr
    assert not (tmp_path / "kb").exists()
    for memory_limit in ("1G", "1.5 gb", "900MiB"):
        with open_database(tmp_path, Resources(workers=64, memory=memory_limit)) as database:
            assert query_scalar(database, "SELECT current_setting('threads')") <= 3
            assert query_scalar(database, "SELECT current_setting('memory_limit')").startswith(("9", "1."))


def test_missing_file_error_has_the_path_and_a_remedy(tmp_path, cli):
    result = cli("ddc", "train", "a.csv", "--model", tmp_path, "--method", "fasttext", "--vectors", "no.vec", status=1)
    assert "no.vec: No such file or directory. Check the path" in result.stderr


def test_nif_is_detected_on_stdin(demo_kb, cli):
    nif = cli("link", "Aristotle saw Alabama.", "--kb", demo_kb, "--format", "nif").stdout
    (line,) = cli("link", "--kb", demo_kb, input=nif).stdout.splitlines()
    assert [mention["text"] for mention in json.loads(line)["mentions"]] == ["Aristotle", "Alabama"]


def test_help_imports_no_heavy_library():
    code = "import sys; from topiclink.cli.main import app; app(['--help'], standalone_mode=False); print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    modules = set(result.stdout.split())
    assert "typer" in modules
    assert not modules & {"numpy", "pyarrow", "duckdb", "scipy", "sklearn", "gensim", "tantivy", "fastapi", "httpx"}


def test_demo_links_filters_and_reports_that_its_kb_is_tiny(demo_kb, cli):
    result = cli("demo", "Aristotle never saw Apollo 11.", "--kb", demo_kb)
    mentions = json.loads(result.stdout)["mentions"]
    top_topics = [(mention["text"], mention["entity"]["topics"][0]["ddc"]) for mention in mentions]
    assert top_topics[1:] == [("Apollo 11", "629")]
    for expected in ("--topic 290 finds Apollo (", "--topic 620 finds Apollo ", "is tiny", "topiclink index --wiki"):
        assert expected in result.stderr


def test_demo_never_replaces_another_kb(tmp_path, cli):
    build_entity_kb(tmp_path, [("c1", "Oslo")])
    assert "holds another KB" in cli("demo", "--kb", tmp_path / "kb", status=1).stderr


def test_workers_and_the_python_api_return_the_same_links(demo_kb, tmp_path, cli):
    texts = [f"Aristotle and Plato met {number} times in Athens, far from Alabama." for number in range(450)]
    (tmp_path / "texts.jsonl").write_text("".join(json.dumps({"id": 7, "text": text}) + "\n" for text in texts))
    output = cli("link", "--input", tmp_path / "texts.jsonl", "--kb", demo_kb, "--workers", "2").stdout
    linker = Linker.open(demo_kb)
    assert list(map(json.loads, output.splitlines())) == [{**linker.link(text).to_dict(), "id": 7} for text in texts]


def test_dask_cluster_builds_and_links_like_the_local_pool(tmp_path, cli):
    from distributed import LocalCluster

    dump = write_dump(tmp_path / "wiki.xml", {"Oslo": "Oslo is near [[Bergen]].", "Bergen": "A port near [[Oslo]]."})
    local_linker = build_kb(tmp_path, dump)
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        cluster_options = ["--kb", tmp_path / "remote", "--scheduler", cluster.scheduler_address]
        cli("index", dump, *cluster_options)
        output = cli("link", "From Oslo to Bergen.", *cluster_options).stdout
        assert cluster.scheduler.n_tasks >= 2
    assert json.loads(output) == local_linker.link("From Oslo to Bergen.").to_dict()


def test_researcher_guide_runs(tmp_path):
    (tmp_path / "dumps").mkdir()
    pages = {"Trip": "We saw [[Paris]] and [[Paris]].", "Show": "It had [[Paris Hilton|Paris]] and [[Oslo]]."}
    write_dump(tmp_path / "dumps" / "wiki.xml.bz2", pages)
    text_directory = tmp_path / "wned" / "news" / "RawText"
    text_directory.mkdir(parents=True)
    (text_directory / "one").write_text("Off to Paris.")
    annotation = "<mention>Paris</mention><wikiName>Paris</wikiName><offset>7</offset><length>5</length>"
    (text_directory.parent / "news.xml").write_text(
        f'<a><document docName="one"><annotation>{annotation}</annotation></document></a>'
    )
    lines = [line.split() for line in run_guide(DOCS / "guides" / "researcher.md", tmp_path).splitlines()]
    for strategy in ("ranker", "mine:popular"):
        assert [strategy, "news", "1", "100.0"] in [line[:4] for line in lines]
    overview = lines[lines.index(["strategy", "news"]) + 2 :][:9]
    assert [name for name, _ in overview] == list(STRATEGY_NAMES)
    assert "mine:popular" in (tmp_path / "errors.html").read_text()
