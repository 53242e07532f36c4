import json
import subprocess
import sys
from pathlib import Path


def test_tables_as_text_json_and_a_chart(tmp_path):
    options = ["--case", "tiny", "--json", tmp_path / "out.json", "--chart", tmp_path / "out.svg"]
    command = [sys.executable, "-m", "benchmarks", "auto", "top-k", "mlxtend", *options]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    tables = json.loads((tmp_path / "out.json").read_text())["tables"]
    assert tables[0]["rows"][0]["rows"] > 1000
    assert all(table["title"] in done.stdout for table in tables)
    assert "association_rules" in (tmp_path / "out.svg").read_text()
