"""Print COUNT generated patterns with Python's answers: record.py SEED COUNT."""

import fnmatch
import json
import random
import re
import sys
import warnings

TOKENS = (
    r"""
a a a b b c A é 😀 1 _ - , : . . ^ $ | | * * + + ? ? *? +? ?? { } {2} {,2} {1,} {2,1} {,}
( ) (a) (b*) (a|b) (?:a|) (?P<n>a) (?P<m>.) (?P=n) \1 \2 (?=a) (?!b) (?<=a) (?<!b)
(?>a*) (?i:a) (?-i:a) (?s:.) (?a:\w) (?#x) (?(1)a|b) (?<n>a) \p{L} \z \G [ ] [ab] [^a]
[]a] [a-] [a-c] [c-a] [\d-] [\W] [a-z-[b]] [[:alpha:]] [\b] [\1] [^\S] \A \Z \b \B \d
\D \s \S \w \W \_ \- \. \n \x61 \u00e9 \141 \0 \e \\ #
""".split()
    + [" ", "\n"]
)
TEMPLATES = r"x <\g<0>> \1 \g<n> \2\n \. \\ \q \101 \g<1>0 $1 \x41 \g<".split()
GLOB = list("aab-**??[[]]!^\\é/") + ["[a-b]", "[!a]", "[b-a]", "[]-a]"]


def text(rand: random.Random, parts: list[str], most: int) -> str:
    return "".join(rand.choices(parts, k=rand.randint(0, most)))


def groups(match: re.Match[str] | None) -> list[str | None] | None:
    return None if match is None else [match[0], *match.groups()]


def case(rand: random.Random) -> dict[str, object]:
    pattern = rand.choice([""] * 8 + ["(?i)", "(?x)", "(?ms)"]) + text(rand, TOKENS, 4)
    flags = rand.choice([0, 0, 0, 2, 8, 16, 64, 256])
    subject = text(rand, list("aaaabbbcA1_- \né😀"), 7)
    template, count = rand.choice(TEMPLATES), rand.randint(0, 2)
    glob, name = text(rand, GLOB, 4), text(rand, list("aab-[]!\\é/"), 2)
    found: dict[str, object] = {
        "pattern": pattern,
        "flags": flags,
        "text": subject,
        "template": template,
        "count": count,
        "glob": [glob, name, fnmatch.fnmatch(name, glob)],
        "escape": re.escape(pattern),
    }
    try:
        compiled = re.compile(pattern, flags)
        found["want"] = [
            groups(compiled.search(subject)),
            groups(compiled.match(subject)),
            groups(compiled.fullmatch(subject)),
            compiled.findall(subject),
            compiled.split(subject, count),
        ]
        found["sub"] = compiled.subn(template, subject, count)
    except (re.error, IndexError):
        pass
    return found


def main() -> None:
    warnings.simplefilter("ignore")
    rand = random.Random(int(sys.argv[1]))
    for _ in range(int(sys.argv[2])):
        print(json.dumps(case(rand), ensure_ascii=False, separators=(",", ":")))


if __name__ == "__main__":
    main()
