from configparser import ConfigParser
from pathlib import Path

FILES = {"dev": "dev.ini", "staging": "preview.ini", "production": "live.ini"}


def load(stage):
    """The defaults, overridden by the stage's own file."""
    folder = Path(__file__).parent / "config"
    config = ConfigParser()
    config.read([folder / "defaults.ini", folder / FILES[stage]])
    return config
