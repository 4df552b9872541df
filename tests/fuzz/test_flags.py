from cleartree.cli import run
from tests.data.reading import saved
from tests.fuzz.fuzzing import CELLS, damaged, fuzz
from tests.fuzz.test_tables import NAMES, ROWS, delimited

FLAGS = {
    **dict.fromkeys(("features", "drop", "categorical", "numeric"), ("size,code", "Town", "seen,")),
    **dict.fromkeys(("positive", "negative"), ("1", "0,1")),
    **dict.fromkeys(("test-size", "min-samples-leaf", "min-samples-split", "max-features"), ("3", "0.3")),
    "ordinal": ("code=2,1,0", "town=Bern,a, b,São Paulo", "town,code"),
    "na": ("-9,0", "code=1", "a, b", "seen=2020-01-01"),
    "keep-na": ("NA,?",),
    "costs": ("fn=5,fp=1", "0:1=2,1:0=3"),
    "class-weight": ("balanced", "0=1,1=2.5"),
    "monotonic-cst": ("size=1,code=-1",),
    "memory-limit": ("2GB", "512 MiB"),
    "date-format": ("%Y-%m-%d", "%Y%m%d", "%d %b %y %z"),
    "decimal": (",", "."),
    "sep": (",", "tab"),
    "encoding": ("utf-8", "utf-16", "latin-1", "hex", "idna", "unicode_escape", "undefined"),
}


def test_flags(tmp_path, monkeypatch):
    monkeypatch.setenv("CLEARTREE_TRACEBACK", "1")
    path = saved(tmp_path, delimited([NAMES, *ROWS]))

    def value(usual, chance):
        if chance.random() < 0.5:
            key = usual.rpartition("=")
            return chance.choice([usual, key[0] + key[1] + chance.choice(CELLS)])
        # As Python decodes a command line, which cannot hold a zero byte.
        return damaged(usual.encode(), chance).replace(b"\0", b"").decode(errors="surrogateescape")

    def case(chance):
        flags = chance.sample(list(FLAGS), chance.choice([1, 1, 2]))
        given = [f"--{name}={value(chance.choice(FLAGS[name]), chance)}" for name in flags]
        assert run(["fit", str(path), "--target=y", "--cv=2", "--n-jobs=1", *given]) in (0, 2)

    fuzz(case, 80)
