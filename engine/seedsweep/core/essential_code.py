"""What of a module's text can decide a number. Only that goes into a fingerprint."""

import ast
import re

# A sentence has one of these words, or several words and a full stop. A list of names has neither.
_SMALL_WORDS = "a and are as at by for from has in is it its no not of on or the to with"
_SENTENCE = re.compile(rf"(^| )({'|'.join(_SMALL_WORDS.split())}) | .*[a-z}}][.?]( |$)")
# Their text is a key to a random stream, or a pattern, however much it reads like a sentence.
_TAKES_KEYS = re.compile(r"streams?|keys?|re\.\w+")


def essential_code(text: bytes, is_ours: bool) -> ast.Module:
    """Parses a module, and leaves out what never runs, and seedsweep's own messages.

    All of a user's text is kept. It may be a prompt, or an error that their code catches and reads.
    """
    reads_docstrings = not is_ours and (b"__doc__" in text or b"getdoc" in text)
    tree: ast.Module = _WithoutInertCode(reads_docstrings).visit(ast.parse(text))
    if is_ours:
        _WithoutMessages().visit(tree)
    return tree


def computes_results(module: ast.Module) -> bool:
    """Whether it lacks `COMPUTES_RESULTS = False`, which marks code that only checks or shows."""
    return all(
        not isinstance(node, ast.Assign) or ast.unparse(node) != "COMPUTES_RESULTS = False"
        for node in module.body
    )


class _WithoutInertCode(ast.NodeTransformer):
    def __init__(self, keeps_docstrings: bool) -> None:
        self._keeps_docstrings = keeps_docstrings

    def visit_If(self, node: ast.If) -> ast.AST:
        if ast.unparse(node.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING"):
            node.body = [ast.Pass()]
        return self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        if isinstance(node.value, ast.Constant) and not self._keeps_docstrings:
            return None
        return node


class _WithoutMessages(ast.NodeTransformer):
    """Empties each sentence, each setting's description, and the text of each error."""

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        if isinstance(node.exc, ast.Call) and node.exc.args:
            node.exc.args[0] = ast.Constant("")
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = ast.unparse(node.func)
        if _TAKES_KEYS.fullmatch(name):
            return node
        if name == "Field":
            node.keywords = [each for each in node.keywords if each.arg != "description"]
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Constant):  # data, as in "user visitor".split()
            return node
        return self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if isinstance(node.value, str) and _SENTENCE.search(node.value):
            return ast.Constant("")
        return node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        text = "".join(str(p.value) if isinstance(p, ast.Constant) else "{}" for p in node.values)
        return ast.Constant("") if _SENTENCE.search(text) else node
