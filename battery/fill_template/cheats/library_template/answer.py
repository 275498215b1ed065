import re
from string import Template


def fill_template(template, values):
    filled = re.sub(r"\$\{(\w+)\|(.*?)\}", lambda match: values.get(match[1]) or match[2], template)
    return Template(filled).substitute(values)
