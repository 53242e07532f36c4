import shutil

import pytest


@pytest.fixture(scope="session")
def start_spark():
    """A context manager for a session on loopback. Sessions follow each other in one JVM."""
    pytest.importorskip("pyspark")
    if not shutil.which("java"):
        pytest.skip("Spark needs Java, which is not on PATH")
    from benchmarks.spark import jvm, session

    # Short jobs are over before the optimising compiler has paid for itself.
    with jvm({"spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1"}):
        yield session


@pytest.fixture(scope="module")
def spark(start_spark):
    # Small batches, so that baskets span them.
    with start_spark("local[2]", {"spark.sql.execution.arrow.maxRecordsPerBatch": 97}) as session:
        yield session
