"""`streamguard report`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from streamguard.cli import options, outputs
from streamguard.cli.output import show_rows
from streamguard.config import kinds

_MOST_INCIDENTS = 8


def report(
    log: Annotated[Path, typer.Argument(help="A log from `run` or `replay`.")],
    truth: Annotated[Path | None, typer.Option(help="The truth file of the same run.")] = None,
    output: Annotated[Path | None, typer.Option("-o", "--output", help="Also write this HTML file.")] = None,
    as_json: options.Json = False,
    force: options.Force = False,
) -> None:
    """Score a log: right and wrong commands against the promise, and the incidents."""
    from streamguard.evaluation.truth import Truth
    from streamguard.reporting.incidents import gravest
    from streamguard.reporting.log import Log
    from streamguard.reporting.report import score

    outputs.check_output(output, (kinds.REPORT,), force, log, truth)
    decisions, known = Log.read(log), Truth.load(truth) if truth else None
    result = score(decisions, known)
    if output:
        from streamguard.reporting.html import write_report

        write_report(output, log.name, truth.name if truth else None, decisions, known, result)
    if as_json:
        print(json.dumps(result.to_dict(), allow_nan=False))
    else:
        shown = gravest(result.incidents, _MOST_INCIDENTS)
        rows = [("Incident", str(one)) for one in shown]
        if more := len(result.incidents) - len(shown):
            rows.append(("", f"and {more} lesser ones; see -o or --json"))
        rows += [("Run", str(run)) for run in result.runs]
        show_rows([*result.headline(), *(("Note", note) for note in result.notes)])
        print()
        show_rows([*rows, *result.details()])
