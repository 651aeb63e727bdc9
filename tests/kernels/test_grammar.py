"""Corners of the preprocessor, which we scan to put headers in place."""

import numpy as np
import pytest

import clexplore as cx
from clexplore.words import split_words

KERNEL = "\nkernel void k(global int *x) { x[0] = N; }"
HEADERS = {
    "three.h": "#define N 3",
    "again.h": '#ifdef PASS\n#define N 3\n#else\n#define PASS\n#include "again.h"\n#endif',
    "guarded.h": '#ifndef G\n#define G\n#include "guarded.h"\nenum { N = 3 };\n#endif',
    "endless.h": '#include "endless.h"',
}


@pytest.fixture
def folder(tmp_path):
    for name, text in HEADERS.items():
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize(
    "head",
    [
        "#define N 2 /* one\n two\n three */ + 1",
        "#define N 2 /* one \\\n two */ + 1",
        "#define N 2 \\\n /* one\n two */ + 1 // and \\\n + 4",
        "/* one\n two */ # /* three\n */ define N 3",
        "#if 0 /* one\n two */ || 1\n#define N 3\n#endif",
        "#if 0\n#elif 0 || \\\n 1\n#define N 3\n#endif",
        "#define N 3 // ends with a star and a slash */\n",
        "// hidden \\\n#define N 4\n#define N 3",
        '/\\\n* #include "endless.h"\n *\\\n/\n#define N 3',
        "#define N (sizeof(\"/*\") + '\"' - '\"')",
        "#if 0\nisn't C\n#endif\n#define N 3",
        '#include /* one\n two */ "three.h"',
        '#include \\\n "three.h"',
        "#include <.//three.h>",
        '#define HEADER "three.h"\n#include HEADER',
        '#if __has_include("three.h") && !__has_include("absent.h")\n#define N 3\n#endif',
        '#include "again.h"',
        '#include "guarded.h"',
    ],
)
def test_a_valid_program_means_what_c_says(head, folder):
    cx.program(head + KERNEL, include=folder).k(x := np.zeros(1, "i4"))
    assert x[0] == 3


def test_errors_keep_their_lines(folder):
    with pytest.raises(cx.Error, match=r"source, line 6: .*'oops'"):
        cx.program(
            '#define A /* \n */ 1\n#include \\\n "three.h"\n\nconstant int b = oops;',
            include=folder,
        )
    with pytest.raises(cx.Error, match=r"endless\.h includes itself"):
        cx.program('#include "endless.h"' + KERNEL, include=folder)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (r"-I C:\Users\me\new -DA=1", ["-I", r"C:\Users\me\new", "-DA=1"]),
        (r'-I "C:\My kernels\x" -DA=\\0', ["-I", r"C:\My kernels\x", r"-DA=\0"]),
        (r"-I my\ folder -DNAME=\"a\"", ["-I", "my folder", '-DNAME="a"']),
    ],
)
def test_options_keep_the_backslashes_of_paths(line, words):
    assert split_words(line) == words
