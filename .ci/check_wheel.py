"""Checks an installed wheel: it carries every kernel for every target, and works without Numba."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.modules["numba"] = None  # Importing it now fails.

with TemporaryDirectory() as empty:
    os.environ["FASTMINE_CACHE_DIR"] = empty

    import fastmine as fm
    from fastmine._kernels.targets import SHIPPED

    # Linking runs no kernel, so it works for a target that this CPU lacks too.
    LINK_ALL = "from fastmine._kernels.jit import all_kernels\nfor k in all_kernels(): k.load()"
    for cpu, features in SHIPPED:
        target = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features, "NUMBA_DISABLE_JIT": "1"}
        subprocess.run([sys.executable, "-P", "-c", LINK_ALL], env=os.environ | target, check=True)

    baskets = fm.read_transactions(Path(__file__).parents[1] / "examples" / "baskets.csv")
    found = {len(mine(baskets, min_support=0.01)) for mine in (fm.apriori, fm.eclat, fm.fpgrowth)}
    assert len(found) == 1
    assert len(fm.association_rules([["tea", "jam"], ["tea"]], min_count=1, min_confidence=1)) == 1
    assert len(fm.association_rules([(1, 300), (1,)], min_count=1, min_confidence=1)) == 1
    model = fm.LogisticRegression().fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    assert model.predict([[0], [3]]).tolist() == [0, 1]
