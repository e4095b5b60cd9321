"""Finds the places where a unity build lets a file use another file's private names.

An overload from an earlier file may win without any warning, and the file then means something else than by itself.
"""

import re

PRIVATE = 'namedDecl(hasDeclContext(namespaceDecl(isAnonymous()))).bind("declared")'
# For clang-tidy 22, which then warns of each use of a private name.
CUSTOM_CHECK = f"""
CustomChecks:
  - Name: private-name
    Query: match declRefExpr(to({PRIVATE})).bind("used")
    Diagnostic:
      - {{BindName: used, Message: used, Level: Warning}}
      - {{BindName: declared, Message: declared, Level: Note}}
"""
OPTIONS = ["--experimental-custom-checks", "--checks=custom-*", "--warnings-as-errors=-custom-*"]
DIAGNOSTIC = re.compile(r"^(?=\S+:\d+:\d+: (?:warning|error): )", re.MULTILINE)
USE = re.compile(r"(\S+):(\d+):\d+: warning: used \[custom-private-name]")
DECLARATION = re.compile(r"^(\S+):(\d+):\d+: note: declared$", re.MULTILINE)


def problems_in(output: str) -> list[str]:
    """clang-tidy's diagnostics, with only those of the custom check that cross from one source file to another."""
    found = []
    for diagnostic in filter(None, DIAGNOSTIC.split(output)):
        use, declaration = USE.match(diagnostic), DECLARATION.search(diagnostic)
        if not use:
            found.append(diagnostic)
        elif declaration and use[1] != declaration[1] and declaration[1].endswith(".cpp"):
            owner = f"{declaration[1]}:{declaration[2]}"
            found.append(f"{use[1]}:{use[2]}: error: this uses a name that is private to {owner}; rename one")
    return list(dict.fromkeys(found))
