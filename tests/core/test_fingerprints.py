"""Whatever changes what a function computes changes its fingerprint, and little else does."""

import itertools
import sys

import pytest

from interp.core import extensions
from interp.core.fingerprints import fingerprint
from tests.processes import output_of

IMPORTS = "import dataclasses, enum, functools, re, threading, numpy as np, torch\n"
# In each, @ stands for 1 and then for 2.
CHANGES = {
    "a constant": "f = lambda c: c * @",
    "a global": "K = @\nf = lambda c: c * K",
    "a global of an inner function": "K = @\nf = lambda c: [K for _ in c]",
    "a helper's helper": "g = lambda: @\nh = lambda: g()\nf = lambda c: h()",
    "a closure": "f = (lambda k: lambda c: c * k)(@)",
    "a default": "def f(c, k=@): return k",
    "a keyword's default": "def f(c, *, k=@): return k",
    "an attribute of the function": "def f(c): return f.k\nf.k = @",
    "an attribute's name": "f = lambda c: c.x@",
    "a partial": "f = functools.partial(pow, exp=@)",
    "a decorated function": "@@torch.no_grad()\ndef f(c): return @",
    "a cached helper": "@@functools.cache\ndef g(): return @\nf = lambda c: g()",
    "one value of an array": "A = np.zeros(9999); A[5000] = @\nf = lambda c: A",
    "one value of a tensor": "T = torch.zeros(99, 99, dtype=torch.bfloat16); T[50, 3] = @\nf = lambda c: T.T",
    "a module's weights": "M = torch.nn.Linear(2, 2, bias=False); M.weight.data.fill_(@)\nf = M",
    "an object's state": "class A:\n def __call__(self, c): return self.k\nf = A(); f.k = @",
    "a bound method's code": "class A:\n def m(self, c): return @\nf = A().m",
    "an inherited property": "class A:\n k = property(lambda self: @)\nclass B(A): pass\nf = lambda c: B().k",
    "a static method": "class A:\n @@staticmethod\n def m(): return @\nf = lambda c: A.m()",
    "a dataclass": "@@dataclasses.dataclass(slots=True)\nclass A:\n k: int\na = A(@)\nf = lambda c: a.k",
    "an enum": "class E(enum.Enum):\n A = @\ne = E.A\nf = lambda c: e.value",
    "a set": "S = {'a', 'b', @}\nf = lambda c: S",
    "a set that holds its owner": "class A: pass\na = A(); a.near = {a}; a.k = @\nf = lambda c: a.k",
    "a dict's value": "D = {'a': [@]}\nf = lambda c: D",
    "a pattern": "P = re.compile('a@')\nf = lambda c: P.match(c)",
    "a built-in method's object": "f = {'a': @}.get",
    "state beside a lock": "class A: pass\na = A(); a.lock = threading.Lock(); a.k = @\nf = lambda c: a.k",
    "recursion": "def f(c): return f(c - @)",
    "a library's function": "g = [0, torch.mean, torch.sum][@]\nf = lambda c: g(c)",
}


def source_of(change, number):
    return IMPORTS + "@".join(part.replace("@", str(number)) for part in change.split("@@"))


@pytest.fixture
def loaded(tmp_path):
    numbers = itertools.count()

    def load(source):
        file = tmp_path / f"file{next(numbers)}.py"
        file.write_text(source)
        return extensions.load(f"{file}:f")

    return load


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_is_noticed_and_a_comment_is_not(loaded, change):
    first = fingerprint(loaded(source_of(change, 1)))
    assert fingerprint(loaded("# A comment.\nOTHER = 5\n\n" + source_of(change, 1))) == first
    assert fingerprint(loaded(source_of(change, 2))) != first


@pytest.mark.parametrize(
    "source", ["import beside\nf = lambda c: beside.K", "def f(c):\n import beside\n return beside.K"]
)
def test_a_change_in_a_module_beside_it_is_noticed(loaded, source, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    found = []
    for value in (1, 22):
        (tmp_path / "beside.py").write_text(f"K = {value}")
        found.append(fingerprint(loaded(source)))
        sys.modules.pop("beside", None)
    assert found[0] != found[1]


def test_a_deep_structure_needs_no_recursion():
    nested = []
    for _ in range(20_000):
        nested = [nested]
    assert fingerprint(nested) != fingerprint([nested])


@pytest.mark.slow
def test_it_is_the_same_in_another_process(loaded, tmp_path):
    expected = [fingerprint(loaded(source_of(change, 1))) for change in CHANGES.values()]
    printed = output_of(f"""
from interp.core import extensions
from interp.core.fingerprints import fingerprint
for number in range({len(CHANGES)}):
    print(fingerprint(extensions.load({str(tmp_path)!r} + f"/file{{number}}.py:f")))
""")
    assert dict(zip(CHANGES, printed.split(), strict=True)) == dict(zip(CHANGES, expected, strict=True))
