"""Spark Connect, against a server on loopback. The client has no SparkContext."""

import os
import socket
from unittest.mock import patch

import pytest

import fastmine as fm
import fastmine.spark as fs
from tests.spark.tables import basket_lists, frame_of, order_lines, rows

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")


@pytest.fixture(scope="module")
def client(start_spark):
    pytest.importorskip("pyspark", minversion="4.0")
    from pyspark.sql import SparkSession

    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    settings = {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
    }
    with start_spark("local[2]", settings), patch.dict(os.environ, SPARK_CONNECT_MODE_ENABLED="1"):
        session = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").create()
        yield session
        session.stop()


def test_rules_by_group(client):
    columns, options = {"item": "sku", "basket": "order", "by": "store"}, {"min_count": 4}
    frame = frame_of(client, order_lines())
    expected = fm.association_rules(fm.Transactions.from_table(order_lines(), **columns), **options)
    found = fs.association_rules(frame, **columns, **options)
    assert rows(found) == rows(expected.to_arrow()) != []


def test_itemsets_and_recommendations_of_lists(client):
    baskets, frame = basket_lists()["items"], frame_of(client, basket_lists())
    found = fs.frequent_itemsets(frame, item="items", min_count=8)
    assert rows(found) == rows(fm.frequent_itemsets(baskets, min_count=8).to_arrow())
    rules = fm.association_rules(baskets, min_count=8)
    found = fs.recommend(frame_of(client, rules.to_arrow()), frame, item="items")
    assert rows(found) == rows(rules.recommend(baskets)) != []


def test_a_model(client):
    table = order_lines().select(["order", "units", "till"])
    X, y = table.drop_columns("till"), table["till"].to_numpy()
    model = fm.LogisticRegression()
    fs.fit(model, frame_of(client, table), features=X.column_names, target="till")
    assert model.coef_ == pytest.approx(fm.LogisticRegression().fit(X, y).coef_, rel=1e-5)
