"""Render the folders in `templates/`."""

from pathlib import Path

import jinja2

TEMPLATES = Path(__file__).with_name("templates")


def render_folder(template: str, target: Path) -> None:
    """Write each `PATH.jinja` of a template folder to `target/PATH`."""
    environment = load_folder(template)
    for name in environment.list_templates(["jinja"]):
        path = target / name.removesuffix(".jinja")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(environment.get_template(name).render(), encoding="utf-8")


def load_folder(template: str) -> jinja2.Environment:
    """Return the templates in one folder."""
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES / template),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
