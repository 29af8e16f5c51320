"""A user's own source or link: a class in a file beside the profile."""

import ast
from dataclasses import dataclass
from pathlib import Path

from pcanode.profile.section import Section, optional, setting
from pcanode.profile.values import path, squeezed, suggestion, text


@dataclass(frozen=True)
class UserCode:
    module: str  # its name on the board
    class_name: str
    source: str  # goes to the board as it is; the host only parses it


class UserCodeSection(Section):
    file = setting(path)
    class_ = optional(text)

    def user_code(self, directory: Path, module: str, method: str) -> UserCode:
        """Find the class with `method` in the file; `class` chooses among several."""
        file = directory / self.file
        try:
            source = file.read_text(encoding="utf-8-sig")
            tree = ast.parse(source)
        except OSError:
            raise self.error("file", f"names {file}, which cannot be read; correct it") from None
        except (SyntaxError, ValueError) as error:
            raise self.error("file", f"names {file}, which is not Python: {error}") from None
        classes = {node.name: node.body for node in tree.body if isinstance(node, ast.ClassDef)}
        if self.class_ is not None:
            if named := [name for name in classes if squeezed(name) == squeezed(self.class_)]:
                return UserCode(module, named[0], source)
            hint = suggestion(self.class_, classes)
            raise self.error("class", f"cannot be {self.class_!r}; {hint}")
        fitting = [c for c in classes if any(getattr(n, "name", "") == method for n in classes[c])]
        if len(fitting) != 1:
            problem = f"names {file}, which needs one class with a method {method}()"
            raise self.error("file", f'{problem}; or choose one with class = "NAME"')
        return UserCode(module, fitting[0], source)
