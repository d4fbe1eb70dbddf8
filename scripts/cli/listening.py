"""The command that listens for studies from a PACS."""

from typer import Typer

commands = Typer()
