"""What of a module's text can decide a number. Only that goes into a fingerprint."""

import ast
import re

_WORDS = re.compile(r"\w\S* +\S*\w")
# A sentence has one of these words, or several and a full stop. A list of names has neither.
_SMALL_WORDS = "a and are as at by for from has in is it its no not of on or the to with"
_SENTENCE = re.compile(rf"(^| )({'|'.join(_SMALL_WORDS.split())}) | .*[a-z}}][.?]( |$)")
# Their text is a key to a random stream, or a pattern, however much it reads like a sentence.
_TAKES_KEYS = re.compile(r"stream|keys?|re\.\w+")


def essential_code(text: bytes, is_ours: bool) -> ast.Module:
    """Parses a module, and leaves out what never runs and the wording of its messages.

    A user's text counts as a message only where it is raised, asserted or printed, since it could
    be a prompt or a level's name anywhere else. In seedsweep's own code every sentence does.
    """
    reads_docstrings = not is_ours and (b"__doc__" in text or b"getdoc" in text)
    tree: ast.Module = _Stripper(is_ours, reads_docstrings).visit(ast.parse(text))
    return tree


def computes_results(module: ast.Module) -> bool:
    """Whether it lacks `COMPUTES_RESULTS = False`, which marks code that only checks or shows."""
    return all(
        not isinstance(node, ast.Assign) or ast.unparse(node) != "COMPUTES_RESULTS = False"
        for node in module.body
    )


class _Stripper(ast.NodeTransformer):
    def __init__(self, is_ours: bool, keeps_docstrings: bool) -> None:
        self._is_ours, self._keeps_docstrings = is_ours, keeps_docstrings
        # What a message looks like in most places, and in the place that is being visited.
        self._usual_message = self._message = _SENTENCE if is_ours else None

    def visit_If(self, node: ast.If) -> ast.AST:
        if ast.unparse(node.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING"):
            node.body = [ast.Pass()]
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        if isinstance(node.value, ast.Constant) and not self._keeps_docstrings:
            return None
        return self.generic_visit(node)

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        if isinstance(node.exc, ast.Call):
            self._visit_children(node.exc, message=_WORDS)
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        node.msg = None  # it is worked out only as the replica fails
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = ast.unparse(node.func)
        if name == "print":
            return self._visit_children(node, message=_WORDS)
        if _TAKES_KEYS.fullmatch(name):
            return self._visit_children(node, message=None)
        if self._is_ours and name == "Field":
            node.keywords = [each for each in node.keywords if each.arg != "description"]
        return self._visit_children(node, self._usual_message)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Constant):  # data, as in "user visitor".split()
            return node
        return self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if isinstance(node.value, str) and self._is_message(node.value):
            return ast.Constant("")
        return node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        text = "".join(str(p.value) if isinstance(p, ast.Constant) else "{}" for p in node.values)
        if not self._is_message(text):
            return node
        if self._is_ours:
            return ast.Constant("")
        # A user's may draw a random number or move an iterator as it is filled in.
        filled = [part.value for part in node.values if isinstance(part, ast.FormattedValue)]
        return ast.Tuple(filled)

    def _is_message(self, text: str) -> bool:
        return bool(self._message and self._message.search(text))

    def _visit_children(self, node: ast.AST, message: re.Pattern[str] | None) -> ast.AST:
        outer, self._message = self._message, message
        self.generic_visit(node)
        self._message = outer
        return node
