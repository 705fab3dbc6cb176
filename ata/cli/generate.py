"""`ata generate`."""

import sys
from argparse import Namespace
from pathlib import Path

import ata
from ata.cli.options.grammar import Commands, given, writes
from ata.cli.terminal import DONE, say


def declare(commands: Commands) -> None:
    own = commands.add("generate", _generate, "expand templates into families of draft items")
    own.add_argument("templates", type=Path, nargs="+", metavar="TEMPLATE", help="a YAML file for each family")
    own.add_argument("--sample", type=int, metavar="N", help="items from each template (default: all)")
    own.add_argument("--seed", type=int, help="of the sample (default 0)")
    own.add_argument("--limit", type=int, metavar="N", help="the most items from one template (default 10,000)")
    writes(own, "ITEMS.csv", "write the items here, and not to standard output", required=False)


def _generate(arguments: Namespace) -> int:
    from ata.files.folder import write_new
    from ata.files.tables import csv_bytes, csv_text
    from equating import InputError

    if arguments.out and arguments.out.suffix.lower() != ".csv":
        raise InputError(f"--out writes CSV, so {arguments.out} should end in .csv")
    items = ata.generate(*arguments.templates, **given(arguments, "sample", "seed", "limit"))
    if arguments.out:
        write_new(arguments.out, csv_bytes(items), arguments.force)
    else:
        sys.stdout.write(csv_text(items))
    say(f"Drafts: {len(items):,}. No form takes one until its status is changed.")
    return DONE
