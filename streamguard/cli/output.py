"""Text and progress on the terminal."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn


def plain(text: str) -> str:
    """One line without control characters: a marker or a channel name must not drive the terminal."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def show_rows(rows: Iterable[tuple[str, str]]) -> None:
    rows = list(rows)
    width = max(len(label) for label, _ in rows)
    for label, value in rows:
        print(plain(f"{label:<{width}}  {value}"))


@contextmanager
def progress(what: str, total: float) -> Iterator[Callable[..., None]]:
    """Gives a function that advances the bar. Without a terminal, each tenth gets a line."""
    screen = console(stderr=True)
    columns = (TextColumn(what, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(
        *columns, console=screen, transient=True, disable=not screen.is_terminal, speed_estimate_period=3600
    ) as bar:
        bar.add_task(what, total=total)
        (task,) = bar.tasks

        def advance(amount: float = 1) -> None:
            before = task.percentage // 10
            bar.advance(task.id, amount)
            if not screen.is_terminal and task.percentage // 10 > before and (task.elapsed or 0) > 2:
                left = f", {task.time_remaining:.0f} s left" if task.time_remaining else ""
                screen.print(f"{what}: {task.percentage:.0f}%{left}")

        yield advance
