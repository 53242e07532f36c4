"""Settings for the manual's site: `sphinx-build -W docs build/site`."""

import textwrap

import click
from sphinx.util.docutils import SphinxDirective

from fastmine import __version__
from fastmine.cli import main

project = "fastmine"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

html_theme = "furo"
html_title = f"fastmine {release}"
html_show_copyright = False
html_static_path = ["style.css"]
html_css_files = ["style.css"]
myst_heading_anchors = 3
smartquotes_action = "D"  # Only dashes, since a quote in a docstring is Python's.
toc_object_entries_show_parents = "hide"

default_role = "py:obj"  # In a docstring, a `name` is a link if the reference has it.
autodoc_default_options = {"members": True}
autodoc_typehints = "none"
napoleon_custom_sections = [("Attributes", "params_style")]


class CommandHelp(SphinxDirective):
    """A section for each command, with what its `--help` prints."""

    def run(self):
        root = click.Context(main, info_name="fastmine", terminal_width=84)
        commands = [click.Context(one, root, name) for name, one in main.commands.items()]
        text = "".join(map(_help_section, [root, *commands]))
        return self.parse_text_to_nodes(text, allow_section_headings=True)


def _help_section(context):
    title, text = context.command_path, textwrap.indent(context.get_help(), "   ")
    return f"{title}\n{'-' * len(title)}\n\n.. code-block:: text\n\n{text}\n\n"


def setup(app):
    app.add_directive("command-help", CommandHelp)
