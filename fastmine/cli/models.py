"""`fastmine fit` and `fastmine predict`."""

from typing import Any

import click

from fastmine.cli.options import (
    SectionedCommand,
    bundle,
    files_argument,
    text_options,
    threads_option,
)
from fastmine.cli.output import Output, format_option

MODELS = {
    "linear": "LinearRegression",
    "ridge": "Ridge",
    "lasso": "Lasso",
    "elastic-net": "ElasticNet",
    "logistic": "LogisticRegression",
    "lda": "LinearDiscriminantAnalysis",
}


def _number_or_auto(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    try:
        return text if text in (None, "auto") else float(text or "")
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a number or 'auto'.") from None


def _columns(flag: str, help: str) -> Any:
    return click.option(flag, metavar="COLUMN", multiple=True, help=f"{help} May be repeated.")


@click.command(cls=SectionedCommand)
@files_argument
@bundle(
    "columns",
    click.option(
        "--target",
        metavar="COLUMN",
        help="What to predict: a name, or a position from 0 (-1 is the last, and the default).",
    ),
    _columns("--feature", "Use only these columns."),
    _columns("--ignore", "Leave out a column, such as an id."),
    _columns("--categorical", "One-hot encode a column, as is done for text."),
    click.option("--weight", metavar="COLUMN", help="How many times each row counts."),
    click.option(
        "--drop-missing", is_flag=True, default=None, help="Leave out rows with blank cells."
    ),
    click.option("--clusters", metavar="COLUMN", help="Ids of related rows, for clustered errors."),
    click.option("--in-memory", is_flag=True, default=None, help="Never stream a large table."),
    section="Columns",
)
@bundle(
    "options",
    click.option(
        "--model",
        type=click.Choice(list(MODELS)),
        callback=lambda _context, _option, name: MODELS.get(name),
        metavar="NAME",
        help=f"{', '.join(MODELS)}. Default: logistic for text or two values, else linear.",
    ),
    click.option("--alpha", type=float, help="The penalty of ridge, lasso and elastic-net."),
    click.option("-C", "--C", "C", type=float, help="Logistic's inverse penalty; inf for none."),
    click.option("--cv", type=int, metavar="FOLDS", help="Choose alpha or C by cross-validation."),
    click.option("--scoring", metavar="NAME", help="What --cv goes by, such as neg_log_loss."),
    click.option("--positive", is_flag=True, default=None, help="Allow no negative coefficient."),
    click.option("--l1-ratio", type=float, help="The share of the penalty that is L1."),
    click.option("--class-weight", type=click.Choice(["balanced"]), help="Weigh classes alike."),
    click.option("--fit-intercept/--no-fit-intercept", default=None, help="Default: fit one."),
    click.option("--n-components", type=int, metavar="N", help="LDA's discriminants."),
    click.option(
        "--shrinkage", metavar="SHARE", callback=_number_or_auto, help="For LDA; or auto."
    ),
    click.option("--solver", metavar="NAME", help="auto, direct, gd, sgd, minibatch or adam."),
    click.option(
        "--learning-rate", metavar="RATE", callback=_number_or_auto, help="Default: auto."
    ),
    click.option("--batch-size", type=int, metavar="N", help="For minibatch and adam."),
    click.option("--max-iter", type=int, metavar="N", help="The most iterations, or epochs."),
    click.option("--tol", type=float, help="The relative distance from the optimum to stop at."),
    click.option("--target-loss", type=float, help="Stop a descent at this loss."),
    section="Model",
)
@bundle(
    "tests",
    click.option(
        "--errors",
        type=click.Choice(["classical", "robust"]),
        help="robust allows for unequal variances.",
    ),
    click.option(
        "--weights",
        type=click.Choice(["frequency", "precision"]),
        help="Whether --weight holds repeats (the default) or inverse variances.",
    ),
    click.option(
        "--confidence", type=click.FloatRange(0, 1), help="Of the intervals. Default: 0.95."
    ),
    section="Tests, without a penalty",
)
@bundle(
    "results",
    click.option("-o", "--output", metavar="FILE", help="Save the model, for `fastmine predict`."),
    click.option(
        "--compact/--no-compact",
        default=None,
        help="Save only what predictions need (the default), or moments and errors too.",
    ),
    click.option(
        "--holdout",
        type=click.FloatRange(0, 1, max_open=True),
        metavar="SHARE",
        help="The rows to score a trial fit on; 0 for none. Default: 0.2.",
    ),
    click.option(
        "--random-state", type=click.IntRange(0), metavar="N", help="The seed. Default: 0."
    ),
    click.option(
        "--plot",
        nargs=2,
        multiple=True,
        metavar="KIND FILE",
        help="Draw loss, fit, residuals or projection, as .png, .svg or .pdf. May be repeated.",
    ),
    section="Output",
)
@threads_option
@text_options
def fit(files: tuple[str, ...], n_threads: int | None, **given: dict[str, Any]) -> None:
    """Fit a linear model to a table.

    A trial fit is scored on held-out rows. The model shown and saved is then fitted to all rows.

    Text and dates are encoded, and blank cells are an error. --cv on a quantity takes ridge by
    default, with 21 alphas from 1e-4 to 1e6. It is an error to ask for tests that the fit cannot
    have. --holdout takes its share of each class. With over two classes, the AUC is the mean of
    each against the rest.

    A table of over 32 MB is streamed, in three passes. It is parsed once, into a temporary file,
    unless that would pass a quarter of the free memory or disk. A pipe is first copied to another.
    The table is held in memory for logistic regression, --cv, the descents, --shrinkage auto,
    robust or clustered errors, and where it is smaller than its moments.

    \b
      fastmine fit houses.csv --target price -o price.model
      fastmine fit loans.parquet --target repaid --model logistic --C inf
    """
    from fastmine.cli.models_fit import FitColumns, FitOutput, fit_table

    columns, output = FitColumns(**given["columns"]), FitOutput(**given["results"])
    options = given["options"] | {"n_threads": n_threads}
    fit_table(files, columns, options, given["tests"], output, given["reading"])


@click.command(cls=SectionedCommand)
@click.argument("model_file", metavar="MODEL")
@files_argument
@_columns("--keep", "Copy a column, such as an id, to the output.")
@click.option("--probabilities", is_flag=True, help="Add each class's probability.")
@click.option(
    "--drop-missing",
    is_flag=True,
    help="Give no prediction for rows with blank cells. Adds a column of row numbers.",
)
@threads_option
@text_options
@bundle(
    "output",
    click.option(
        "-o",
        "--output",
        "paths",
        metavar="FILE",
        multiple=True,
        help="Write .parquet, .arrow, .csv, .jsonl or .xlsx. May be repeated.",
    ),
    format_option,
    section="Output",
)
def predict(
    model_file: str, files: tuple[str, ...], output: dict[str, Any], **options: Any
) -> None:
    """Predict each row of a table, from a saved model.

    Columns are found by name. If the fitted table had none, they must be in its order, with or
    without the target. A table with names is streamed, and only the output is held in memory.

    \b
      fastmine predict price.model new_houses.csv --keep id -o prices.csv
    """
    from fastmine.cli.models_predict import predict_table

    predict_table(model_file, files, Output(**output), **options)
