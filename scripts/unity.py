"""Finds the places where a unity build lets a file use another file's private names.

An overload from an earlier file may win without any warning, and the file then means something else than by itself.
"""

import re
import subprocess
from pathlib import Path

PRIVATE = 'namedDecl(hasDeclContext(namespaceDecl(isAnonymous()))).bind("declared")'
QUERY = f"match declRefExpr(unless(isExpansionInSystemHeader()), to({PRIVATE}))"
BINDING = re.compile(r'^(.+?):(\d+):\d+: note: "(declared|root)" binds here', re.MULTILINE)


def leaks(unit: Path, build: Path) -> list[str]:
    command = ["clang-query-19", "-p", str(build), "-c", QUERY, str(unit)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    found = set()
    for match in output.split("\nMatch #")[1:]:
        places = {role: (file, line) for file, line, role in BINDING.findall(match)}
        (user, line), (owner, declared) = places["root"], places["declared"]
        if user != owner and owner.endswith(".cpp"):
            found.add(f"{user}:{line}: error: this uses a name that is private to {owner}:{declared}; rename one")
    return sorted(found)
