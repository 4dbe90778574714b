import re
from pathlib import Path

from footage import write_sequence

from ptav_ros.reference import reference

ROOT = Path(__file__).parents[1]


def test_the_parameter_reference_is_current():
    assert (ROOT / "docs/parameters.md").read_text(encoding="utf-8") == reference()


def test_every_link_leads_to_a_file():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [
        page.parent / to
        for page in pages
        for to in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


def test_the_python_examples_run(models, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_sequence(tmp_path / "flight", 5)
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(encoding="utf-8"), re.DOTALL):
        exec(example, {})
    assert capsys.readouterr().out.count("TRACKING") == 10
